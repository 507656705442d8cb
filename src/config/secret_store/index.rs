//! The file that names each stored secret.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Problem;
use crate::files;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Index {
    version: u64,
    pub secrets: BTreeMap<String, Record>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Random, and new with each value.
    pub stamp: String,
    #[serde(flatten)]
    pub value: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    Text(String),
    Keychain(Item),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub account: String,
    /// The D-Bus address that it was stored through, which a host may not pass on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bus: Option<String>,
    /// Of the index that it was stored for.
    pub folder: String,
}

pub fn path(folder: &Path) -> PathBuf {
    folder.join("secrets.json")
}

impl Index {
    /// A file that cannot be understood is an error, so that it is never written over.
    pub fn read(folder: &Path) -> Result<Self, Problem> {
        let file = path(folder);
        let problem = |what: &str, hint: &str| {
            let cause = format!("the file of secrets {} {what}", file.display());
            Problem::new("secrets-unreadable", cause, hint)
        };
        let bytes = match files::read(&file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self {
                    version: VERSION,
                    secrets: BTreeMap::new(),
                });
            }
            Err(error) => {
                let hint = "check the file's owner and permissions";
                return Err(problem(&format!("cannot be read: {error}"), hint));
            }
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if json["version"].as_u64().is_some_and(|it| it > VERSION) {
            return Err(problem("is from a later Trunkline", "upgrade this one"));
        }
        // The parser's own message could quote a value.
        let hint = "restore it from a backup, or delete it and store each secret again";
        serde_json::from_value(json).map_err(|_| problem("is damaged", hint))
    }

    pub fn write(&self, folder: &Path) -> Result<(), Problem> {
        let file = path(folder);
        let text = serde_json::to_vec_pretty(self).map_err(Into::into);
        text.and_then(|text| files::write_atomic(&file, &text))
            .map_err(|error| unwritable(&file, error))
    }
}

pub fn unwritable(file: &Path, error: impl Display) -> Problem {
    let cause = format!("cannot write {}: {error}", file.display());
    let hint = "check that the disk has room, and that the folder is yours";
    Problem::new("secrets-unwritable", cause, hint)
}
