//! What each server listed last time, so that a host is answered before the server has started.
//!
//! Everything here blocks. Nothing fails: a cache that cannot be read or written counts as empty.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Listing, pins};
use crate::config::{Launch, Server};
use crate::files::{Dirs, write_atomic};
use crate::protocol::Era;
use crate::redact::{Redactor, References, placeholders};

const VERSION: u32 = 1;

/// Each edit of an entry leaves a file behind, which is deleted when it has been unused this long.
const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cached {
    pub listing: Option<Listing>,
    pub era: Option<Era>,
    /// Whether its last start failed.
    pub failed: bool,
    /// For a lazy server, the fingerprint of its watched files when it listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watched: Option<u64>,
}

/// An entry's file. The host must get what the server sent, and the disk no secret.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    cached: Cached,
    /// In place of a listing that has secrets, where no older release takes it for the real one.
    #[serde(skip_serializing_if = "Option::is_none")]
    with_references: Option<Listing>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// Where one server's lists are kept. Filters and prefixes are applied later, so changing them
/// keeps the cache warm.
#[derive(Clone)]
pub struct Key {
    /// A hash of all that the lists can depend on.
    own: String,
    /// The same for a client with no name: a command before any host has connected, or 0.1.0.
    unnamed: String,
    /// The same wherever the gateway runs, then also for any capabilities. Each names the entry
    /// stored last. An entry's own `cwd` still counts, as `npm start` is another server in each.
    wider: [String; 2],
    /// For references to secrets. It is never written, and is the same for all the wider entries.
    salt: String,
}

impl Key {
    pub fn new(
        server: &Server,
        login: Option<&str>,
        (client, capabilities): (Option<&str>, &str),
        here: Option<&Path>,
    ) -> Self {
        let started_in = |inherited: Option<&Path>| {
            let mut launch = server.launch.clone();
            if let Launch::Command(command) = &mut launch {
                let cwd = command.cwd.take().or(inherited.map(Path::to_owned));
                command.cwd = cwd.map(|cwd| dunce::canonicalize(&cwd).unwrap_or(cwd));
            }
            // They change with other entries, and have no say in what it lists.
            if let Some(sandbox) = launch.sandbox_mut() {
                sandbox.own = Default::default();
            }
            launch
        };
        let hash = |text: String| hex::encode(&Sha256::digest(text)[..16]);
        let key = |launch: &Launch, capabilities: Option<&str>| {
            let capabilities = capabilities.and_then(pins::canonical);
            let all = (launch, server.protocol, login, capabilities);
            // Only a path that is not Unicode fails to serialize.
            hash(serde_json::to_string(&all).unwrap_or_else(|_| format!("{all:?}")))
        };
        let (unnamed, anywhere) = (key(&started_in(here), Some(capabilities)), started_in(None));
        Self {
            own: client.map_or(unnamed.clone(), |name| hash(format!("{unnamed} {name}"))),
            unnamed,
            wider: [Some(capabilities), None].map(|known| key(&anywhere, known)),
            salt: hash(serde_json::to_string(&anywhere).unwrap_or_default()),
        }
    }
}

pub fn load(dirs: &Dirs, key: &Key, redactor: &Redactor) -> Cached {
    let entry = |name| read_entry(dirs, name, key, redactor);
    (entry(&key.own).or_else(|| entry(&key.unnamed))).unwrap_or_default()
}

/// What the same launch listed in another folder or, failing that, to another host.
pub fn load_nearest(dirs: &Dirs, key: &Key, redactor: &Redactor) -> Option<Cached> {
    key.wider.iter().find_map(|wider| {
        let latest: String = read(&latest_path(dirs, wider))?;
        read_entry(dirs, &latest, key, redactor).filter(|cached| cached.listing.is_some())
    })
}

fn read_entry(dirs: &Dirs, name: &str, key: &Key, redactor: &Redactor) -> Option<Cached> {
    let Stored {
        cached,
        with_references,
    } = read(&entry_path(dirs, name))?;
    // Release 0.1.0 stored masks, which cannot be undone.
    let has_no_mask = |listing: &Listing| {
        listing
            .texts()
            .all(|text| placeholders(text).next().is_none())
    };
    let listing = cached.listing.filter(has_no_mask).or_else(|| {
        let (stored, references) = (with_references?, References::new(redactor, &key.salt));
        stored.try_map(|text| references.resolve(text))
    });
    Some(Cached { listing, ..cached })
}

/// Leaves out a listing with a secret that the config cannot give back, and returns whether it did.
pub fn store(dirs: &Dirs, key: &Key, cached: &Cached, redactor: &Redactor) -> bool {
    let references = References::new(redactor, &key.salt);
    let safe =
        (cached.listing.clone()).and_then(|sent| sent.try_map(|text| references.insert(text)));
    let is_left_out = cached.listing.is_some() && safe.is_none();
    let (listing, with_references) = match safe == cached.listing {
        true => (safe, None),
        false => (None, safe),
    };
    let cached = Cached { listing, ..*cached };
    write(
        &entry_path(dirs, &key.own),
        &Stored {
            cached,
            with_references,
        },
    );
    is_left_out
}

pub fn is_stored(dirs: &Dirs, key: &Key) -> bool {
    entry_path(dirs, &key.own).exists()
}

/// Makes this entry the one that `load_nearest` finds.
pub fn mark_latest(dirs: &Dirs, key: &Key) {
    for wider in &key.wider {
        write_if_changed(&latest_path(dirs, wider), key.own.as_str().into());
    }
}

/// The client capabilities and `clientInfo` of the latest host.
pub fn last_host(dirs: &Dirs) -> (Option<String>, Option<String>) {
    let object = |path: PathBuf| Some(read(&path).filter(Value::is_object)?.to_string());
    host_paths(dirs).map(object).into()
}

pub fn remember_host(dirs: &Dirs, capabilities: &str, info: &str) {
    for (path, json) in host_paths(dirs).iter().zip([capabilities, info]) {
        pins::canonical(json)
            .into_iter()
            .for_each(|value| write_if_changed(path, value));
    }
    remove_old_entries(dirs);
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

fn latest_path(dirs: &Dirs, wider: &str) -> PathBuf {
    entries(dirs).join(format!("{wider}.latest"))
}

fn host_paths(dirs: &Dirs) -> [PathBuf; 2] {
    ["last-host.json", "last-client-info.json"].map(|name| dirs.cache().join(name))
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file: Versioned<T> = serde_json::from_slice(&crate::files::read(path).ok()?).ok()?;
    (file.version == VERSION).then_some(file.content)
}

fn write_if_changed(path: &Path, content: Value) {
    if read(path).as_ref() != Some(&content) {
        write(path, &content);
    }
}

fn write(path: &Path, content: &impl Serialize) {
    let version = VERSION;
    let text = serde_json::to_vec(&Versioned { version, content }).map_err(Into::into);
    if let Err(error) = text.and_then(|text| write_atomic(path, &text)) {
        tracing::debug!("cannot write {}: {error}", path.display());
    }
}
