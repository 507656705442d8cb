//! A report's records, kept in a temporary file because a run may not fit in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use crate::report::timeline::item::Item;
use crate::report::timeline::{Detail, Timeline};
use crate::transcript::Record;

pub struct Spool {
    file: BufWriter<File>,
    /// The first write that failed.
    error: Option<io::Error>,
    /// Whether the run went on after these records.
    is_live: bool,
    pub records: u64,
    pub bytes: u64,
}

impl Spool {
    pub fn new(is_live: bool) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile()?),
            error: None,
            is_live,
            records: 0,
            bytes: 0,
        })
    }

    /// A failure shows when the records are read.
    pub fn push(&mut self, line: &str) {
        self.error = self.error.take().or(writeln!(self.file, "{line}").err());
        self.records += 1;
        self.bytes += line.len() as u64 + 1;
    }

    /// From the first record.
    pub fn reader(&mut self) -> io::Result<impl Read> {
        self.error.take().map_or(Ok(()), Err)?;
        self.file.rewind()?;
        Ok(self.file.get_ref())
    }

    /// Each record, and the items of the timeline that they make.
    pub fn read(
        &mut self,
        mut on_record: impl FnMut(&Record),
        mut on_item: impl FnMut(Item),
    ) -> io::Result<()> {
        let mut timeline = Timeline::new(Detail::Stderr);
        for line in BufReader::new(self.reader()?).lines() {
            if let Some(record) = Record::parse(&line?) {
                on_record(&record);
                timeline.push(&record, &mut on_item);
            }
        }
        timeline.finish(self.is_live, &mut on_item);
        Ok(())
    }
}
