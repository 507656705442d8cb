//! A report's Markdown summary, for the text of an issue.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io;

use indexmap::IndexMap;

use super::selection::Selection;
use super::spool::Spool;
use crate::diagnose::names_an_error;
use crate::protocol::meta;
use crate::redact::{placeholders, printable};
use crate::report::show::describe::{self, count, shorten};
use crate::report::timeline::item::{Item, Outcome, Party};
use crate::transcript::{Header, Record};
use crate::wire::quote;

const MAX_PROBLEMS: usize = 8;
const MAX_ENTRIES: usize = 3;
const MAX_LINE_CHARS: usize = 200;

#[derive(Default)]
pub struct Summary {
    /// Labels and values.
    pub facts: Vec<(&'static str, String)>,
    /// What was masked or left out, and what was not.
    pub privacy: String,
    /// Distinct problems, in order, each with its lines and its count.
    problems: IndexMap<String, (Vec<String>, u64)>,
    more_problems: u64,
    /// Tool calls that had no reply yet when the report was made.
    running: Vec<String>,
    entries: BTreeMap<String, String>,
}

impl Summary {
    pub(super) fn of(
        header: &Header,
        records: &mut Spool,
        selection: &Selection,
        (has_memo, has_shared): (bool, bool),
    ) -> io::Result<Self> {
        let mut summary = Self::default();
        let (mut calls, mut failed, mut running) = (0, 0, 0);
        let mut servers_with_problems = BTreeSet::new();
        let on_item = |item: Item| {
            if let Item::Call(call) = item
                && call.from == Party::Host
                && call.method == "tools/call"
            {
                calls += 1;
                failed += u64::from(call.failed());
                if call.outcome == Outcome::Waiting {
                    running += 1;
                    summary.add_running(&item, &call.time);
                }
            }
            if item.is_problem() {
                servers_with_problems.extend(item.server().map(str::to_owned));
                summary.add_problem(&item);
            }
        };
        let mut peers = BTreeMap::<Option<String>, [String; 2]>::new();
        let (mut entries, mut cut, mut masks) =
            (BTreeMap::new(), 0, BTreeMap::<String, u64>::new());
        let on_record = |record: &Record| {
            cut += u64::from(record.cut);
            for placeholder in placeholders(record.line()) {
                *masks.entry(placeholder.to_owned()).or_default() += 1;
            }
            let server = record.server.as_deref().map(str::to_owned);
            let entry = (record.kind == "config").then(|| record.json().get("entry"));
            entries.extend(
                server
                    .clone()
                    .zip(entry.flatten().map(|entry| entry.to_string())),
            );
            let [software, protocol] = peers.entry(server).or_default();
            if let Some(found) = software_of(record) {
                *software = found;
            } else if record.kind == "ready" {
                *protocol = format!("protocol {}", record.text("protocol"));
            }
        };
        records.read(on_record, on_item)?;
        entries.retain(|id, _| selection.server.is_some() || servers_with_problems.contains(id));
        summary.entries = entries.into_iter().take(MAX_ENTRIES).collect();
        let facts = &mut summary.facts;
        let build = format!("{} on {} ({})", header.trunkline, header.os, header.arch);
        facts.push(("Trunkline", build));
        facts.push(("Run", format!("{} ({})", header.run, header.command)));
        for (server, about) in peers {
            let label = if server.is_some() { "Server" } else { "Host" };
            let mut words: Vec<_> = server.into_iter().chain(about).collect();
            words.retain(|word| !word.is_empty());
            facts.extend((!words.is_empty()).then(|| (label, words.join(", "))));
        }
        let mut outcomes = format!("{calls}, of which {failed} failed");
        outcomes.extend((running > 0).then(|| format!("; {running} still running")));
        facts.push(("Tool calls", outcomes));
        let memo = has_memo.then_some(selection.with_memo);
        summary.privacy = privacy(
            &masks,
            cut,
            memo,
            has_shared.then_some(selection.with_shared),
        );
        Ok(summary)
    }

    /// It has not failed, but it may be the hang that the report is about.
    fn add_running(&mut self, call: &Item, since: &str) {
        if self.running.len() < MAX_PROBLEMS {
            let line = format!("{}, since {since}", heading(call));
            self.running.push(shorten(&line, MAX_LINE_CHARS));
        }
    }

