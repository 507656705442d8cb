//! The entry that `remove`, `enable` and `disable` work on.

use std::path::PathBuf;

use serde_json::Value;

use super::run;
use super::scope::Scope;
use crate::config::{self, Document};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

#[derive(clap::Args)]
pub struct Args {
    /// The server's name
    pub id: String,
    #[command(flatten)]
    pub scope: Scope,
}

pub struct Target {
    pub dirs: Dirs,
    /// The file that takes the edits.
    pub file: PathBuf,
    /// The entry in that file.
    pub written: Option<Value>,
    /// The entry that applies without that file, and where it is.
    pub below: Option<(PathBuf, Value)>,
}

impl Target {
    /// Expands nothing and launches nothing, so it works on a broken entry too.
    pub fn find(id: &str, scope: &Scope) -> Result<Self, Diagnosis> {
        let dirs = run::dirs()?;
        let sources = scope.sources(&dirs)?;
        let opened = sources.files.iter().map(|file| Document::open(file));
        let mut documents = opened.collect::<Result<Vec<_>, _>>()?;
        let entries = documents.iter().flat_map(Document::entries);
        let ids: Vec<String> = entries.map(|(id, _)| id).collect();
        let file = sources.edit_target().to_owned();
        if id != config::MEMO_ID && ids.iter().all(|known| known != id) {
            let distance = |known: &&String| strsim::osa_distance(known, id);
            let hint = match ids.iter().min_by_key(distance) {
                Some(near) if distance(&near) <= 2 => format!("did you mean {near}?"),
                Some(_) => format!(
                    "it has {}; a project's own servers need --project",
                    ids.join(", ")
                ),
                None => "it has no servers yet; a project's own servers need --project".into(),
            };
            let cause = format!("there is no server named {id} in {}", file.display());
            return Err(Diagnosis::new("unknown-server", cause, hint));
        }
        let written = documents.pop().and_then(|last| last.get(id));
        let below = documents
            .iter()
            .rev()
            .find_map(|document| Some((document.path().to_owned(), document.get(id)?)));
        Ok(Self {
            dirs,
            file,
            written,
            below,
        })
    }

    /// For an entry that only an earlier file can change.
    pub fn elsewhere(id: &str, file: &std::path::Path, alternative: &str) -> Diagnosis {
        let cause = format!(
            "{id} is set in {}, which does not take the edits here",
            file.display()
        );
        let hint = format!(
            "run this without --project, or with that file as the last --config{alternative}"
        );
        Diagnosis::new("other-file", cause, hint)
    }
}
