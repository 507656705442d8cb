//! What each server listed last time, so that a host is answered before the server has started.
//!
//! Everything here blocks. Nothing fails: a cache that cannot be read or written counts as empty.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Kind, Listing, pins};
use crate::config::{Launch, Server};
use crate::files::{Dirs, write_atomic};
use crate::protocol::Era;
use crate::redact::Redactor;
use crate::wire::Json;

const VERSION: u32 = 1;

/// Cursor's client capabilities, assumed until a host has connected.
const DEFAULT_CAPABILITIES: &str = r#"{"elicitation":{},"roots":{"listChanged":false}}"#;

/// Each edit of an entry leaves a file behind, which is deleted when it has been unused this long.
const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cached {
    pub listing: Option<Listing>,
    pub era: Option<Era>,
    /// Whether its last start failed.
    pub failed: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// A hash of all that a server's lists can depend on. Filters and prefixes are applied later, so
/// changing them keeps the cache warm.
pub fn key(
    server: &Server,
    login: Option<&str>,
    capabilities: &str,
    here: Option<&Path>,
) -> String {
    let mut launch = server.launch.clone();
    if let Launch::Command(command) = &mut launch {
        let cwd = command.cwd.take().or(here.map(Path::to_owned));
        command.cwd = cwd.map(|cwd| dunce::canonicalize(&cwd).unwrap_or(cwd));
    }
    let capabilities = pins::canonical(capabilities);
    let all = (&launch, server.protocol, login, capabilities);
    // Only a path that is not Unicode fails to serialize.
    let text = serde_json::to_string(&all).unwrap_or_else(|_| format!("{all:?}"));
    hex::encode(&Sha256::digest(text)[..16])
}

pub fn load(dirs: &Dirs, key: &str) -> Cached {
    read(&entry_path(dirs, key)).unwrap_or_default()
}

pub fn store(dirs: &Dirs, key: &str, cached: &Cached, redactor: &Redactor) {
    let listing = cached.listing.as_ref();
    let listing = listing.and_then(|listing| masked(listing, redactor));
    write(&entry_path(dirs, key), &Cached { listing, ..*cached });
}

/// The client capabilities of the latest host.
pub fn last_capabilities(dirs: &Dirs) -> String {
    let remembered = read(&host_path(dirs)).filter(serde_json::Value::is_object);
    remembered.map_or(DEFAULT_CAPABILITIES.to_owned(), |value| value.to_string())
}

pub fn remember_capabilities(dirs: &Dirs, capabilities: &str) {
    if let Some(capabilities) = pins::canonical(capabilities) {
        write(&host_path(dirs), &capabilities);
    }
    remove_old_entries(dirs);
}

/// None if masking would break a definition or change what it is called.
fn masked(listing: &Listing, redactor: &Redactor) -> Option<Listing> {
    let mut safe = listing.clone();
    if let Some(text) = &mut safe.instructions {
        *text = redactor.text(text).into_owned();
    }
    for kind in Kind::ALL {
        let masked = listing.items(kind).iter().map(|sent| {
            let masked = redactor.text(sent);
            let keeps_identity = masked == **sent
                || Json::parse(&masked)?.get(kind.identity())
                    == Json::parse(sent)?.get(kind.identity());
            keeps_identity.then(|| masked.into_owned())
        });
        safe.set(kind, masked.collect::<Option<_>>()?);
    }
    if safe.items(Kind::Tools) != listing.items(Kind::Tools) {
        // A listing that was masked before gives the digests that it kept then.
        for (name, sent) in pins::tools(listing) {
            safe.keep_unmasked_digest(&name, pins::digest(listing, &name, sent));
        }
    }
    Some(safe)
}

fn remove_old_entries(dirs: &Dirs) {
    let unused_for = |file: &DirEntry| {
        let times = file.metadata().ok()?;
        let used = times.accessed().ok().max(times.modified().ok())?;
        used.elapsed().ok()
    };
    let files = std::fs::read_dir(entries(dirs)).into_iter().flatten();
    for file in files.flatten() {
        if unused_for(&file).is_some_and(|age| age > MAX_AGE) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

fn entries(dirs: &Dirs) -> PathBuf {
    dirs.cache().join("catalog")
}

fn entry_path(dirs: &Dirs, key: &str) -> PathBuf {
    entries(dirs).join(format!("{key}.json"))
}

fn host_path(dirs: &Dirs) -> PathBuf {
    dirs.cache().join("last-host.json")
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file: Versioned<T> = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    (file.version == VERSION).then_some(file.content)
}

fn write(path: &Path, content: &impl Serialize) {
    let version = VERSION;
    let text = serde_json::to_vec(&Versioned { version, content }).map_err(Into::into);
    if let Err(error) = text.and_then(|text| write_atomic(path, &text)) {
        tracing::debug!("cannot write {}: {error}", path.display());
    }
}
