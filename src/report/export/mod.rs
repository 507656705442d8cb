//! Makes a report from a run: a smaller transcript, masked for publication.

pub mod page;
mod scrub;
mod selection;
mod summary;
mod window;

use std::path::Path;

use serde_json::json;

use super::runs::{TranscriptFile, unknown_server};
use crate::diagnose::Diagnosis;
use crate::redact::Redactor;
use crate::transcript::{Header, Record, VERSION};
use scrub::Scrubber;
use selection::RunIndex;
pub use selection::Selection;
pub use summary::Summary;
use window::TimeWindow;

pub struct Report {
    header: Header,
    /// The records, a line each.
    pub records: String,
    pub summary: Summary,
}

impl Report {
    /// `redactor` has the current config's secrets and patterns, which the run may have lacked.
    pub fn of(run: &Path, selection: &Selection, redactor: &Redactor) -> Result<Self, Diagnosis> {
        let index = RunIndex::of(&mut TranscriptFile::open(run)?, selection)?;
        if let Some(id) = &selection.server
            && !index.servers.contains(id)
        {
            return Err(unknown_server(id, index.servers.iter().map(|id| &**id)));
        }
        let start = (selection.last).and_then(|last| index.end?.checked_sub(last));
        let (mut file, mut window) = (TranscriptFile::open(run)?, TimeWindow::starting(start));
        let (scrubber, mut records) = (Scrubber::new(redactor), String::new());
        let mut keep = |record: &Record| {
            records += &scrubber.record(record, index.is_private(record));
            records.push('\n');
        };
        // A live run may have grown since it was indexed, and only indexed records can be judged.
        let mut left = index.records;
        file.read(|record| {
            if left > 0 && index.is_relevant(record) {
                window.push(record, &mut keep);
            }
            left = left.saturating_sub(1);
        })?;
        window.release(&mut keep);
        let mut header = file.reader.header;
        header.workspace = header.workspace.map(|workspace| scrubber.text(&workspace));
        (header.kind, header.version, header.part) = ("run".into(), VERSION, 1);
        let summary = Summary::of(&header, &records, selection, index.covers_memo());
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
