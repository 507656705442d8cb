//! A first pass over a run, to learn which of the host's records belong to which server.

use std::collections::BTreeSet;
use std::time::SystemTime;

use foldhash::HashSet;

use super::Selection;
use crate::config::MEMO_ID;
use crate::diagnose::Diagnosis;
use crate::report::runs::Source;
use crate::transcript::Record;
use crate::wire::Json;

pub struct Survey<'a> {
    selection: &'a Selection,
    pub servers: BTreeSet<String>,
    pub records: u64,
    pub end: Option<SystemTime>,
    /// By their numbers: the calls of the chosen server, of geek-memo, and of the host's handshake.
    chosen_calls: HashSet<u64>,
    memo_calls: HashSet<u64>,
    greetings: HashSet<u64>,
}

impl<'a> Survey<'a> {
    pub fn of(source: &mut Source, selection: &'a Selection) -> Result<Self, Diagnosis> {
        let mut survey = Self {
            selection,
            servers: BTreeSet::new(),
            records: 0,
            end: None,
            chosen_calls: HashSet::default(),
            memo_calls: HashSet::default(),
            greetings: HashSet::default(),
        };
        source.read(|record| survey.note(record))?;
        Ok(survey)
    }

    fn note(&mut self, record: &Record) {
        self.records += 1;
        self.end = self.end.max(record.moment());
        if let Some(server) = record
            .server
            .as_deref()
            .filter(|server| !self.servers.contains(*server))
        {
            self.servers.insert(server.to_owned());
        }
        let Some(call) = record.call else { return };
        if self
            .selection
            .server
            .as_ref()
            .is_some_and(|server| concerns(record, server))
        {
            self.chosen_calls.insert(call);
        }
        if concerns(record, MEMO_ID) {
            self.memo_calls.insert(call);
        }
        if is_host_greeting(record) {
            self.greetings.insert(call);
        }
    }

    pub fn is_relevant(&self, record: &Record) -> bool {
        let Some(server) = &self.selection.server else {
            return true;
        };
        match (&record.server, record.call) {
            (Some(own), _) => own == server,
            (None, Some(call)) => {
                self.chosen_calls.contains(&call) || self.greetings.contains(&call)
            }
            (None, None) => matches!(&*record.kind, "gap" | "end") || is_host_greeting(record),
        }
    }

    /// Whether a message's body is to be left out.
    pub fn is_private(&self, record: &Record) -> bool {
        let is_among = |calls: &HashSet<u64>| record.call.is_some_and(|call| calls.contains(&call));
        // Our greeting quotes every server's instructions.
        let tells_of_others =
            self.selection.server.is_some() && record.kind == "out" && is_among(&self.greetings);
        tells_of_others || !self.selection.with_memo && is_among(&self.memo_calls)
    }
}

/// Whether it is that server's record, or a host's request that names one of its tools.
fn concerns(record: &Record, server: &str) -> bool {
    let name = || record.message?.name.and_then(Json::as_str);
    match &record.server {
        Some(own) => own == server,
        None => name().is_some_and(|name| {
            name.strip_prefix(server)
                .is_some_and(|rest| rest.starts_with('_'))
        }),
    }
}

fn is_host_greeting(record: &Record) -> bool {
    let method = record.message.map(|message| message.method_name());
    record.server.is_none() && matches!(method.as_deref(), Some("initialize" | "server/discover"))
}
