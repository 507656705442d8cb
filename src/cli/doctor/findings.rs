//! All that `doctor` found, masked, in the shape of its JSON.

use serde::Serialize;

use crate::cli::cost::CostReport;
use crate::cli::output::{redacted, redacted_diagnosis};
use crate::config::{Config, Entry, EntryState};
use crate::diagnose::{self, Diagnosis};
use crate::probe::Report;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    version: u32,
    config_files: Vec<String>,
    /// Failures that belong to no one server.
    pub problems: Vec<Diagnosis>,
    pub warnings: Vec<Diagnosis>,
    pub servers: Vec<Checked>,
    /// None when only one server was checked.
    pub cost: Option<CostReport>,
}

impl Findings {
    pub fn of_config(config: &Config) -> Self {
        let files = config.files.iter().map(|file| file.display().to_string());
        let problems = config.problems.iter().map(|problem| problem.clone().into());
        let warnings = (!config.warnings.is_empty()).then(|| {
            let cause = "parts of the config may not mean what was intended";
            Diagnosis::new("config-warning", cause, "correct or remove them")
                .with_evidence(config.warnings.clone())
        });
        Self {
            version: FORMAT_VERSION,
            config_files: files.collect(),
            problems: problems.map(redacted_diagnosis).collect(),
            warnings: warnings.into_iter().map(redacted_diagnosis).collect(),
            servers: Vec::new(),
            cost: None,
        }
    }

    pub fn count(&self, state: State) -> usize {
        self.servers
            .iter()
            .filter(|server| server.state == state)
            .count()
    }

    pub fn has_failure(&self) -> bool {
        !self.problems.is_empty() || self.count(State::Failed) > 0
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    Warning,
    Failed,
    Disabled,
}

#[derive(Serialize)]
pub struct Checked {
    pub id: String,
    pub state: State,
    #[serde(flatten)]
    pub report: Report,
}

impl Checked {
    /// `move_command` is what moves its keys into the store, if anything does.
    pub fn new(entry: &Entry, mut report: Report, move_command: Option<&str>) -> Self {
        let secrets = diagnose::plain_text_secrets(&entry.written, move_command);
        let warnings = report.warnings.into_iter().chain(secrets);
        report.warnings = warnings.map(redacted_diagnosis).collect();
        report.failure = report.failure.map(redacted_diagnosis);
        for step in &mut report.steps {
            step.detail = redacted(&step.detail);
        }
        let state = match (&entry.state, &report.failure) {
            (EntryState::Disabled, _) => State::Disabled,
            (_, Some(_)) => State::Failed,
            _ if report.warnings.is_empty() => State::Ok,
            _ => State::Warning,
        };
        let id = entry.id.clone();
        Self { id, state, report }
    }
}
