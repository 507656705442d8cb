//! A test's handle on a test server: its spec file and its journal.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Event, Launch, Message, Spec, save_by_rename, wait_for_some};

pub fn test_server_program() -> PathBuf {
    let name = format!("test-server{}", std::env::consts::EXE_SUFFIX);
    let program = Path::new(super::TRUNKLINE)
        .with_file_name("examples")
        .join(name);
    assert!(
        program.exists(),
        "{} is missing: run plain `cargo test`, or `cargo build --example test-server` first",
        program.display()
    );
    program
}

/// Stands for every process that is launched from one spec file.
#[derive(Clone)]
pub struct TestServer {
    pub spec_file: PathBuf,
}

impl TestServer {
    /// Takes effect at the next launch, and in a running process at its next list.
    pub fn set(&self, spec: Spec) {
        save_by_rename(&self.spec_file, json!(spec).to_string());
    }

    /// The program and its argument.
    pub fn command_line(&self) -> [String; 2] {
        [&test_server_program(), &self.spec_file].map(|path| path.display().to_string())
    }

    pub fn entry(&self) -> Value {
        self.entry_with(json!({}))
    }

    /// The config entry, with these keys added.
    pub fn entry_with(&self, keys: Value) -> Value {
        let [program, argument] = self.command_line();
        super::merged(json!({"command": program, "args": [argument]}), keys)
    }

    pub fn journal(&self) -> Vec<Event> {
        let bytes = std::fs::read(self.spec_file.with_extension("journal")).unwrap_or_default();
        // The last line may be half written.
        let lines = bytes.split(|byte| *byte == b'\n');
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    fn events<T>(&self, pick: impl FnMut(Event) -> Option<T>) -> Vec<T> {
        self.journal().into_iter().filter_map(pick).collect()
    }

    pub fn launches(&self) -> Vec<Launch> {
        self.events(|event| match event {
            Event::Launched(launch) => Some(launch),
            _ => None,
        })
    }

    /// The process id of the latest launch. Waits for the first.
    #[track_caller]
    pub fn pid(&self) -> u32 {
        wait_for_some("a launch", || self.launches().pop()).pid
    }

    /// Those that have started and ignore signals by now.
    pub fn grandchildren(&self) -> Vec<u32> {
        self.events(|event| match event {
            Event::Grandchild { pid } => Some(pid),
            _ => None,
        })
    }

    /// Every line that any launch has read.
    pub fn lines(&self) -> Vec<Message> {
        self.events(|event| match event {
            Event::Received { line, .. } => Some(Message::new(line)),
            _ => None,
        })
    }

    /// The requests or notifications of one method that any launch has read.
    pub fn received(&self, method: &str) -> Vec<Message> {
        let mut lines = self.lines();
        lines.retain(|line| line["method"] == method);
        lines
    }

    /// Waits until `count` messages of this method have arrived, and returns the last of those.
    #[track_caller]
    pub fn wait_for(&self, method: &str, count: usize) -> Message {
        wait_for_some(
            &format!("{method} number {count} to reach the server"),
            || self.received(method).into_iter().nth(count - 1),
        )
    }
}
