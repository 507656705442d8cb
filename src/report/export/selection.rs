//! Which records go into a report. A first pass finds the server of each of the host's calls.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;

use super::shared_lines::is_shared;
use crate::config::MEMO_ID;
use crate::diagnose::Diagnosis;
use crate::report::runs::TranscriptFile;
use crate::transcript::Record;
use crate::wire::Json;

#[derive(Clone, Default)]
pub struct Selection {
    pub server: Option<String>,
    /// Counted back from the run's last record.
    pub last: Option<Duration>,
    pub with_memo: bool,
    pub with_shared: bool,
}

#[derive(Default)]
pub struct RunIndex {
    selection: Selection,
    pub servers: BTreeSet<String>,
    pub records: u64,
    pub end: Option<SystemTime>,
    pub has_shared: bool,
    /// By their numbers: the calls of the chosen server, of geek-memo, and of the host's handshake.
    selected_calls: HashSet<u64>,
    memo_calls: HashSet<u64>,
    handshakes: HashSet<u64>,
}

impl RunIndex {
    pub fn of(file: &mut TranscriptFile, selection: &Selection) -> Result<Self, Diagnosis> {
        let mut index = Self {
            selection: selection.clone(),
            ..Self::default()
        };
        file.read(|record| index.add(record))?;
        Ok(index)
    }

    fn add(&mut self, record: &Record) {
        self.records += 1;
        self.has_shared |= is_shared(record);
        self.end = self.end.max(record.system_time());
        if let Some(server) = record.server.as_deref()
            && !self.servers.contains(server)
        {
            self.servers.insert(server.to_owned());
        }
        let Some(call) = record.call else { return };
        if (self.selection.server.as_ref()).is_some_and(|server| concerns(record, server)) {
            self.selected_calls.insert(call);
        }
        if concerns(record, MEMO_ID) {
            self.memo_calls.insert(call);
        }
        if is_host_handshake(record) {
            self.handshakes.insert(call);
        }
    }

    pub fn covers_memo(&self) -> bool {
        let is_selected = (self.selection.server.as_ref()).is_none_or(|id| id == MEMO_ID);
        is_selected && self.servers.contains(MEMO_ID)
    }

    pub fn is_relevant(&self, record: &Record) -> bool {
        let Some(server) = &self.selection.server else {
            return true;
        };
        match (&record.server, record.call) {
            (Some(own), _) => own == server,
            (None, Some(call)) => {
                self.selected_calls.contains(&call) || self.handshakes.contains(&call)
            }
            (None, None) => matches!(&*record.kind, "gap" | "end") || is_host_handshake(record),
        }
    }

    /// Whether a message's body is to be left out.
    pub fn is_private(&self, record: &Record) -> bool {
        let is_among = |calls: &HashSet<u64>| record.call.is_some_and(|call| calls.contains(&call));
        // Our initialize result quotes every server's instructions.
        let mentions_other_servers =
            self.selection.server.is_some() && record.kind == "out" && is_among(&self.handshakes);
        mentions_other_servers || !self.selection.with_memo && is_among(&self.memo_calls)
    }
}

/// Whether it is that server's record, or a host's request that names one of its tools.
fn concerns(record: &Record, server: &str) -> bool {
    let name = || record.message?.name.and_then(Json::as_str);
    match &record.server {
        Some(own) => own == server,
        None => name().is_some_and(|name| name.starts_with(&format!("{server}_"))),
    }
}

fn is_host_handshake(record: &Record) -> bool {
    let method = record.message.map(|message| message.method_name());
    record.server.is_none() && method.is_some_and(|method| is_handshake(&method))
}

pub fn is_handshake(method: &str) -> bool {
    matches!(method, "initialize" | "server/discover")
}
