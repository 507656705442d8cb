//! Noticing that a document has changed, whoever changed it. This exists only while subscribed.

use std::path::PathBuf;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use super::document::Document;
use super::folder::Folder;
use super::store::SharedStore;
use crate::diagnose::Diagnosis;
use crate::files::event_paths;

/// An editor's save is several events, so the files are read this long after the first.
const DEBOUNCE: Duration = Duration::from_millis(30);

/// Signals that a file may have changed.
pub type ChangeSignal = watch::Sender<()>;

pub struct Updates {
    store: SharedStore,
    signal: ChangeSignal,
    signals: watch::Receiver<()>,
    /// Each document, with its text when it was last read.
    documents: Vec<(&'static Document, Option<String>)>,
    watcher: Option<RecommendedWatcher>,
}

impl Updates {
    pub async fn start(
        store: SharedStore,
        signal: ChangeSignal,
        documents: Vec<&'static Document>,
    ) -> Result<Self, Diagnosis> {
        let mut updates = Self {
            store,
            signals: signal.subscribe(),
            signal,
            documents: documents.into_iter().map(|one| (one, None)).collect(),
            watcher: None,
        };
        // In one turn at the store, so that a later edit cannot come before the first read.
        updates.reread(Folder::prepare).await?;
        Ok(updates)
    }

    /// Waits for a change on disk, and returns the documents whose text differs, if any.
    pub async fn next(&mut self) -> Result<Vec<&'static Document>, Diagnosis> {
        // This cannot fail while `self.signal` exists.
        let _ = self.signals.changed().await;
        tokio::time::sleep(DEBOUNCE).await;
        self.signals.mark_unchanged();
        self.reread(|_, _| Ok(())).await
    }

    /// Sets up a new watcher before reading, which follows a folder or link that was replaced.
    async fn reread(
        &mut self,
        prepare: fn(&Folder, &Document) -> Result<(), Diagnosis>,
    ) -> Result<Vec<&'static Document>, Diagnosis> {
        let (signal, before) = (self.signal.clone(), self.documents.clone());
        let read = self.store.with(move |store| {
            let folder = store.folder();
            for (document, _) in &before {
                prepare(folder, document)?;
            }
            let files = before.iter().map(|(document, _)| folder.path(document));
            let watcher = watch_files(files, signal).inspect_err(|error| {
                tracing::warn!("geek-memo cannot announce edits made outside it: {error}");
            });
            let text = |document| folder.read(document).ok().map(|file| file.plain());
            let after = before.iter().map(|&(one, _)| (one, text(one))).collect();
            Ok((watcher.ok(), after))
        });
        let mut changed = self.documents.clone();
        (self.watcher, self.documents) = read.await?;
        changed.retain(|old| !self.documents.contains(old));
        Ok(changed.into_iter().map(|(document, _)| document).collect())
    }
}

/// Watches folders and not files, because most editors save by renaming a new file into place.
fn watch_files(
    files: impl Iterator<Item = PathBuf>,
    signal: ChangeSignal,
) -> notify::Result<RecommendedWatcher> {
    let paths: Vec<_> = files.flat_map(|file| event_paths(&file)).collect();
    let watched = paths.clone();
    let is_relevant = move |path: &PathBuf| watched.iter().any(|file| file.starts_with(path));
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let matters = |event: notify::Event| {
            event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(&is_relevant))
        };
        if event.is_ok_and(matters) {
            signal.send_replace(());
        }
    })?;
    for path in &paths {
        if let Some(folder) = path.ancestors().skip(1).find(|folder| folder.is_dir()) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
    }
    Ok(watcher)
}
