//! Makes a report from a run: a smaller transcript that is fit to be published.

pub mod page;
mod scrub;
mod selection;
mod summary;
mod window;

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::runs::{Source, unknown_server};
use crate::diagnose::Diagnosis;
use crate::redact::Redactor;
use crate::transcript::{Header, Record, VERSION};
use scrub::Scrubber;
use selection::Survey;
pub use summary::Summary;
use window::Window;

#[derive(Default)]
pub struct Selection {
    pub server: Option<String>,
    /// Counted back from the run's last record.
    pub last: Option<Duration>,
    pub with_memo: bool,
}

pub struct Report {
    header: Header,
    /// The records, a line each.
    pub records: String,
    pub summary: Summary,
}

impl Report {
    /// `redactor` knows today's config, which may name secrets and patterns that the run did not.
    pub fn of(run: &Path, selection: &Selection, redactor: &Redactor) -> Result<Self, Diagnosis> {
        let survey = Survey::of(&mut Source::open(run)?, selection)?;
        if let Some(id) = selection
            .server
            .as_ref()
            .filter(|id| !survey.servers.contains(*id))
        {
            return Err(unknown_server(
                id,
                survey.servers.iter().map(String::as_str),
            ));
        }
        let start = selection
            .last
            .and_then(|last| survey.end?.checked_sub(last));
        let (mut source, mut window) = (Source::open(run)?, Window::starting(start));
        let (scrubber, mut records) = (Scrubber::new(redactor), String::new());
        let mut keep = |record: &Record| {
            records += &scrubber.record(record, survey.is_private(record));
            records.push('\n');
        };
        // A live run may have grown since the survey, which must have seen all that is kept.
        let mut left = survey.records;
        source.read(|record| {
            if left > 0 && survey.is_relevant(record) {
                window.push(record, &mut keep);
            }
            left = left.saturating_sub(1);
        })?;
        window.release(&mut keep);
        let mut header = source.reader.header;
        header.workspace = header.workspace.map(|workspace| scrubber.text(&workspace));
        (header.kind, header.version, header.part) = ("run".into(), VERSION, 1);
        let summary = Summary::of(
            &header,
            &records,
            selection,
            survey.servers.contains(crate::config::MEMO_ID),
        );
        Ok(Self {
            header,
            records,
            summary,
        })
    }

    /// The report as a transcript, whose header also holds the summary.
    pub fn jsonl(&self) -> String {
        let mut header = json!(self.header);
        header["export"] =
            json!({"trunkline": env!("CARGO_PKG_VERSION"), "summary": self.summary.markdown()});
        format!("{header}\n{}", self.records)
    }
}
