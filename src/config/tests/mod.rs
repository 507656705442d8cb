//! Reading, on files in a scratch folder. What needs a process is in tests/it/config.

mod entries;
mod env_files;
mod files;
mod layers;
mod mistakes;
mod sandbox;
mod schema;
mod spellings;
mod variables;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::config::{Command, Config, EntryState, Launch, Problem, Server, Sources, load};
use crate::files::Dirs;

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    fn load(&self, files: Vec<PathBuf>) -> Config {
        let workspace = Some(self.0.path().join("project"));
        load(
            &Sources {
                files,
                workspace,
                environment: crate::files::Environment::of_process(),
                only: Vec::new(),
            },
            &Dirs::under(self.0.path()),
        )
    }

    fn read(&self, content: impl AsRef<[u8]>) -> Config {
        self.load(vec![self.write("config.json", content)])
    }
}

fn read(content: impl AsRef<[u8]>) -> Config {
    Folder::new().read(content)
}

/// A config whose one server is named `a`.
fn with_entry(entry: Value) -> Config {
    read(json!({"mcpServers": {"a": entry}}).to_string())
}

#[track_caller]
fn server(config: &Config) -> &Server {
    let entry = config.entry("a");
    entry
        .and_then(|entry| entry.server())
        .unwrap_or_else(|| panic!("{config:#?}"))
}

#[track_caller]
fn command(config: &Config) -> &Command {
    match &server(config).launch {
        Launch::Command(command) => command,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn problem(config: &Config) -> &Problem {
    match config.entry("a").map(|entry| &entry.state) {
        Some(EntryState::Invalid(problem)) => problem,
        _ => config
            .problems
            .first()
            .unwrap_or_else(|| panic!("{config:#?}")),
    }
}

fn ids(config: &Config) -> Vec<&str> {
    config
        .entries
        .iter()
        .map(|entry| entry.id.as_str())
        .collect()
}

#[track_caller]
fn assert_warns(config: &Config, text: &str) {
    let found = config.warnings.iter().any(|warning| warning.contains(text));
    assert!(found, "no {text:?} in {:#?}", config.warnings);
}

pub(super) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
