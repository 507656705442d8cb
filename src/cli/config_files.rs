//! The config as the commands that edit one entry see it. It expands nothing and launches nothing,
//! so they work on a broken entry too.

use std::fmt::Display;

use super::scope::Scope;
use super::{Outcome, changes, output, run};
use crate::config::{Document, Layers, MEMO_ID, Problem, Sources};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

pub struct ConfigFiles {
    pub dirs: Dirs,
    pub sources: Sources,
    earlier: Vec<Document>,
    target: Document,
    /// The file that a gateway would lay over these by itself, here. It takes no edits.
    project: Option<Document>,
    is_for_project: bool,
}

impl ConfigFiles {
    pub fn open(scope: &Scope) -> Outcome<Self> {
        let dirs = run::dirs()?;
        let sources = scope.sources(&dirs)?;
        let earlier = sources.files.iter().rev().skip(1).rev();
        Ok(Self {
            earlier: earlier
                .map(|file| Document::open(file))
                .collect::<Result<_, _>>()?,
            target: Document::open(sources.edit_target())?,
            project: (sources.project(&dirs))
                .and_then(|project| Document::open(&project.file).ok()),
            is_for_project: scope.project,
            dirs,
            sources,
        })
    }

    /// The file that takes the edits, as it was when it was opened.
    pub fn target(&self) -> &Document {
        &self.target
    }

    /// Without that file.
    pub fn below(&self) -> Layers {
        Layers::of(&self.earlier)
    }

    pub fn layers(&self) -> Layers {
        self.layers_with(&self.target)
    }

    pub fn layers_with(&self, target: &Document) -> Layers {
        Layers::of(self.earlier.iter().chain([target]))
    }

    /// What this project's windows get, if they have a file that the command has left out.
    pub fn with_project(&self, target: &Document) -> Option<Layers> {
        Some(Layers::of([target, self.project.as_ref()?]))
    }

    pub fn is_in_project(&self, id: &str) -> bool {
        self.project
            .as_ref()
            .is_some_and(|project| project.get(id).is_some())
    }

    pub fn check_known(&self, id: &str) -> Outcome<()> {
        let layers = self.layers();
        let ids = Vec::from_iter(layers.ids());
        if id == MEMO_ID || ids.contains(&id) {
            return Ok(());
        }
        let distance = |known: &&&str| strsim::osa_distance(known, id);
        let has = match ids.is_empty() {
            true => "no servers yet".to_owned(),
            false => ids.join(", "),
        };
        let hint = match ids.iter().min_by_key(distance) {
            _ if self.is_in_project(id) => "it is this project's own: add --project".to_owned(),
            Some(near) if distance(&near) <= 2 => format!("did you mean {near}?"),
            _ => format!("it has {has}; a project's own servers need --project"),
        };
        let cause = format!(
            "there is no server named {id} in {}",
            self.target.path().display()
        );
        Err(Diagnosis::new("unknown-server", cause, hint))
    }

    /// Makes the change in the file as it is now, and says `done`.
    pub fn save(
        &self,
        done: impl Display,
        change: impl FnMut(&mut Document) -> Result<(), Problem>,
    ) -> Outcome<()> {
        changes::save(&self.dirs, self.target.path(), done, change)?;
        if let Some(folder) = self
            .sources
            .workspace
            .as_ref()
            .filter(|_| self.is_for_project)
        {
            output::note(format!(
                "That file is for {} and its subfolders.",
                folder.display()
            ));
        }
        Ok(())
    }
}
