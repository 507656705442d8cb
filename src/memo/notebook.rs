//! What one connection does with the folder, and the rule that no edit is lost. All of it blocks.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::document::Document;
use super::folder::Folder;
use crate::diagnose::Diagnosis;
use crate::files::off_thread;

pub struct Notebook {
    pub folder: Folder,
    /// The memo as this connection last read or wrote it.
    known_memo: Option<String>,
}

impl Notebook {
    pub fn read(&mut self, document: Document) -> Result<String, Diagnosis> {
        self.folder.prepare(document)?;
        let text = self.folder.read(document)?.plain();
        if document == Document::Memo {
            self.known_memo = Some(text.clone());
        }
        Ok(text)
    }

    pub fn check_profile(&self, text: &str) -> Result<(), Diagnosis> {
        let path = self.folder.path(Document::Profile);
        let parsed = serde_json::from_str::<serde::de::IgnoredAny>(text);
        parsed.map(drop).map_err(|error| {
            Diagnosis::new(
                "memo-profile",
                format!("{} is not valid JSON: {error}", path.display()),
                "correct it there, or delete the file to get a new starter",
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
        self.folder.prepare(Document::Memo)?;
        let _lock = self.folder.lock_memo()?;
        let before = self.folder.read(Document::Memo)?;
        let after = before.with_entry(entry);
        self.folder.write_memo(&after)?;
        // Our own append must not hide someone else's change from a later rewrite.
        if self
            .known_memo
            .as_ref()
            .is_some_and(|known| *known == before.plain())
        {
            self.known_memo = Some(after.plain());
        }
        let path = self.folder.path(Document::Memo);
        Ok(format!("Added the entry to {}", path.display()))
    }

    /// A connection that has never read the memo may replace it: there is a backup.
    pub fn rewrite(&mut self, text: &str) -> Result<String, Diagnosis> {
        let path = self.folder.path(Document::Memo);
        self.folder.prepare(Document::Memo)?;
        let _lock = self.folder.lock_memo()?;
        let before = self.folder.read(Document::Memo)?;
        if self
            .known_memo
            .as_ref()
            .is_some_and(|known| *known != before.plain())
        {
            return Err(Diagnosis::new(
                "memo-changed",
                format!(
                    "{} has changed since you last read it, so it was not rewritten",
                    path.display()
                ),
                "call read_memo, work its changes into the new text, and try again",
            ));
        }
        let backup = self.folder.back_up_memo()?;
        let after = before.with_text(text);
        self.folder.write_memo(&after)?;
        self.known_memo = Some(after.plain());
        Ok(format!(
            "Rewrote {}\nThe previous text is in {}",
            path.display(),
            backup.display()
        ))
    }
}

/// Runs a connection's requests off the runtime's thread, one at a time and in their order.
#[derive(Clone)]
pub struct SharedNotebook(Arc<Mutex<Notebook>>);

impl SharedNotebook {
    pub fn new(folder: Folder) -> Self {
        let known_memo = None;
        Self(Arc::new(Mutex::new(Notebook { folder, known_memo })))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Notebook) -> Result<T, Diagnosis> + Send + 'static,
    ) -> Result<T, Diagnosis> {
        let mut notebook = self.0.clone().lock_owned().await;
        off_thread(move || work(&mut notebook)).await
    }
}
