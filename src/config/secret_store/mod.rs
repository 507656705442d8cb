//! The secrets that `${secret:NAME}` stands for. Everything here blocks.
//!
//! One file says which there are and where each value is, so that loading a config never needs
//! the keychain, and each `TRUNKLINE_HOME` has its own.

mod index;
mod keychain;
mod keychain_process;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use self::index::{Index, Item, Record, Value};
use self::keychain::{Failure, Keychain};
pub use self::keychain_process::answer_keychain_request;
use super::Problem;
use super::parse::text::without_bom;
use crate::files::{self, Dirs, Environment};

pub const MAX_SECRET_BYTES: usize = 1 << 20;
/// For a command, whose user may have to type the keychain's password.
const DEADLINE: Duration = Duration::from_secs(60);

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Keychain,
    File,
}

/// What [`SecretStore::set`] did. It displays as "the system's keychain", or as the file and why.
pub struct Saved {
    /// The file, and why no keychain has the value.
    fallback: Option<(PathBuf, String)>,
    /// About an earlier value that is still in the keychain.
    pub warning: Option<String>,
}

impl std::fmt::Display for Saved {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some((file, why)) = &self.fallback else {
            return out.write_str("the system's keychain");
        };
        let file = file.display();
        write!(out, "{file}, unencrypted and owner-only, because {why}")
    }
}

/// What is known of a secret without the keychain.
pub struct Listed {
    /// Changes with each `set`.
    pub stamp: String,
    pub value_in_file: Option<String>,
}

#[derive(Clone)]
pub struct SecretStore {
    dirs: Dirs,
    keychain: Keychain,
}

impl SecretStore {
    pub fn new(dirs: &Dirs, environment: &Environment) -> Self {
        Self {
            dirs: dirs.clone(),
            keychain: Keychain::new(environment, DEADLINE),
        }
    }

    pub fn with_deadline(mut self, deadline: Duration) -> Self {
        self.keychain.deadline = deadline;
        self
    }

    pub fn file(&self) -> PathBuf {
        index::path(&self.dirs.secrets())
    }

    /// It does not ask the keychain.
    pub fn names(&self) -> Result<BTreeMap<String, Place>, Problem> {
        let place = |(name, record): (String, Record)| match record.value {
            Value::Keychain(_) => (name, Place::Keychain),
            Value::Text(_) => (name, Place::File),
        };
        Ok(self.index()?.secrets.into_iter().map(place).collect())
    }

    /// It does not ask the keychain.
    pub fn look_up(&self, name: &str) -> Result<Option<Listed>, Problem> {
        Ok(self.index()?.secrets.remove(name).map(|record| Listed {
            stamp: record.stamp,
            value_in_file: match record.value {
                Value::Text(text) => Some(text),
                Value::Keychain(_) => None,
            },
        }))
    }

    /// None if no secret has this name.
    pub fn get(&self, name: &str) -> Result<Option<String>, Problem> {
        match self.index()?.secrets.remove(name).map(|it| it.value) {
            Some(Value::Keychain(item)) => match self.keychain.get(&item) {
                Ok(value) => Ok(Some(value)),
                Err(failure) => Err(failure.problem("read", name)),
            },
            Some(Value::Text(text)) => Ok(Some(text)),
            None => Ok(None),
        }
    }

    /// A keychain that is there but locked is an error, and no reason to use the file.
    pub fn set(&self, name: &str, value: &str) -> Result<Saved, Problem> {
        check_secret_name(name)?;
        self.index()?;
        let mut random = [0; 6];
        getrandom::fill(&mut random).map_err(|error| index::unwritable(&self.file(), error))?;
        let stamp = hex::encode(random);
        // A new item each time: the old value stays usable until the file names the new one.
        let account = format!("{name} ({stamp})");
        let (value, fallback) = match self.keychain.set(&account, value) {
            Ok(bus) => {
                let folder = self.dirs.secrets().to_string_lossy().into_owned();
                let item = Item {
                    account,
                    bus,
                    folder,
                };
                (Value::Keychain(item), None)
            }
            Err(why @ (Failure::Off | Failure::Unreachable(_) | Failure::TooLong)) => {
                let fallback = (self.file(), why.to_string());
                (Value::Text(value.to_owned()), Some(fallback))
            }
            Err(failure) => return Err(failure.problem("stored", name)),
        };
        let record = Record { stamp, value };
        let old = self
            .change(|index| index.secrets.insert(name.to_owned(), record.clone()))
            .inspect_err(|_| drop(self.delete_value(name, &record)))?;
        let warning = old.and_then(|old| {
            let failure = self.delete_value(name, &old).err()?;
            Some(left_behind(name, &old, &failure))
        });
        Ok(Saved { fallback, warning })
    }

