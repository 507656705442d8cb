//! The few lines about a report that go into the text of an issue.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::Selection;
use crate::config::MEMO_ID;
use crate::protocol::meta;
use crate::redact::{placeholders, printable};
use crate::report::show::describe::{self, count, shorten};
use crate::report::timeline::Timeline;
use crate::report::timeline::item::{Item, Party};
use crate::transcript::{Header, Record};
use crate::wire::Json;

const MOST_PROBLEMS: usize = 8;
const MOST_ENTRIES: usize = 3;
const LINE_CHARACTERS: usize = 200;

#[derive(Default)]
pub struct Summary {
    /// Each after its label.
    pub facts: Vec<(&'static str, String)>,
    /// What was masked or left out, and what was not.
    pub privacy: String,
    /// Distinct ones, in order, each with how often it came.
    problems: Vec<Problem>,
    more_problems: u64,
    entries: BTreeMap<String, String>,
}

struct Problem {
    what: String,
    lines: Vec<String>,
    times: u64,
}

impl Summary {
    pub(super) fn of(
        header: &Header,
        records: &str,
        selection: &Selection,
        has_memo: bool,
    ) -> Self {
        let (mut summary, mut timeline) = (Self::default(), Timeline::new(true));
        let mut peers = BTreeMap::<Option<String>, (String, String)>::new();
        let (mut calls, mut failed, mut cut) = (0, 0, 0);
        let mut troubled = BTreeSet::new();
        let mut note = |item: Item| {
            if let Item::Call(call) = item
                && call.from == Party::Host
                && call.method == "tools/call"
            {
                calls += 1;
                failed += u64::from(call.failed());
            }
            if item.is_problem() {
                troubled.extend(item.server().map(str::to_owned));
                summary.add_problem(&item);
            }
        };
        let mut entries = BTreeMap::new();
        for record in records.lines().filter_map(Record::parse) {
            cut += u64::from(record.cut);
            timeline.push(&record, &mut note);
            let server = record.server.as_deref().map(str::to_owned);
            entries.extend(
                server
                    .clone()
                    .zip(record.json().get("entry").map(|entry| entry.to_string())),
            );
            let (software, protocol) = peers.entry(server).or_default();
            if let Some(found) = software_of(&record) {
                *software = found;
            } else if record.kind == "ready" {
                *protocol = format!("protocol {}", record.text("protocol"));
            }
        }
        timeline.finish(false, &mut note);
        entries.retain(|id, _| selection.server.is_some() || troubled.contains(id));
        summary.entries = entries.into_iter().take(MOST_ENTRIES).collect();
        summary.facts.push((
            "Trunkline",
            format!("{} on {} ({})", header.trunkline, header.os, header.arch),
        ));
        summary
            .facts
            .push(("Run", format!("{} ({})", header.run, header.command)));
        for (server, (software, protocol)) in peers {
            let label = if server.is_some() { "Server" } else { "Host" };
            let words: Vec<_> = server
                .into_iter()
                .chain([software, protocol])
                .filter(|words| !words.is_empty())
                .collect();
            summary
                .facts
                .extend((!words.is_empty()).then(|| (label, words.join(", "))));
        }
        summary
            .facts
            .push(("Tool calls", format!("{calls}, of which {failed} failed")));
        let shows_memo = has_memo
            && selection
                .server
                .as_ref()
                .is_none_or(|server| server == MEMO_ID);
        summary.privacy = privacy(records, cut, shows_memo.then_some(selection.with_memo));
        summary
    }

    fn add_problem(&mut self, item: &Item) {
        let heading = format!(
            "{}: {}",
            item.server().unwrap_or("host"),
            describe::title(item)
        );
        // A call's gist holds its duration, and noise differs from line to line.
        let what = match item {
            Item::Event(record) if record.kind != "noise" => {
                format!("{heading} {}", describe::gist(item))
            }
            _ => heading.clone(),
        };
        if let Some(known) = self.problems.iter_mut().find(|known| known.what == what) {
            known.times += 1;
        } else if self.problems.len() < MOST_PROBLEMS {
            let details = describe::details(item)
                .into_iter()
                .map(|(mark, text)| format!("  {mark} {text}"));
            let lines = [format!("{heading}: {}", describe::gist(item))]
                .into_iter()
                .chain(details);
            self.problems.push(Problem {
                what,
                lines: lines.map(|line| shorten(&line, LINE_CHARACTERS)).collect(),
                times: 1,
            });
        } else {
            self.more_problems += 1;
        }
    }

    /// Everything that was recorded stands in a code block, where it cannot become markup.
    pub fn markdown(&self) -> String {
        let facts = self
            .facts
            .iter()
            .map(|(label, fact)| format!("{label:<10}  {}", shorten(fact, LINE_CHARACTERS)));
        let mut markdown = format!("### MCP report\n\n{}", fenced("text", facts));
        let mut problems = Vec::new();
        for Problem { lines, times, .. } in &self.problems {
            problems.extend_from_slice(lines);
            problems.extend((*times > 1).then(|| format!("  (and {} more like it)", times - 1)));
        }
        problems
            .extend((self.more_problems > 0).then(|| format!("and {} more", self.more_problems)));
        if !problems.is_empty() {
            let _ = write!(markdown, "What went wrong:\n\n{}", fenced("text", problems));
        }
        if !self.entries.is_empty() {
            let entries = self
                .entries
                .iter()
                .map(|(id, entry)| format!("{}: {entry}", crate::wire::quote(id)));
            let _ = write!(markdown, "Config:\n\n{}", fenced("json", entries));
        }
        markdown + &self.privacy
    }
}

/// The name and version that a peer gives itself.
fn software_of(record: &Record) -> Option<String> {
    let message = record.message.filter(|_| record.kind == "in")?;
    let (legacy, modern) = match record.server {
        Some(_) => ("serverInfo", meta::SERVER_INFO),
        None => ("clientInfo", meta::CLIENT_INFO),
    };
    let info: Json = message
        .result
        .or(message.params)?
        .get(legacy)
        .or(message.meta.and_then(|meta| meta.get(modern)))?;
    Some(
        format!(
            "{} {}",
            info.text("name")?,
            info.text("version").unwrap_or_default()
        )
        .trim()
        .to_owned(),
    )
}

fn privacy(records: &str, cut: u64, memo_included: Option<bool>) -> String {
    let (mut places, mut distinct) = (0, BTreeSet::new());
    for placeholder in placeholders(records) {
        places += 1;
        distinct.insert(placeholder);
    }
    let mut text = match places {
        0 => "No secret was found to mask.".to_owned(),
        _ => format!(
            "Masked: {} in {}.",
            count(distinct.len() as u64, "secret"),
            count(places, "place")
        ),
    };
    text += " The home folder is shown as ~.";
    text += match memo_included {
        Some(true) => " geek-memo's content is included.",
        Some(false) => " geek-memo's content is left out.",
        None => "",
    };
    if cut > 0 {
        let _ = write!(
            text,
            " Cut or left out: the body of {}.",
            count(cut, "record")
        );
    }
    text + " Arguments, results and servers' output may still be private: read the file before sharing it."
}

fn fenced(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    let text = lines.into_iter().collect::<Vec<_>>().join("\n");
    let longest_run = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", printable(&text))
}
