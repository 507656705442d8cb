//! What an entry's keys make of each of its server's tools: hidden, confirmed, always listed, or renamed.

use foldhash::{HashMap, HashSet};

use super::findings::{Fault, Findings, nearest, quoted};
use super::tool_names::ToolNames;
use super::{Kind, Listing, glob, names};
use crate::config::Exposure;

/// All but `names` are by the server's own names.
#[derive(Default)]
pub struct ToolFilter {
    names: ToolNames,
    enabled: Option<HashSet<String>>,
    disabled: HashSet<String>,
    /// Those that `readOnly` hides.
    writing: HashSet<String>,
    confirmed: HashSet<String>,
    always_listed: HashSet<String>,
    renamed: HashMap<String, String>,
}

impl ToolFilter {
    pub fn new(
        listing: &Listing,
        exposure: &Exposure,
        (prefix, limit): (&str, usize),
        findings: &mut Findings,
    ) -> Self {
        if !exposure.names_tools() {
            return Self::default();
        }
        let mut names = ToolNames::new(own_names(listing), prefix, limit);
        let mut report = |names: &ToolNames, fault, key: &str, written: &str| {
            // Between its handshake and its first list a server has no tools, so nothing can match.
            if names.own().next().is_some() {
                let unprefixed = written.strip_prefix(&format!("{prefix}_"));
                let guess = nearest(written, names.own());
                let guess = guess.or_else(|| nearest(unprefixed?, names.own()));
                let guess = guess.map(|tool| format!(" (did you mean {}?)", quoted(tool)));
                let guess = guess.unwrap_or_default();
                findings.add(fault, format!("{key}: {}{guess}", quoted(written)));
            }
        };
        let mut renamed = HashMap::default();
        for (written, new) in &exposure.rename {
            match names.named(written) {
                Some(own) if own != written && exposure.rename.contains_key(own) => {}
                Some(own) => drop(renamed.insert(own.to_owned(), new.clone())),
                None => report(&names, Fault::UnmatchedRename, "rename", written),
            }
        }
        for (own, new) in &renamed {
            names.add_listed_name(own, names::renamed(new, limit));
        }
        let mut select = |key: &str, patterns: &[String]| {
            let mut selected = HashSet::default();
            for pattern in patterns {
                let tools = names.matching(pattern);
                let is_default = exposure.default_patterns.contains(pattern);
                if tools.is_empty() && (!is_default || is_slip(pattern, &names)) {
                    report(&names, Fault::UnmatchedFilter, key, pattern);
                }
                selected.extend(tools.into_iter().map(String::from));
            }
            selected
        };
        let tools = listing.definitions(Kind::Tools).iter().flatten();
        let writing = tools.filter(|tool| exposure.read_only && !tool.is_read_only);
        Self {
            enabled: (exposure.enabled_tools.as_ref()).map(|globs| select("enabledTools", globs)),
            disabled: select("disabledTools", &exposure.disabled_tools),
            writing: writing.map(|tool| tool.original.clone()).collect(),
            confirmed: select("confirm", &exposure.confirm.globs),
            always_listed: select("alwaysListedTools", &exposure.always_listed_tools),
            renamed,
            names,
        }
    }

    /// Empty for an entry with no key that takes tools.
    pub fn names(&self) -> &ToolNames {
        &self.names
    }

    /// The key that hides a tool, if one does.
    pub fn hidden_by(&self, own: &str) -> Option<&'static str> {
        match &self.enabled {
            _ if self.disabled.contains(own) => Some("disabledTools"),
            Some(enabled) if !enabled.contains(own) => Some("enabledTools"),
            _ => self.writing.contains(own).then_some("readOnly"),
        }
    }

    /// Whether a glob of `confirm` matches it.
    pub fn is_confirmed(&self, own: &str) -> bool {
        self.confirmed.contains(own)
    }

    pub fn is_always_listed(&self, own: &str) -> bool {
        self.always_listed.contains(own)
    }

    pub fn renamed(&self, own: &str) -> Option<&String> {
        self.renamed.get(own)
    }
}

/// A default need not match on every server, but one that all but matches was meant to.
fn is_slip(pattern: &str, names: &ToolNames) -> bool {
    let pattern = pattern.trim().to_lowercase();
    // Several patterns may have been written as one.
    let parts = Vec::from_iter(pattern.split([',', '，', '、', ';', '|', ' ']));
    names.own().map(str::to_lowercase).any(|own| {
        glob::matches(&pattern, &own)
            || parts.iter().any(|part| glob::matches(part, &own))
            || own.len().abs_diff(pattern.len()) <= 1 && strsim::osa_distance(&pattern, &own) <= 1
    })
}

/// Each once, in the server's order.
fn own_names(listing: &Listing) -> Vec<String> {
    let names: indexmap::IndexSet<&str> = listing.tool_names().collect();
    names.into_iter().map(String::from).collect()
}
