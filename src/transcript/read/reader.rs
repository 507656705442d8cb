//! Streams a transcript's records, across its files and while it grows.

use std::fs::File;
use std::io::ErrorKind::{InvalidData, NotFound};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::record::Record;
use crate::files::Dirs;
use crate::transcript::format::{Header, VERSION};
use crate::transcript::store::{StoredPart, is_live, parse_name, stored_runs};
use crate::wire::{Json, MAX_MESSAGE_BYTES, text_of};

/// Ample for the largest message after masking. A longer line counts as damaged.
const MAX_LINE_BYTES: u64 = 3 * MAX_MESSAGE_BYTES as u64;
const BUFFER_BYTES: usize = 64 * 1024;

type Input = BufReader<Box<dyn Read>>;

pub struct Reader {
    pub header: Header,
    /// How many lines so far were not records, apart from a last line that is still being written.
    pub damaged: u64,
    path: PathBuf,
    input: Input,
    /// A line that has been read, in whole or in part, but not yet visited.
    line: Vec<u8>,
    last_time: String,
}

impl Reader {
    /// Opens a transcript or an export. A run's later files follow if they lie beside this one.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut reader = Self::new(File::open(path)?)?;
        reader.path = path.to_owned();
        Ok(reader)
    }

    /// Reads one file's worth of records from anywhere.
    pub fn new(input: impl Read + 'static) -> io::Result<Self> {
        let mut input = buffered(input);
        let mut line = Vec::new();
        while read_line(&mut input, &mut line)? > 0 && is_ignorable(&String::from_utf8_lossy(&line))
        {
            line.clear();
        }
        let header = header_of(&String::from_utf8_lossy(&line))?;
        Ok(Self {
            last_time: header.time.clone(),
            header,
            damaged: 0,
            path: PathBuf::new(),
            input,
            line,
        })
    }

    /// Whether a gateway is still writing these files.
    pub fn is_live(&self, dirs: &Dirs) -> bool {
        self.name().is_some_and(|(run, _)| is_live(dirs, run))
    }

    /// Visits the records up to the present end, headers aside. A later call goes on from there.
    pub fn read(&mut self, mut visit: impl FnMut(&Record) -> ControlFlow<()>) -> io::Result<()> {
        while self.read_file(&mut visit)?.is_continue() {
            let Some(next) = self.next_part()? else { break };
            // This file may have grown before the writer moved on.
            if self.read_file(&mut visit)?.is_break() {
                break;
            }
            let file = match File::open(&next.path) {
                Err(error) if error.kind() == NotFound && !next.path.is_symlink() => continue,
                file => file?,
            };
            let follows = self.name().is_some_and(|(_, part)| part + 1 == next.number);
            self.damaged += u64::from(!self.line.is_empty());
            self.line.clear();
            (self.path, self.input) = (next.path, buffered(file));
            if !follows {
                let reason = "files of this run were removed";
                let gap =
                    serde_json::json!({"time": self.last_time, "type": "gap", "reason": reason});
                self.line = format!("{gap}\n").into();
            }
        }
        Ok(())
    }

    fn read_file(
        &mut self,
        visit: &mut impl FnMut(&Record) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        loop {
            if !self.line.ends_with(b"\n") {
                read_line(&mut self.input, &mut self.line)?;
            }
            let is_whole = self.line.ends_with(b"\n") || self.line.len() as u64 >= MAX_LINE_BYTES;
            let text = text_of(&self.line);
            let mut flow = ControlFlow::Continue(());
            match Record::parse(without_bom(&text)) {
                Some(record) if record.kind == "run" => {}
                Some(record) => {
                    record.time[..].clone_into(&mut self.last_time);
                    flow = visit(&record);
                }
                None if !is_whole => return Ok(flow),
                None => self.damaged += u64::from(!is_ignorable(&text)),
            }
            self.line.clear();
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }

    fn name(&self) -> Option<(&str, u32)> {
        parse_name(self.path.file_name()?.to_str()?)
    }

    fn next_part(&self) -> io::Result<Option<StoredPart>> {
        let Some((id, number)) = self.name() else {
            return Ok(None);
        };
        let folder = self.path.parent().filter(|folder| *folder != Path::new(""));
        let runs = stored_runs(folder.unwrap_or(Path::new(".")), id)?;
        let mut parts = runs.into_iter().flat_map(|run| run.parts);
        Ok(parts.find(|part| part.number > number))
    }
}

fn buffered(input: impl Read + 'static) -> Input {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(input))
}

fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    // The standard library's search for the line's end costs a twentieth of `stats`.
    let buffered = input.fill_buf()?;
    if let Some(end) = memchr::memchr(b'\n', buffered) {
        line.extend_from_slice(&buffered[..=end]);
        input.consume(end + 1);
        return Ok(end + 1);
    }
    let room = MAX_LINE_BYTES.saturating_sub(line.len() as u64);
    input.take(room).read_until(b'\n', line)
}

/// A blank line, or the fence around records that were pasted into an issue.
fn is_ignorable(line: &str) -> bool {
    let line = without_bom(line).trim();
    line.is_empty() || line.starts_with("```")
}

fn without_bom(line: &str) -> &str {
    line.strip_prefix("\u{feff}").unwrap_or(line)
}

/// A file that was filtered with `jq` or `grep` has lost its header, and is read all the same.
fn header_of(first_line: &str) -> io::Result<Header> {
    let invalid = |cause: String| io::Error::new(InvalidData, cause);
    let Some(record) = Record::parse(without_bom(first_line)) else {
        let cause = match first_line.trim_ascii() {
            "" => "it is empty",
            line if line.contains('\0') => "it is not UTF-8 text",
            line if line.starts_with('<') => "it is a web page",
            _ => "its first line is not a whole record (each line must be one JSON object)",
        };
        return Err(invalid(cause.into()));
    };
    if record.kind != "run" {
        return Ok(Header {
            time: record.time.into_owned(),
            ..Header::default()
        });
    }
    let version = record.json().get("version").and_then(Json::as_u64);
    if let Some(newer) = version.filter(|&version| version > VERSION) {
        return Err(invalid(format!(
            "it has format {newer}, from a newer Trunkline; this one reads {VERSION}"
        )));
    }
    serde_json::from_str(record.line())
        .map_err(|error| invalid(format!("its header is damaged: {error}")))
}

#[cfg(test)]
mod tests;
