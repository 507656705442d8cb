//! Pages and searches a saved result.

use std::io::ErrorKind;

use regex::RegexBuilder;
use serde_json::{Value, json};

use super::RESULT_TOOL;
use super::result_text::{self, fitting, text_block};
use super::saved_results::{self, ResultId};
use crate::files::Dirs;
use crate::gateway::session::Answer;
use crate::wire::{Json, quote};

/// More than a reply has beside its page: the envelope, two blocks and the closing note.
const FRAME_BYTES: usize = 384;
/// Room for any one character, so that paging always gets further.
const MIN_PAGE_BYTES: usize = 6;
const MAX_QUERY_BYTES: usize = 1000;
/// How much of a match's line is shown, before its start and from there on.
const BYTES_BEFORE: usize = 80;
const BYTES_AFTER: usize = 240;

/// The arguments of one call of the tool.
pub struct PageRequest {
    id: ResultId,
    offset: usize,
    limit: usize,
    query: Option<String>,
}

impl PageRequest {
    pub fn definition() -> Value {
        json!({
            "name": RESULT_TOOL,
            "description": "Reads more of a tool's result that was cut for its size, or searches it. The cut result gives the id.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "id": {"type": "string"},
                    "query": {"type": "string", "description": "Plain text to find, in any case. Gives each match with its offset, in place of a page."},
                    "offset": {"type": "integer", "minimum": 0, "description": "The byte to start at."},
                    "limit": {"type": "integer", "minimum": 1, "description": "The most bytes to return. By default, as many as the cut result had."},
                },
                "required": ["id"],
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        })
    }

    pub fn parse(arguments: Json<'_>) -> Result<Self, Answer> {
        let id = arguments.text("id");
        let id = id.and_then(|id| ResultId::parse(id.trim()));
        let why = "Give the `id` that the cut result names.";
        // Models often write a number as a string.
        let number = |key: &str| {
            let read = |value: Json<'_>| {
                let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
                let why = || Answer::Failure(format!("`{key}` must be a whole number, 0 or more."));
                number.and_then(|it| it.try_into().ok()).ok_or_else(why)
            };
            let given = arguments.get(key).filter(|value| !value.is_null());
            given.map(read).transpose()
        };
        let query = arguments.get("query").filter(|query| !query.is_null());
        let query = query.map(|query| query.as_str().unwrap_or(query.raw().into()));
        if query.as_ref().is_some_and(|it| it.len() > MAX_QUERY_BYTES) {
            let why = format!("`query` may have at most {MAX_QUERY_BYTES} bytes.");
            return Err(Answer::Failure(why));
        }
        Ok(Self {
            id: id.ok_or_else(|| Answer::failure(why))?,
            offset: number("offset")?.unwrap_or_default(),
            limit: number("limit")?.filter(|it| *it > 0).unwrap_or(usize::MAX),
            query: query.filter(|query| !query.is_empty()).map(String::from),
        })
    }

    /// Reads the file, so it blocks.
    pub(super) fn answer(&self, dirs: &Dirs, host_limit: usize) -> Answer {
        let room = self.id.cap.min(host_limit).saturating_sub(FRAME_BYTES);
        let room = room.min(self.limit).max(MIN_PAGE_BYTES);
        let found = self.text(dirs).and_then(|text| {
            let start = text.floor_char_boundary(self.offset);
            match &self.query {
                _ if self.offset > text.len() => Err(format!(
                    "`offset` is past the end: the result has {} bytes.",
                    text.len()
                )),
                Some(query) => search(&text, query, start, room),
                None => Ok(page(&text, start, room)),
            }
        });
        found.map_or_else(Answer::Failure, |texts| {
            let blocks = texts.iter().filter(|text| !text.is_empty());
            let blocks = Vec::from_iter(blocks.map(|text| text_block(text)));
            Answer::Result(format!(r#"{{"content":[{}]}}"#, blocks.join(",")))
        })
    }

    fn text(&self, dirs: &Dirs) -> Result<String, String> {
        let (id, again) = (self.id, "Call the tool again, if that is safe.");
        let saved = saved_results::load(dirs, id).map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!("No result {id} is saved: it may have expired. {again}"),
            _ => format!("The result {id} cannot be read: {error}. {again}"),
        })?;
        let text = Json::parse(&saved).map(result_text::whole);
        text.ok_or_else(|| format!("The file of the result {id} is damaged. {again}"))
    }
}

/// This and `search` give what was found, and a note that says how to go on.
fn page(text: &str, start: usize, room: usize) -> [String; 2] {
    let page = fitting(&text[start..], room);
    let (end, total) = (start + page.len(), text.len());
    let next = match end < total {
        true => format!("For more, use offset {end}."),
        false => "That is the end.".to_owned(),
    };
    let note = format!("[Bytes {start} to {end} of {total}. {next}]");
    [page.to_owned(), note]
}

fn search(text: &str, query: &str, start: usize, room: usize) -> Result<[String; 2], String> {
    let mut pattern = RegexBuilder::new(&regex::escape(query));
    let pattern = pattern.case_insensitive(true).build();
    let pattern = pattern.map_err(|_| "Give a shorter `query`.")?;
    let (mut lines, mut used, mut count, mut next) = (String::new(), 0, 0, None);
    let (mut line, mut counted_to, mut shown_to) = (1, 0, 0);
    for found in pattern.find_iter(&text[start..]) {
        let (at, end) = (start + found.start(), start + found.end());
        count += 1;
        if next.is_some() || end <= shown_to {
            continue;
        }
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted_to..at]).count();
        counted_to = at;
        let before = &text[text.floor_char_boundary(at.saturating_sub(BYTES_BEFORE))..at];
        let after = &text[at..text.floor_char_boundary(at + BYTES_AFTER)];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();
        let entry = format!("offset {at}, line {line}: {before}{after}\n");
        let bytes = quote(&entry).len();
        if used + bytes <= room {
            lines += &entry;
            shown_to = at + after.len();
        } else if lines.is_empty() {
            lines += fitting(&format!("offset {at}, line {line}: {after}"), room);
        } else {
            next = Some(at);
        }
        used += bytes;
    }
    let note = match next {
        _ if count == 0 => {
            format!("[No match from offset {start}. The query is plain text, not a pattern.]")
        }
        Some(next) => format!(
            "[Matches from offset {start}: {count}. For the rest, search from offset {next}.]"
        ),
        None => format!(
            "[Matches from offset {start}: {count}. To read on from one, give its offset and no query.]"
        ),
    };
    Ok([lines, note])
}
