//! Which of a server's tools a name or a glob in the config stands for.

use foldhash::{HashMap, HashSet};

use super::{glob, names};

/// Every key that takes tools reads them through this. It tries the server's own names first, and
/// then those that `list` prints, since users copy them from there.
#[derive(Default)]
pub struct ToolNames {
    prefix: String,
    /// Each tool's own name, and the names that it can be listed under.
    tools: Vec<(String, Vec<String>)>,
}

impl ToolNames {
    pub fn new(own: Vec<String>, prefix: &str, limit: usize) -> Self {
        let cleaned = Vec::from_iter(own.iter().map(|name| names::cleaned(prefix, name)));
        let (mut wanted_by, mut exact) = (HashMap::<&str, usize>::default(), HashSet::default());
        for (name, clean) in own.iter().zip(&cleaned) {
            *wanted_by.entry(clean).or_default() += 1;
            exact.extend(names::is_exact(clean, prefix, name, limit).then_some(clean));
        }
        let listed = |(name, clean): (String, &String)| {
            let is_exact = names::is_exact(clean, prefix, &name, limit);
            let plain = (is_exact || !exact.contains(clean)).then(|| clean.clone());
            let may_be_hashed = !is_exact && (clean.len() > limit || wanted_by[&**clean] > 1);
            let hashed = may_be_hashed.then(|| names::with_hash(clean, &name, limit));
            (name, plain.into_iter().chain(hashed).collect())
        };
        Self {
            prefix: prefix.to_owned(),
            tools: own.into_iter().zip(&cleaned).map(listed).collect(),
        }
    }

    pub fn add_listed_name(&mut self, own: &str, listed: String) {
        if let Some((_, names)) = self.tools.iter_mut().find(|(name, _)| name == own) {
            names.push(listed);
        }
    }

    pub fn own(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|(own, _)| own.as_str())
    }

    /// The own names of the tools that a glob stands for. Among the listed names it is a glob only
    /// if it starts with the prefix.
    pub fn matching(&self, pattern: &str) -> Vec<&str> {
        let own = Vec::from_iter(self.own().filter(|own| glob::matches(pattern, own)));
        match names::namespace(pattern) == Some(&self.prefix) {
            _ if !own.is_empty() => own,
            true => self
                .listed_as(|name| glob::matches(pattern, name))
                .collect(),
            false => self.listed_as(|name| name == pattern).collect(),
        }
    }

    /// The own name of the one tool that a name stands for.
    pub fn named(&self, name: &str) -> Option<&str> {
        let own = self.own().find(|own| *own == name);
        own.or_else(|| self.listed_as(|listed| listed == name).next())
    }

    pub fn listed_as(&self, is_it: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        let tools = self.tools.iter();
        let found = tools.filter(move |(_, listed)| listed.iter().any(|name| is_it(name)));
        found.map(|(own, _)| own.as_str())
    }
}
