//! The approved definition of each of a pinned server's tools.
//!
//! Pins are kept by server id alone: a new version in `args` is the update that they should catch.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Kind, Listing, names};
use crate::config::Server;
use crate::files::{self, Dirs};
use crate::protocol::Diagnosis;
use crate::redact::Redactor;
use crate::wire::Json;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins {
    version: u32,
    server: String,
    tools: BTreeMap<String, Pin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Pin {
    sha256: String,
    /// For showing a difference, with secrets masked.
    definition: String,
}

/// A tool that is not as it was approved. The definitions are pretty-printed.
#[derive(Serialize)]
pub struct Difference {
    pub tool: String,
    pub approved: Option<String>,
    pub current: String,
}

impl Pins {
    pub fn none(id: &str) -> Self {
        Self {
            version: VERSION,
            server: id.to_owned(),
            tools: BTreeMap::new(),
        }
    }

    pub fn path(dirs: &Dirs, id: &str) -> PathBuf {
        let stem = names::with_hash(&names::cleaned("", id), id, 64);
        dirs.pins().join(format!("{stem}.json"))
    }

    /// Trust on first use: with no pins yet, the listing's tools are recorded. Blocks.
    pub fn load_or_record(
        dirs: &Dirs,
        server: &Server,
        listing: &Listing,
        redactor: &Redactor,
    ) -> Result<Self, Diagnosis> {
        match Self::load(dirs, &server.id)? {
            Some(pins) => Ok(pins),
            None => Self::edit(dirs, &server.id, |found| {
                Ok(found?.unwrap_or_else(|| Self::none(&server.id).accepting(listing, redactor)))
            }),
        }
    }

    /// Accepts the tools of a listing. Others stay pinned: some are offered only to some hosts.
    pub fn approve(
        dirs: &Dirs,
        id: &str,
        listing: &Listing,
        redactor: &Redactor,
    ) -> Result<Self, Diagnosis> {
        Self::edit(dirs, id, |found| {
            let pins = found.ok().flatten().unwrap_or_else(|| Self::none(id));
            Ok(pins.accepting(listing, redactor))
        })
    }

    /// None if nothing has been recorded. A damaged file is an error, or it would approve every tool.
    pub fn load(dirs: &Dirs, id: &str) -> Result<Option<Self>, Diagnosis> {
        let path = Self::path(dirs, id);
        let error = match files::read(&path).map(|bytes| serde_json::from_slice::<Self>(&bytes)) {
            Ok(Ok(pins)) if pins.version == VERSION => return Ok(Some(pins)),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(Ok(Self { version, .. })) => {
                format!("it has version {version}, and this Trunkline reads version {VERSION}")
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        let id = shell_words::quote(id);
        let hint = format!("run `trunkline approve {id}` to review its tools and pin them again");
        let cause = "its pins cannot be read, so its tools are withheld";
        let evidence = format!("{}: {error}", path.display());
        Err(Diagnosis::new("pins-unreadable", cause, hint).with_evidence([evidence]))
    }

    pub fn differences(&self, listing: &Listing, redactor: &Redactor) -> Vec<Difference> {
        let differing =
            tools(listing).filter(|(name, sent)| self.mismatch(name, &digest(sent)).is_some());
        let differences = differing.map(|(name, sent)| Difference {
            approved: self.tools.get(&*name).map(|pin| pin.definition.clone()),
            current: pretty_masked(sent, redactor),
            tool: name.into_owned(),
        });
        differences.collect()
    }

    /// How a tool differs from its pin, in the words of a warning.
    pub(super) fn mismatch(&self, name: &str, sha256: &str) -> Option<&'static str> {
        match self.tools.get(name) {
            None => Some("is new"),
            Some(pin) => (pin.sha256 != sha256).then_some("has changed"),
        }
    }

    fn accepting(mut self, listing: &Listing, redactor: &Redactor) -> Self {
        for (name, sent) in tools(listing) {
            let pin = Pin {
                sha256: digest(sent),
                definition: pretty_masked(sent, redactor),
            };
            self.tools.insert(name.into_owned(), pin);
        }
        self
    }

    fn edit(
        dirs: &Dirs,
        id: &str,
        change: impl FnOnce(Result<Option<Self>, Diagnosis>) -> Result<Self, Diagnosis>,
    ) -> Result<Self, Diagnosis> {
        let path = Self::path(dirs, id);
        let unwritable = |error: std::io::Error| {
            let hint = "check the folder's permissions and the free space";
            Diagnosis::new("pins-unwritable", "its pins cannot be saved", hint)
                .with_evidence([format!("{}: {error}", path.display())])
        };
        let _lock = files::lock(dirs, &path).map_err(unwritable)?;
        let pins = change(Self::load(dirs, id))?;
        let text = serde_json::to_vec_pretty(&pins).map_err(std::io::Error::from);
        text.and_then(|text| files::write_atomic(&path, &text))
            .map_err(unwritable)?;
        Ok(pins)
    }
}

/// The first definition of each name, which is the one that the catalog uses.
fn tools(listing: &Listing) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut seen = HashSet::new();
    listing.items(Kind::Tools).iter().filter_map(move |sent| {
        let name = Json::parse(sent)?.text("name")?;
        seen.insert(name.clone()).then_some((name, sent.as_str()))
    })
}

pub(super) fn digest(sent: &str) -> String {
    let text = canonical(sent).map_or_else(|| sent.to_owned(), |value| value.to_string());
    hex::encode(Sha256::digest(text))
}

fn pretty_masked(sent: &str, redactor: &Redactor) -> String {
    let pretty = canonical(sent).map_or_else(|| sent.to_owned(), |value| format!("{value:#}"));
    redactor.text(&pretty).into_owned()
}

/// The same for any order of keys, white space and escapes.
pub(super) fn canonical(json: &str) -> Option<Value> {
    let mut value: Value = serde_json::from_str(json).ok()?;
    value.sort_all_objects();
    Some(value)
}
