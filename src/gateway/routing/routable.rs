//! One of the host's requests while it is being routed.

use std::borrow::Cow;

use crate::catalog::{Route, ServerKey};
use crate::gateway::session::{Answer, Method, Request};
use crate::protocol::ids::RequestKey;
use crate::protocol::translate::RequestMeta;
use crate::protocol::{Era, capabilities};
use crate::wire::{Json, Message, Splice};

pub struct Routable<'a> {
    pub key: RequestKey,
    pub method: Method,
    pub era: Era,
    pub message: &'a Message<'a>,
    /// What must change before a server gets it.
    pub edits: Splice<'a>,
}

/// A string parameter, as written and decoded.
type Param<'a> = (Json<'a>, Cow<'a, str>);

impl<'a> Routable<'a> {
    #[inline]
    pub fn new(key: RequestKey, open: &Request, message: &'a Message<'a>) -> Self {
        Self {
            key,
            method: open.method,
            era: open.era,
            message,
            edits: Splice::new(message.text),
        }
    }

    /// The resource that it is about. A completion names that, or its prompt, under `ref`.
    pub fn uri(&self) -> Option<Json<'a>> {
        match self.method {
            Method::Complete => self.message.param("ref")?.get("uri"),
            Method::GetPrompt => None,
            _ => self.message.param("uri"),
        }
    }

    pub fn required_uri(&self) -> Result<Param<'a>, Answer> {
        required(self.uri(), "the resource's uri is missing")
    }

    pub fn prompt_name(&self) -> Option<Json<'a>> {
        match self.method {
            Method::Complete => self.message.param("ref")?.get("name"),
            _ => self.message.name,
        }
    }

    /// For a request about a task that we do not know. One about a known task is its server's to judge.
    pub fn require_tasks(&self) -> Result<(), Answer> {
        match (self.era, RequestMeta::of(self.message).capabilities) {
            (Era::Modern, Some(own)) => capabilities::require_tasks(own).map_err(Answer::Error),
            _ => Ok(()),
        }
    }

    /// Puts the server's own name in place of the exposed one.
    #[inline]
    pub fn follow(&mut self, route: &Route, written: Json<'_>) -> ServerKey {
        self.edits.replace(written, &*route.original);
        route.server
    }
}

#[inline(always)]
pub fn required<'a>(value: Option<Json<'a>>, why: &str) -> Result<Param<'a>, Answer> {
    let param = value.and_then(|value| Some((value, value.as_str()?)));
    param.ok_or_else(|| Answer::invalid_params(why))
}
