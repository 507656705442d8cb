//! What one connection does with the folder, and the rule that no edit is lost. All of it blocks.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::document::{Document, MEMO, PROFILE};
use super::folder::Folder;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::files::{Replacement, run_blocking};

pub struct Store {
    folder: Folder,
    /// The memo as this connection last read or wrote it.
    known_memo: Option<String>,
}

impl Store {
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn read(&mut self, document: &Document) -> Result<String, Diagnosis> {
        self.folder.prepare(document)?;
        let text = self.folder.read(document)?.plain();
        if document == MEMO {
            self.known_memo = Some(text.clone());
        }
        Ok(text)
    }

    pub fn check_profile(&self, text: &str) -> Result<(), Diagnosis> {
        let path = self.folder.path(PROFILE);
        let parsed = serde_json::from_str::<serde::de::IgnoredAny>(text);
        parsed.map(drop).map_err(|error| {
            let (cause, hint) = crate::config::explain_json_error(text, &error);
            let hint = hint.as_deref().unwrap_or("correct it there");
            Diagnosis::new(
                "memo-profile",
                format!("{} is not valid JSON: {cause}", path.display()),
                format!("{hint}, or delete the file to get a new starter"),
            )
        })
    }

    pub fn append(&mut self, entry: &str) -> Result<String, Diagnosis> {
        if entry.trim().is_empty() {
            return Err(Diagnosis::new(
                "memo-arguments",
                "`entry` is empty, so nothing was added",
                "pass the text of the note as `entry`",
            ));
        }
        let _lock = self.folder.lock_memo()?;
        let before = self.folder.read(MEMO)?;
        let addition = before.addition(entry);
        self.folder.append_to_memo(&addition)?;
        // Our own append must not hide someone else's change from a later rewrite.
        if self.known_memo == Some(before.plain()) {
            self.known_memo = Some(before.followed_by(&addition).plain());
        }
        let path = self.folder.path(MEMO);
        Ok(format!("Added the entry to {}", path.display()))
    }

    /// A connection that has never read the memo may replace it: there is a backup.
    pub fn rewrite(&mut self, text: &str) -> Result<String, Diagnosis> {
        let path = self.folder.path(MEMO).display().to_string();
        let changed = || {
            Diagnosis::new(
                "memo-changed",
                format!("{path} has changed since you last read it, so it was not rewritten"),
                "call read_memo, work its changes into the new text, and try again",
            )
        };
        let _lock = self.folder.lock_memo()?;
        self.folder.wait_for_editors()?;
        let before = self.folder.read(MEMO)?;
        if matches!(&self.known_memo, Some(known) if *known != before.plain()) {
            return Err(changed());
        }
        let backup = self.folder.back_up_memo()?.display().to_string();
        let after = before.with_text(text);
        if self.folder.replace_memo(&before, &after)? == Replacement::Overtaken {
            return Err(changed());
        }
        self.known_memo = Some(after.plain());
        Ok(format!("Rewrote {path}\nThe previous text is in {backup}"))
    }
}

/// Runs a connection's requests off the runtime's thread, one at a time and in their order.
#[derive(Clone)]
pub struct SharedStore(Arc<Mutex<Store>>);

impl SharedStore {
    pub fn new(folder: Folder) -> Self {
        let known_memo = None;
        Self(Arc::new(Mutex::new(Store { folder, known_memo })))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T, Diagnosis> + Send + 'static,
    ) -> Result<T, Diagnosis> {
        let mut store = self.0.clone().lock_owned().await;
        // rmcp runs each request in a task, where a panic would leave it unanswered.
        catch_panic(run_blocking(move || work(&mut store))).await?
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Dirs;

    #[tokio::test]
    async fn a_panic_fails_its_request_and_the_next_one_runs() {
        let store = SharedStore::new(Folder::new("unused".into(), Dirs::under("unused".as_ref())));
        let failed = store.with::<()>(|_| panic!("a bug")).await;
        assert_eq!(failed.unwrap_err().code, "internal-error");
        assert_eq!(store.with(|_| Ok(7)).await, Ok(7));
    }
}
