//! What a server knows us by, from one `initialize` until it forgets us.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::{oneshot, watch};
use url::Url;

use super::budget::Held;
use super::mirror::PROTOCOL_VERSION;

pub const SESSION_ID: &str = "mcp-session-id";

/// A modern server has no sessions, and is served by one that stays as it was made.
#[derive(Default)]
pub struct Session {
    pub id: OnceCell<HeaderValue>,
    /// The version that the handshake settled on.
    pub version: OnceCell<HeaderValue>,
    /// Where an HTTP+SSE server takes messages.
    pub sse_endpoint: Option<Url>,
    /// Requests whose reply may come on a stream other than their own.
    waiting: RefCell<HashMap<u64, oneshot::Sender<Held>>>,
    over: watch::Sender<bool>,
}

/// A request's place among those that wait, given up when dropped.
pub struct Waiting<'a> {
    session: &'a Session,
    id: u64,
    pub reply: oneshot::Receiver<Held>,
}

impl Session {
    pub fn over_sse(endpoint: Url) -> Self {
        Self {
            sse_endpoint: Some(endpoint),
            ..Self::default()
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in [(SESSION_ID, &self.id), (PROTOCOL_VERSION, &self.version)] {
            if let Some(value) = value.get() {
                headers.insert(name, value.clone());
            }
        }
        headers
    }

    pub fn is_legacy(&self) -> bool {
        self.version.get().is_some()
    }

    /// Whether the server keeps anything of ours that it could forget.
    pub fn can_expire(&self) -> bool {
        self.id.get().is_some() || self.sse_endpoint.is_some()
    }

    pub fn expire(&self) {
        self.over.send_replace(true);
    }

    pub fn has_expired(&self) -> bool {
        *self.over.borrow()
    }

    pub async fn expiry(&self) {
        let _ = self.over.subscribe().wait_for(|over| *over).await;
    }

    pub fn wait_for(&self, id: u64) -> Waiting<'_> {
        let (sender, reply) = oneshot::channel();
        self.waiting.borrow_mut().insert(id, sender);
        let session = self;
        Waiting { session, id, reply }
    }

    /// Gives a reply to the request that waits for it, or back if none does.
    pub fn hand_over(&self, id: u64, reply: Held) -> Result<(), Held> {
        match self.waiting.borrow_mut().remove(&id) {
            Some(sender) => sender.send(reply),
            None => Err(reply),
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.session.waiting.borrow_mut().remove(&self.id);
    }
}
