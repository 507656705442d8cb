//! Checks the first two promises: stdout carries only JSON-RPC that the host expects, and every
//! request gets exactly one reply, under its own id byte for byte, unless it was cancelled.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use super::message::shortened;
use super::{Era, meta};

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// What a line from the gateway holds. Ids are the JSON text.
pub enum Received {
    Reply { id: String },
    Ping { id: String },
    Other,
}

struct Open {
    /// How many messages the host had sent before this one.
    position: u64,
    token: Option<String>,
    cancelled_at: Option<u64>,
    /// Progress may outlive the reply to a call that asks for a task.
    asks_for_task: bool,
}

pub struct ProtocolChecker {
    era: Era,
    sent: u64,
    /// The gateway has provably read up to here, because it answered that request.
    read_up_to: u64,
    open: HashMap<String, Open>,
    /// Progress tokens, with the id of their request. None for a task's.
    tokens: HashMap<String, Option<String>>,
    /// Each line that is not plain JSON-RPC may get one error without an id.
    pub malformed_lines: usize,
    pub violations: Vec<String>,
}

impl ProtocolChecker {
    pub fn new(era: Era) -> Self {
        Self {
            era,
            sent: 0,
            read_up_to: 0,
            open: HashMap::new(),
            tokens: HashMap::new(),
            malformed_lines: 0,
            violations: Vec::new(),
        }
    }

    /// The ids of requests that are owed a reply.
    pub fn unanswered(&self) -> Vec<&str> {
        let owed = self
            .open
            .iter()
            .filter(|(_, open)| open.cancelled_at.is_none());
        owed.map(|(id, _)| id.as_str()).collect()
    }

    pub fn note_sent(&mut self, line: &str) {
        for text in split_batch(line) {
            self.sent += 1;
            let message = members(Some(text));
            let params = members(raw(&message, "params"));
            let is_answer = message.contains_key("result") || message.contains_key("error");
            if let Some(id) = raw(&message, "id").filter(|id| !is_answer && *id != "null") {
                let token = raw(&members(raw(&params, "_meta")), "progressToken").map(String::from);
                self.tokens
                    .extend(token.clone().map(|token| (token, Some(id.to_owned()))));
                let open = Open {
                    position: self.sent,
                    token,
                    cancelled_at: None,
                    asks_for_task: params.contains_key("task"),
                };
                self.open.insert(id.to_owned(), open);
            } else if raw(&message, "method") == Some(r#""notifications/cancelled""#)
                && let Some(open) = raw(&params, "requestId").and_then(|id| self.open.get_mut(id))
            {
                open.cancelled_at.get_or_insert(self.sent);
            }
        }
    }

    /// Returns each message of the line, which has several if it is a batch.
    pub fn note_read<'a>(&mut self, line: &'a str) -> Vec<(&'a str, Received)> {
        let mut messages = Vec::new();
        for text in split_batch(line) {
            match self.check(text) {
                Ok(received) => messages.push((text, received)),
                Err(violation) => self
                    .violations
                    .push(format!("{violation}: {:?}", shortened(text))),
            }
        }
        messages
    }

    fn check(&mut self, text: &str) -> Result<Received, &'static str> {
        let message = members(Some(text));
        if raw(&message, "jsonrpc") != Some(r#""2.0""#) || text.contains('\r') {
            return Err("not one line of JSON-RPC");
        }
        let id = raw(&message, "id").filter(|id| *id != "null");
        let (result, error) = (raw(&message, "result"), raw(&message, "error"));
        match (raw(&message, "method"), id) {
            (Some(_), _) if result.or(error).is_some() => Err("both a request and a reply"),
            (Some(_), Some(_)) if self.era == Era::Modern => Err("a request to a modern host"),
            (Some(r#""ping""#), Some(id)) => Ok(Received::Ping { id: id.to_owned() }),
            (Some(method), _) => self.check_notification(method, &members(raw(&message, "params"))),
            _ if result.is_some() == error.is_some() => Err("not exactly one of result and error"),
            (None, Some(id)) => self.check_reply(id),
            (None, None) if error.is_some() && self.malformed_lines > 0 => {
                self.malformed_lines -= 1;
                Ok(Received::Reply {
                    id: "null".to_owned(),
                })
            }
            (None, None) => Err("a reply with no id"),
        }
    }

    fn check_reply(&mut self, id: &str) -> Result<Received, &'static str> {
        if self.open.contains_key(id) && !self.is_live(id) {
            return Err("a reply to a cancelled request");
        }
        let open = self
            .open
            .remove(id)
            .ok_or("a second reply, or one to no request")?;
        self.read_up_to = self.read_up_to.max(open.position);
        match open.token {
            Some(token) if open.asks_for_task => self.tokens.insert(token, None),
            Some(token) => self.tokens.remove(&token),
            None => None,
        };
        Ok(Received::Reply { id: id.to_owned() })
    }

    fn check_notification(&self, method: &str, params: &Members) -> Result<Received, &'static str> {
        if method == r#""notifications/progress""# {
            match raw(params, "progressToken").and_then(|token| self.tokens.get(token)) {
                Some(Some(id)) if !self.is_live(id) => return Err("progress for a cancelled call"),
                None => return Err("progress for no open call"),
                Some(_) => {}
            }
        }
        let subscription = raw(&members(raw(params, "_meta")), meta::SUBSCRIPTION);
        let is_change = method.ends_with("/list_changed\"") || method.ends_with("/updated\"");
        match subscription {
            Some(id) if !self.is_live(id) => Err("a notification for no open subscription"),
            None if is_change && self.era == Era::Modern => Err("a change nobody listens for"),
            _ => Ok(Received::Other),
        }
    }

    /// A message may cross a cancellation on the wire, so that counts once it has provably been read.
    fn is_live(&self, id: &str) -> bool {
        let open = self.open.get(id);
        open.is_some_and(|open| open.cancelled_at.is_none_or(|at| at > self.read_up_to))
    }
}

fn split_batch(line: &str) -> Vec<&str> {
    match serde_json::from_str::<Vec<&RawValue>>(line) {
        Ok(batch) if !batch.is_empty() => batch.into_iter().map(RawValue::get).collect(),
        _ => vec![line],
    }
}

/// Empty for anything but an object.
fn members(text: Option<&str>) -> Members<'_> {
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

fn raw<'a>(members: &Members<'a>, key: &str) -> Option<&'a str> {
    members.get(key).map(|value| value.get())
}