    /// Returns a warning if the keychain is out of reach, and so keeps the value.
    pub fn remove(&self, name: &str) -> Result<Option<String>, Problem> {
        let Some(record) = self.index()?.secrets.remove(name) else {
            let cause = format!("there is no secret named {name}");
            let hint = "`trunkline secret list` shows the names";
            return Err(Problem::new("unknown-secret", cause, hint));
        };
        let warning = match self.delete_value(name, &record) {
            Ok(()) => None,
            Err(why @ (Failure::Off | Failure::Unreachable(_))) => {
                Some(left_behind(name, &record, &why))
            }
            Err(failure) => return Err(failure.problem("removed", name)),
        };
        self.change(|index| (index.secrets).retain(|own, it| own != name || *it != record))?;
        Ok(warning)
    }

    fn delete_value(&self, name: &str, record: &Record) -> Result<(), Failure> {
        let Value::Keychain(item) = &record.value else {
            return Ok(());
        };
        // In a copy of a home folder, the item is still the original's.
        let original = files::resolve(item.folder.as_ref());
        let is_borrowed = original != files::resolve(&self.dirs.secrets())
            && Index::read(&original).is_ok_and(|it| it.secrets.get(name) == Some(record));
        match is_borrowed {
            true => Ok(()),
            false => self.keychain.delete(item),
        }
    }

    fn index(&self) -> Result<Index, Problem> {
        Index::read(&self.dirs.secrets())
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Index) -> T) -> Result<T, Problem> {
        let file = self.file();
        let _lock = files::lock(&self.dirs, &file).map_err(|why| index::unwritable(&file, why))?;
        let mut index = self.index()?;
        let outcome = edit(&mut index);
        index.write(&self.dirs.secrets())?;
        Ok(outcome)
    }
}

fn left_behind(name: &str, record: &Record, why: &Failure) -> String {
    let stamp = &record.stamp;
    format!("the keychain's item \"{name} ({stamp})\" is left for you to delete, because {why}")
}

pub fn check_secret_name(name: &str) -> Result<(), Problem> {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "_-./".contains(letter);
    // `${secret:2}` and `${secret:-x}` are a shell's.
    let is_valid = name.chars().all(is_allowed)
        && name.contains(char::is_alphabetic)
        && !name.starts_with('-')
        && name.len() <= 200;
    let cause = "a secret's name takes up to 200 letters, digits and _ - . /, has a letter, and does not begin with -";
    let hint = "choose a name such as github-token";
    match is_valid {
        true => Ok(()),
        false => Err(Problem::new("invalid-secret-name", cause, hint)),
    }
}

/// What a program printed or a user piped, less a byte order mark and its last line end. The error
/// ends a sentence about the value.
pub fn secret_from_bytes(bytes: &[u8]) -> Result<String, &'static str> {
    if bytes.len() > MAX_SECRET_BYTES {
        return Err("is over 1 MiB");
    }
    let text = match bytes.strip_prefix(b"\xff\xfe").map(<[u8]>::as_chunks) {
        // What Windows PowerShell's `>` writes.
        Some((pairs, [])) => {
            let units = pairs.iter().copied().map(u16::from_le_bytes);
            char::decode_utf16(units).map(Result::ok).collect()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.filter(|text| !text.contains('\0'));
    let text = without_bom(text.as_deref().ok_or("is not UTF-8 text")?);
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    match line.unwrap_or(text) {
        value if value.trim().is_empty() => Err("is empty"),
        value => Ok(value.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_byte_order_mark_and_the_last_line_end_are_dropped() {
        for (bytes, expected) in [
            (&b"key"[..], Ok("key")),
            (b" key \n", Ok(" key ")),
            (b"one\ntwo\n\n", Ok("one\ntwo\n")),
            (b"\xef\xbb\xbfkey\r\n", Ok("key")),
            (b"\xff\xfek\0e\0y\0\r\0\n\0", Ok("key")),
            (b"\xef\xbb\xbf\r\n", Err("is empty")),
            (b"", Err("is empty")),
            (b"k\0e\0y\0", Err("is not UTF-8 text")),
            (b"\xff\xfek", Err("is not UTF-8 text")),
        ] {
            assert_eq!(secret_from_bytes(bytes), expected.map(str::to_owned));
        }
    }
}
