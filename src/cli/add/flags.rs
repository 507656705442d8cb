//! From `add`'s flags, or a pasted snippet, to entries.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::paste;
use crate::cli::set::{self, Change};
use crate::config::{self, Document, SECTION};
use crate::diagnose::Diagnosis;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server"))]
pub struct Source {
    /// The program to launch and its arguments, after `--`
    #[arg(last = true, group = "server", value_name = "COMMAND")]
    command: Vec<String>,
    /// The address of a remote server
    #[arg(long, group = "server")]
    url: Option<String>,
    /// A snippet from a README, or a file that holds one; with no value, it is read from stdin
    #[arg(long, group = "server", value_name = "SNIPPET", num_args = 0..=1, default_missing_value = "-")]
    json: Option<String>,
    /// A variable for the server; NAME alone stands for NAME=${NAME}
    #[arg(short, long, value_name = "NAME=VALUE", conflicts_with = "url")]
    env: Vec<String>,
    /// A file of NAME=value lines, which keeps keys out of the config
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// The folder to start the server in
    #[arg(long, value_name = "DIR", conflicts_with = "url")]
    cwd: Option<PathBuf>,
    /// A header for a remote server
    #[arg(
        short = 'H',
        long,
        value_name = "NAME: VALUE",
        conflicts_with = "command"
    )]
    header: Vec<String>,
    /// A remote server's transport [default: detected]
    #[arg(long = "type", value_parser = ["http", "sse"], conflicts_with = "command")]
    kind: Option<String>,
    /// What its tools' names start with [default: the ID]
    #[arg(long)]
    prefix: Option<String>,
    /// Any other key, as `trunkline set` takes it
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

/// Where an entry's text comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    ByUser,
    InLink,
    /// In an argument or a file.
    InSnippet,
    /// On stdin.
    Pasted,
}

impl Source {
    pub fn written(&self, link: Option<&str>) -> Written {
        match (link, self.json.as_deref()) {
            (Some(_), _) => Written::InLink,
            (None, Some("-")) => Written::Pasted,
            (None, Some(_)) => Written::InSnippet,
            (None, None) => Written::ByUser,
        }
    }

    /// The entries as the command, URL, snippet or link gives them.
    pub fn entries(
        &self,
        id: Option<&str>,
        link: Option<&str>,
    ) -> Result<Vec<(String, Value)>, Diagnosis> {
        let command = &self.command[self.assignments().len()..];
        let mut found = match (link, command, &self.url, &self.json) {
            (Some(link), [], None, None) => config::parse_link(link)?,
            (None, [program], ..) => vec![(None, json!({"command": program}))],
            (None, [program, args @ ..], ..) => {
                vec![(None, json!({"command": program, "args": args}))]
            }
            (None, [], Some(url), _) => vec![(None, json!({"url": url}))],
            (None, [], None, Some(json)) => config::parse_snippet(&snippet(json)?)?,
            _ => {
                let cause = "give one of: -- COMMAND…, --url, --json, or an \"Add to Cursor\" link";
                return Err(Diagnosis::usage(
                    cause,
                    "`trunkline add --help` has examples",
                ));
            }
        };
        if id.is_some() && found.len() > 1 {
            let names: Vec<String> = found.iter().filter_map(|(name, _)| name.clone()).collect();
            found.retain(|(name, _)| name.as_deref() == id);
            if found.is_empty() {
                let cause = format!("the snippet holds several servers: {}", names.join(", "));
                let hint = "name one of them, or none to add them all";
                return Err(Diagnosis::usage(cause, hint));
            }
        }
        let named = |(name, entry): (Option<String>, Value)| {
            let id = id
                .map(str::to_owned)
                .or(name)
                .filter(|id| !id.trim().is_empty());
            let hint = "give one first: trunkline add NAME …";
            let id = id.ok_or_else(|| Diagnosis::usage("the server has no name", hint))?;
            Ok((id, entry))
        };
        found.into_iter().map(named).collect()
    }

    /// Adds what the other flags say.
    pub fn complete(&self, id: &str, entry: &mut Value) -> Result<(), Diagnosis> {
        if !entry.is_object() {
            return Ok(());
        }
        for pair in self.assignments() {
            set_member(entry, "env", pair);
        }
        self.add_keys(entry)?;
        if !self.set.is_empty() {
            let mut scratch = Document::new(None, Path::new(""), None)?;
            scratch.set(id, entry, SECTION)?;
            set::apply(&Change::parse(&self.set)?, &mut scratch, Some(id))?;
            *entry = scratch.get(id).unwrap_or_default();
        }
        Ok(())
    }

    /// READMEs write `API_KEY=abc npx server`, which only a shell understands.
    fn assignments(&self) -> Vec<(&str, &str)> {
        let leading = &self.command[..self.command.len().saturating_sub(1)];
        leading.iter().map_while(|word| assignment(word)).collect()
    }

    fn add_keys(&self, entry: &mut Value) -> Result<(), Diagnosis> {
        // A malformed value is not repeated in the message: it is probably the key itself.
        for variable in &self.env {
            let reference = format!("${{{variable}}}");
            let is_in_a_name = |letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_');
            let hint = "write it like --env API_KEY=abc123";
            let pair = match variable.split_once('=') {
                Some(pair) => pair,
                None if variable.chars().all(is_in_a_name) => (&**variable, &*reference),
                None => return Err(Diagnosis::usage("--env needs NAME=VALUE", hint)),
            };
            set_member(entry, "env", pair);
        }
        for header in &self.header {
            let hint = "write it like --header 'Authorization: Bearer ${TOKEN}'";
            let (name, value) = header
                .split_once([':', '='])
                .ok_or_else(|| Diagnosis::usage("--header needs NAME: VALUE", hint))?;
            set_member(entry, "headers", (name.trim(), value.trim()));
        }
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let keys = [
            ("envFile", self.env_file.as_deref().map(text)),
            ("cwd", self.cwd.as_deref().map(text)),
            ("type", self.kind.clone()),
            ("prefix", self.prefix.clone()),
        ];
        for (key, value) in keys {
            if let Some(value) = value {
                entry[key] = value.into();
            }
        }
        Ok(())
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_in_a_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    word.split_once('=')
        .filter(|(name, _)| !name.is_empty() && name.chars().all(is_in_a_name))
}

fn set_member(entry: &mut Value, key: &str, (name, value): (&str, &str)) {
    if !entry[key].is_object() {
        entry[key] = json!({});
    }
    entry[key][name] = value.into();
}

fn snippet(given: &str) -> Result<String, Diagnosis> {
    if given == "-" {
        return paste::read();
    }
    if given.contains('{') {
        return Ok(given.to_owned());
    }
    config::read_text(given.as_ref())?.ok_or_else(|| {
        Diagnosis::usage(
            "the value of --json is neither JSON nor a file",
            "put the name before it (trunkline add NAME --json), and paste the snippet when asked",
        )
    })
}
