//! Makes a report from a run: a smaller transcript, masked for publication.

mod page;
mod scrub;
mod selection;
mod shared_lines;
mod spool;
mod summary;
mod window;

use std::io::{self, Read};
use std::path::Path;

use serde_json::json;

use super::runs::{TranscriptFile, unknown_server};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transcript::{Header, Record, VERSION};
use scrub::Scrubber;
use selection::RunIndex;
pub use selection::Selection;
use shared_lines::{is_shared, without_quotations};
use spool::Spool;
pub use summary::Summary;
use window::TimeWindow;

pub struct Report {
    header: Header,
    records: Spool,
    pub summary: Summary,
}

impl Report {
    /// `redactor` has the current config's secrets and patterns, which the run may have lacked.
    pub fn of(
        run: &Path,
        selection: &Selection,
        redactor: &Redactor,
        dirs: &Dirs,
    ) -> Result<Self, Diagnosis> {
        let mut file = TranscriptFile::open(run)?;
        // Asked first, so that a run which ends meanwhile is still read to its end.
        let is_live = file.reader.is_live(dirs) || file.reader.header.live;
        let index = RunIndex::of(&mut file, selection)?;
        if let Some(id) = &selection.server
            && !index.servers.contains(id)
        {
            return Err(unknown_server(id, index.servers.iter().map(|id| &**id)));
        }
        let start = (selection.last).and_then(|last| index.end?.checked_sub(last));
        let (mut file, mut window) = (TranscriptFile::open(run)?, TimeWindow::starting(start));
        let (scrubber, mut records) = (
            Scrubber::new(redactor),
            Spool::new(is_live).map_err(no_room)?,
        );
        let mut push =
            |record: &Record| records.push(&scrubber.record(record, index.is_private(record)));
        let mut keep = |record: &Record| {
            if selection.with_shared || !index.has_shared {
                push(record);
            } else if !is_shared(record) {
                Record::parse(&without_quotations(record)).inspect(|record| push(record));
            }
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
        header.live = is_live;
        let covers = (index.covers_memo(), index.has_shared);
        let summary = Summary::of(&header, &mut records, selection, covers).map_err(no_room)?;
        Ok(Self {
            header,
            records,
            summary,
        })
    }

    pub fn record_count(&self) -> u64 {
        self.records.records
    }

    /// The report as a transcript, whose header also holds the summary, and its length.
    pub fn jsonl(&mut self) -> Result<(Box<dyn Read + '_>, u64), Diagnosis> {
        let mut header = json!(self.header);
        header["export"] =
            json!({"trunkline": env!("CARGO_PKG_VERSION"), "summary": self.summary.markdown()});
        let header = format!("{header}\n");
        let bytes = header.len() as u64 + self.records.bytes;
        let records = self.records.reader().map_err(no_room)?;
        Ok((Box::new(io::Cursor::new(header).chain(records)), bytes))
    }

    /// The report as one page, and its length.
    pub fn html(&mut self) -> Result<(Box<dyn Read + '_>, u64), Diagnosis> {
        let page = page::html(&mut self.records, &self.summary).map_err(no_room)?;
        let bytes = page.len() as u64;
        Ok((Box::new(io::Cursor::new(page)), bytes))
    }
}

fn no_room(error: io::Error) -> Diagnosis {
    let cause = format!("cannot keep the report in a temporary file: {error}");
    let hint = "check the temporary folder (TMPDIR or TEMP) and its free space, or make the report smaller with --server or --last";
    Diagnosis::new("output", cause, hint)
}
