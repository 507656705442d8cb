//! What a probe finds.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use crate::catalog::Listing;
use crate::diagnose::Diagnosis;

#[derive(Default, Serialize)]
pub struct Report {
    /// Those that were completed.
    pub steps: Vec<Step>,
    pub failure: Option<Diagnosis>,
    /// Faults that do not keep the server from working.
    pub warnings: Vec<Diagnosis>,
    #[serde(skip)]
    pub listing: Option<Rc<Listing>>,
}

impl Report {
    pub fn failed(why: Diagnosis) -> Self {
        Self {
            failure: Some(why),
            ..Self::default()
        }
    }

    /// What the server listed, such as `3 tools`, and the milliseconds that all steps took.
    pub fn summary(&self) -> Option<(&str, u64)> {
        let lists = self.steps.iter().find(|step| step.name == "lists")?;
        Some((&lists.detail, self.steps.iter().map(|step| step.ms).sum()))
    }

    pub(super) fn complete(
        &mut self,
        name: &'static str,
        took: Duration,
        detail: String,
        warnings: Vec<Diagnosis>,
    ) -> Step {
        let ms = u64::try_from(took.as_millis()).unwrap_or(u64::MAX);
        let step = Step {
            name,
            ms,
            detail,
            ok: warnings.is_empty(),
        };
        self.steps.push(step.clone());
        self.warnings.extend(warnings);
        step
    }
}

#[derive(Clone, Serialize)]
pub struct Step {
    pub name: &'static str,
    pub ms: u64,
    pub detail: String,
    /// False when it gave a warning.
    pub ok: bool,
}

pub enum Progress {
    Step(Step),
    /// What it is doing, with its last line of output. Comes twice a second.
    Waiting(String),
    /// Why more time is unlikely to help. The probe goes on waiting.
    Stuck(Diagnosis),
}

/// `3 tools`, `1 tool`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
