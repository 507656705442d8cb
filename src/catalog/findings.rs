//! What is worth a warning in a server's lists. Faults of one kind make one diagnosis.

use std::collections::BTreeMap;

use super::Kind;
use super::repair::ApiRule;
use crate::protocol::Diagnosis;

const MAX_EVIDENCE_LINES: usize = 12;
/// A generator's mistake is in every tool that it wrote, and one fix covers them all.
const MAX_SCHEMA_EVIDENCE_LINES: usize = 5;
const MAX_QUOTED_CHARS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Pinned,
    Withheld,
    Repaired,
    Repeated,
    Schema(ApiRule),
    PrefixClash,
    NameClash,
    Shortened,
    UriClash,
    UnmatchedFilter,
    UnmatchedRename,
    PrefixedApp,
}

#[derive(Clone, Debug, Default)]
pub struct Findings(BTreeMap<Fault, (Vec<String>, usize)>);

impl Findings {
    pub fn add(&mut self, fault: Fault, evidence: String) {
        let (lines, count) = self.0.entry(fault).or_default();
        *count += 1;
        let limit = match fault {
            Fault::Schema(_) => MAX_SCHEMA_EVIDENCE_LINES,
            _ => MAX_EVIDENCE_LINES,
        };
        if lines.len() < limit {
            lines.push(evidence);
        }
    }

    /// Evidence that starts with the item, such as `tool "a.b"`, and goes on with `rest`.
    pub fn add_about(&mut self, fault: Fault, kind: Kind, item: &str, rest: &str) {
        self.add(fault, format!("{} {}{rest}", kind.noun(), quoted(item)));
    }

    pub fn retain(&mut self, stays: impl Fn(Fault) -> bool) {
        self.0.retain(|fault, _| stays(*fault));
    }

    pub fn into_diagnoses(self, id: &str) -> Vec<Diagnosis> {
        let diagnose = |(fault, (lines, count)): (Fault, (Vec<String>, usize))| {
            let more = (count > lines.len()).then(|| format!("and {} more", count - lines.len()));
            fault.diagnosis(id).with_evidence(lines).with_evidence(more)
        };
        self.0.into_iter().map(diagnose).collect()
    }
}

impl Fault {
    pub fn diagnosis(self, id: &str) -> Diagnosis {
        const REPORT: &str = "update the server, or report this to its author";
        const RENAME: &str = "they work as they are; to choose the names, set `prefix` or `rename`";
        const TOOL_NAMES: &str =
            "write the server's own name for a tool, or the one that `trunkline list` shows";
        let (code, cause, hint) = match self {
            Self::Pinned => {
                let id = shell_words::quote(id);
                let hint = format!(
                    "the user can run `trunkline approve {id}` to see the difference and accept it"
                );
                let cause = "pinned tools are withheld until they are approved";
                return Diagnosis::new("pin-changed", cause, hint);
            }
            Self::Schema(rule) => return rule.diagnosis(),
            Self::Withheld => (
                "definition-withheld",
                "definitions that hosts reject are left out",
                REPORT,
            ),
            Self::Repaired => (
                "definition-repaired",
                "definitions that hosts reject were repaired",
                REPORT,
            ),
            Self::Repeated => (
                "definition-repeated",
                "different definitions share a name or URI, and the first is used",
                REPORT,
            ),
            Self::PrefixClash => (
                "prefix-clash",
                "its prefix is taken",
                "set another `prefix` in its entry",
            ),
            Self::NameClash => ("name-clash", "names that clash were given a hash", RENAME),
            Self::Shortened => (
                "name-shortened",
                "names were shortened or replaced to fit every host",
                RENAME,
            ),
            Self::UriClash => (
                "uri-clash",
                "URIs that another server also has were qualified",
                "nothing to do: both can be read; the server that comes first in the config keeps the plain URI",
            ),
            Self::UnmatchedFilter => (
                "filter-unmatched",
                "a tool filter matches no tool",
                TOOL_NAMES,
            ),
            Self::UnmatchedRename => (
                "rename-unmatched",
                "`rename` names a tool that the server does not have",
                TOOL_NAMES,
            ),
            Self::PrefixedApp => (
                "app-prefixed",
                "it has an MCP App, which calls its tools by their bare names and will not find them under a prefix",
                "set \"prefix\": \"\" in its entry",
            ),
        };
        Diagnosis::new(code, cause, hint)
    }
}

/// A server's text, in quotes and short enough for a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The candidate that a name is most likely a typo of.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let short = |text: &str| text.len() <= MAX_QUOTED_CHARS * 2;
    let lacks_prefix =
        |long: &str, part: &str| long.strip_suffix(part).unwrap_or("").ends_with('_');
    let similarity =
        |candidate: &str| match lacks_prefix(candidate, name) || lacks_prefix(name, candidate) {
            true => 0.99,
            false if candidate.len().abs_diff(name.len()) * 3 > name.len() => 0.0,
            false => strsim::normalized_damerau_levenshtein(name, candidate),
        };
    let scored = candidates
        .filter(|candidate| short(name) && short(candidate))
        .map(|candidate| (similarity(candidate), candidate));
    let shortest_first = |a: &str, b: &str| (a.len(), a).cmp(&(b.len(), b));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(shortest_first(b.1, a.1)))?;
    (best.0 >= 0.7).then_some(best.1)
}
