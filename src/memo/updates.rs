//! Noticing that a document has changed, whoever changed it. This exists only while subscribed.

use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;

use super::document::Document;
use super::folder::Folder;
use super::store::SharedStore;
use crate::diagnose::Diagnosis;
use crate::files::{Interest, Watch};

/// An editor's save is several events, so the files are read this long after the first.
const DEBOUNCE: Duration = Duration::from_millis(30);

/// Signals a write of our own.
pub type ChangeSignal = watch::Sender<()>;

pub struct Updates {
    store: SharedStore,
    signals: watch::Receiver<()>,
    /// Each document, with its text when it was last read.
    documents: Vec<(&'static Document, Option<String>)>,
    watch: Watch,
}

impl Updates {
    pub async fn start(
        store: SharedStore,
        signal: &ChangeSignal,
        documents: Vec<&'static Document>,
    ) -> Result<Self, Diagnosis> {
        let mut updates = Self {
            store,
            signals: signal.subscribe(),
            documents: documents.into_iter().map(|one| (one, None)).collect(),
            watch: Watch::default(),
        };
        // In one turn at the store, so that a later edit cannot come before the first read.
        updates.reread(Folder::prepare).await?;
        Ok(updates)
    }

    /// Waits for a change on disk, and returns the documents whose text differs, if any.
    pub async fn next(&mut self) -> Result<Vec<&'static Document>, Diagnosis> {
        tokio::select! {
            Ok(()) = self.signals.changed() => {}
            () = self.watch.changed() => {}
        }
        tokio::time::sleep(DEBOUNCE).await;
        self.signals.mark_unchanged();
        self.watch.changed().now_or_never();
        self.reread(|_, _| Ok(())).await
    }

    /// Renews the watch before reading, which follows a folder or link that was replaced.
    async fn reread(
        &mut self,
        prepare: fn(&Folder, &Document) -> Result<(), Diagnosis>,
    ) -> Result<Vec<&'static Document>, Diagnosis> {
        let (watch, before) = (self.watch.clone(), self.documents.clone());
        let read = self.store.with(move |store| {
            let folder = store.folder();
            for (document, _) in &before {
                prepare(folder, document)?;
            }
            let files = || before.iter().map(|(document, _)| folder.path(document));
            if let Err(error) = watch.follow(|| Interest::in_files(files())) {
                tracing::warn!("geek-memo cannot announce edits made outside it: {error}");
            }
            let text = |document| folder.read(document).ok().map(|file| file.plain());
            Ok(before.iter().map(|&(one, _)| (one, text(one))).collect())
        });
        let mut changed = self.documents.clone();
        self.documents = read.await?;
        changed.retain(|old| !self.documents.contains(old));
        Ok(changed.into_iter().map(|(document, _)| document).collect())
    }
}