    fn add_problem(&mut self, item: &Item) {
        let heading = heading(item);
        // Durations and lines of noise differ each time, so they are left out of the key.
        let key = match item {
            Item::Event(record) if record.kind != "noise" => {
                format!("{heading} {}", describe::synopsis(item))
            }
            // One tool can fail for several reasons. Digits are left out, as a log line has the time.
            Item::Call(call) if !call.stderr.is_empty() => {
                let errors = call.stderr.iter().filter(|line| names_an_error(line));
                let errors = String::from_iter(errors.map(String::as_str));
                format!("{heading} {}", errors.replace(char::is_numeric, ""))
            }
            _ => heading.clone(),
        };
        if let Some((_, times)) = self.problems.get_mut(&key) {
            *times += 1;
        } else if self.problems.len() < MAX_PROBLEMS {
            let mut lines = vec![format!("{heading}: {}", describe::synopsis(item))];
            let details = describe::details(item).into_iter();
            lines.extend(details.map(|(marker, text)| format!("  {marker} {text}")));
            let lines = lines.iter().map(|line| shorten(line, MAX_LINE_CHARS));
            self.problems.insert(key, (lines.collect(), 1));
        } else {
            self.more_problems += 1;
        }
    }

    /// All recorded text goes in code blocks, where it cannot become markup.
    pub fn markdown(&self) -> String {
        let facts = (self.facts.iter())
            .map(|(label, fact)| format!("{label:<10}  {}", shorten(fact, MAX_LINE_CHARS)));
        let mut markdown = format!("### MCP report\n\n{}", fenced("text", facts));
        let mut problems = Vec::new();
        for (lines, times) in self.problems.values() {
            problems.extend_from_slice(lines);
            problems.extend((*times > 1).then(|| format!("  (and {} more like it)", times - 1)));
        }
        problems
            .extend((self.more_problems > 0).then(|| format!("and {} more", self.more_problems)));
        if !problems.is_empty() {
            let _ = write!(markdown, "What went wrong:\n\n{}", fenced("text", problems));
        }
        if !self.running.is_empty() {
            let running = fenced("text", self.running.clone());
            let _ = write!(markdown, "Still running:\n\n{running}");
        }
        if !self.entries.is_empty() {
            let entries =
                (self.entries.iter()).map(|(id, entry)| format!("{}: {entry}", quote(id)));
            let _ = write!(markdown, "Config:\n\n{}", fenced("json", entries));
        }
        markdown + &self.privacy
    }
}

fn heading(item: &Item) -> String {
    let server = item.server().unwrap_or("host");
    format!("{server}: {}", describe::title(item))
}

/// The name and version that a peer gives itself.
fn software_of(record: &Record) -> Option<String> {
    let message = record.message.filter(|_| record.kind == "in")?;
    let (legacy, modern) = match record.server {
        Some(_) => ("serverInfo", meta::SERVER_INFO),
        None => ("clientInfo", meta::CLIENT_INFO),
    };
    let in_meta = message.meta.and_then(|meta| meta.get(modern));
    let info = message.result.or(message.params)?.get(legacy).or(in_meta)?;
    let (name, version) = (info.text("name")?, info.text("version").unwrap_or_default());
    Some(format!("{name} {version}").trim().to_owned())
}

/// `masks` has the count of each placeholder.
fn privacy(
    masks: &BTreeMap<String, u64>,
    cut: u64,
    memo_included: Option<bool>,
    shared_included: Option<bool>,
) -> String {
    let (places, secrets) = (masks.values().sum(), count(masks.len() as u64, "secret"));
    let mut text = match places {
        0 => "No secret was found to mask.".to_owned(),
        _ => format!("Masked: {secrets} in {}.", count(places, "place")),
    };
    text += " The home folder is shown as ~.";
    text += match memo_included {
        Some(true) => " geek-memo's content is included.",
        Some(false) => " geek-memo's content is left out.",
        None => "",
    };
    text += match shared_included {
        Some(true) => " Lines marked [shared] may be about other windows.",
        Some(false) => " Lines marked [shared] are left out; --include-shared keeps them.",
        None => "",
    };
    if cut > 0 {
        text += &format!(" Cut or left out: the body of {}.", count(cut, "record"));
    }
    text + " Arguments, results and servers' output may still be private: read the file before sharing it."
}

fn fenced(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    let text = lines.into_iter().collect::<Vec<_>>().join("\n");
    let runs = text.split(|character| character != '`').map(str::len);
    let fence = "`".repeat(runs.fold(2, usize::max) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", printable(&text))
}
