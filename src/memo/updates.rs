//! Noticing that a document has changed, whoever changed it. This exists only while subscribed.

use std::path::PathBuf;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use super::document::Document;
use super::folder::Folder;
use super::notebook::SharedNotebook;
use crate::diagnose::Diagnosis;

/// An editor's save is several events; this lets it finish.
const SETTLE: Duration = Duration::from_millis(30);

/// Signals that a file may have changed.
pub type Bell = watch::Sender<()>;

pub struct Updates {
    notebook: SharedNotebook,
    bell: Bell,
    rung: watch::Receiver<()>,
    documents: Vec<Document>,
    sight: Sight,
}

/// The documents at one moment, and a watcher that was in place before they were read.
struct Sight {
    texts: Vec<Option<String>>,
    _watcher: Option<RecommendedWatcher>,
}

impl Updates {
    pub async fn start(
        notebook: SharedNotebook,
        bell: Bell,
        documents: Vec<Document>,
    ) -> Result<Self, Diagnosis> {
        let rung = bell.subscribe();
        let (ringer, wanted) = (bell.clone(), documents.clone());
        let sight = notebook.with(move |notebook| {
            for document in &wanted {
                notebook.folder.prepare(*document)?;
            }
            Ok(Sight::take(&notebook.folder, &wanted, ringer))
        });
        let sight = sight.await?;
        Ok(Self {
            notebook,
            bell,
            rung,
            documents,
            sight,
        })
    }

    /// Waits until the text of some documents differs, and names them.
    pub async fn next(&mut self) -> Option<Vec<Document>> {
        loop {
            self.rung.changed().await.ok()?;
            tokio::time::sleep(SETTLE).await;
            self.rung.mark_unchanged();
            let (ringer, wanted) = (self.bell.clone(), self.documents.clone());
            // A new watcher each time follows a folder or link that has been replaced.
            let look = self
                .notebook
                .with(move |notebook| Ok(Sight::take(&notebook.folder, &wanted, ringer)));
            let before = std::mem::replace(&mut self.sight, look.await.ok()?);
            let changed: Vec<_> = (self.documents.iter().enumerate())
                .filter(|(index, _)| before.texts[*index] != self.sight.texts[*index])
                .map(|(_, document)| *document)
                .collect();
            if !changed.is_empty() {
                return Some(changed);
            }
        }
    }
}

impl Sight {
    fn take(folder: &Folder, documents: &[Document], bell: Bell) -> Self {
        let files = documents.iter().map(|document| folder.path(*document));
        let watcher = watch_files(files, bell).inspect_err(|error| {
            tracing::warn!("geek-memo cannot announce edits made outside it: {error}");
        });
        let read = |document: &Document| Some(folder.read(*document).ok()?.plain());
        Self {
            _watcher: watcher.ok(),
            texts: documents.iter().map(read).collect(),
        }
    }
}

/// Watches folders and not files, because most editors save by renaming a new file into place.
fn watch_files(
    files: impl Iterator<Item = PathBuf>,
    bell: Bell,
) -> notify::Result<RecommendedWatcher> {
    let mut paths = Vec::new();
    for file in files {
        paths.push(crate::files::resolve(&file));
        paths.push(file);
    }
    let names: Vec<_> = (paths.iter().flat_map(|path| path.iter()))
        .map(ToOwned::to_owned)
        .collect();
    let concerns_us = move |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| names.iter().any(|ours| ours == name))
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let matters = |event: notify::Event| {
            event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(&concerns_us))
        };
        if event.is_ok_and(matters) {
            bell.send_replace(());
        }
    })?;
    for path in &paths {
        if let Some(folder) = path.ancestors().skip(1).find(|folder| folder.is_dir()) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
    }
    Ok(watcher)
}
