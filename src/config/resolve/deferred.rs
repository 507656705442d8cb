//! `${secret:…}` and `${cmd:…}`, whose values can take a fingerprint or a password to get. Loading
//! leaves a marker for each, and only a launch replaces it.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::launch;
use crate::config::parse::template::visit_strings;
use crate::config::{CommandLine, Launch, Object, Problem, Server};

/// The keys that are not read until a launch.
pub const LAUNCH_KEYS: [&str; 6] = ["command", "args", "env", "url", "headers", "auth"];

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Secret(String),
    Program(CommandLine),
}

impl std::fmt::Display for Source {
    /// A program's arguments could hold a secret.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(name) => write!(out, "${{secret:{name}}}"),
            Self::Program(line) if line.args.is_empty() => write!(out, "${{cmd:{}}}", line.program),
            Self::Program(line) => write!(out, "${{cmd:{} …}}", line.program),
        }
    }
}

/// An entry's sources, by their markers. Text that imitates a marker cannot add a source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deferred(BTreeMap<String, Source>);

impl Deferred {
    /// Returns its marker. With the stamp in it, a new value is a changed entry.
    pub(super) fn add_secret(&mut self, name: &str, stamp: &str) -> String {
        let marker = format!("${{secret:{name}#{stamp}}}");
        self.0.insert(marker.clone(), Source::Secret(name.into()));
        marker
    }

    /// Returns its marker, which is the same for equal commands.
    pub(super) fn add_program(&mut self, line: CommandLine) -> String {
        let words = serde_json::json!([line.assignments, line.program, line.args]);
        let hash = hex::encode(&Sha256::digest(words.to_string())[..12]);
        let marker = format!("${{cmd:#{hash}}}");
        self.0.insert(marker.clone(), Source::Program(line));
        marker
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.0.keys().any(|marker| text.contains(marker))
    }

    pub(super) fn check_keys(&self, entry: &Object) -> Result<(), Problem> {
        let mut others = (entry.iter()).filter(|(key, _)| !LAUNCH_KEYS.contains(&key.as_str()));
        match others.find(|(_, value)| !self.0.is_empty() && self.is_in(&value.to_string())) {
            Some((key, _)) => Err(launch::invalid(
                format!("\"{key}\" cannot take ${{secret:…}} or ${{cmd:…}}"),
                format!("they work in {}", LAUNCH_KEYS.join(", ")),
            )),
            None => Ok(()),
        }
    }
}

impl Server {
    /// The markers that its launch holds, with their sources.
    pub fn sources(&self) -> Vec<(&str, &Source)> {
        let mut sources = Vec::new();
        if !self.deferred.0.is_empty() {
            let mut texts = Vec::new();
            visit(&mut self.launch.clone(), &mut |it| texts.push(it.clone()));
            sources.extend(self.deferred.0.iter().map(|(marker, it)| (&**marker, it)));
            sources.retain(|(marker, _)| texts.iter().any(|text| text.contains(marker)));
        }
        sources
    }

    /// With each marker replaced by its value, in one pass, so that no value is expanded.
    pub fn filled(&self, values: &[(&str, String)]) -> Result<Self, Problem> {
        let (markers, values): (Vec<_>, Vec<_>) = values.iter().cloned().unzip();
        let markers = AhoCorasick::new(markers).expect("a config is too small to overflow it");
        let mut filled = Self {
            deferred: Deferred::default(),
            ..self.clone()
        };
        visit(&mut filled.launch, &mut |text| {
            *text = markers.replace_all(text, &values);
        });
        if let Launch::Remote(remote) = &mut filled.launch {
            remote.url = launch::url(&remote.url)?;
            let headers = remote.headers.drain(..).map(launch::header);
            remote.headers = headers.collect::<Result<_, _>>()?;
        }
        Ok(filled)
    }
}

fn visit(launch: &mut Launch, change: &mut dyn FnMut(&mut String)) {
    match launch {
        Launch::Command(command) => {
            let words = [&mut command.program].into_iter().chain(&mut command.args);
            words.chain(command.env.values_mut()).for_each(change);
        }
        Launch::Remote(remote) => {
            let auth = &mut remote.auth;
            (auth.extra.values_mut()).for_each(|it: &mut Value| visit_strings(it, change));
            ([&mut remote.url].into_iter())
                .chain(remote.headers.iter_mut().map(|(_, value)| value))
                .chain(auth.client_id.iter_mut().chain(&mut auth.client_secret))
                .chain(&mut auth.scopes)
                .for_each(change);
        }
        Launch::Memo { .. } => {}
    }
}
