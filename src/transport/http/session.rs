//! One session with a server, from `initialize` until it expires, and the HTTP requests made on it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use reqwest::Response;
use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::client::{Cursor, Endpoint, EventStream, ExchangeError, Payload, body};
use super::outgoing::{Kind, Outgoing};
use super::request_headers::{self, PROTOCOL_VERSION};
use crate::protocol::ids::OutgoingId;

const SESSION_ID: &str = "mcp-session-id";
/// A shorter session id would mask ordinary words in transcripts.
const MIN_SECRET_SESSION_ID_BYTES: usize = 16;

/// A modern server has no sessions. It is served by one that never gets an id or a version.
pub struct Session {
    endpoint: Rc<Endpoint>,
    /// Where an HTTP+SSE server takes messages.
    sse_url: Option<Url>,
    id: OnceCell<HeaderValue>,
    /// The protocol version in the initialize result.
    version: OnceCell<HeaderValue>,
    /// Our open requests, since a reply may come on a stream other than the request's own.
    pending: RefCell<HashMap<OutgoingId, oneshot::Sender<Payload>>>,
    expiry: CancellationToken,
}

impl Session {
    pub fn new(endpoint: &Rc<Endpoint>, sse_url: Option<Url>) -> Rc<Self> {
        Rc::new(Self {
            endpoint: Rc::clone(endpoint),
            sse_url,
            id: OnceCell::new(),
            version: OnceCell::new(),
            pending: RefCell::default(),
            expiry: CancellationToken::new(),
        })
    }

    pub fn endpoint(&self) -> &Rc<Endpoint> {
        &self.endpoint
    }

    pub fn version(&self) -> Option<&HeaderValue> {
        self.version.get()
    }

    pub fn set_version(&self, version: HeaderValue) {
        let _ = self.version.set(version);
    }

    pub fn is_legacy(&self) -> bool {
        self.version().is_some()
    }

    pub fn is_sse(&self) -> bool {
        self.sse_url.is_some()
    }

    /// Whether the server keeps any state for this session.
    pub fn can_expire(&self) -> bool {
        self.id.get().is_some() || self.is_sse()
    }

    /// Whether this error says that the server no longer knows the session.
    pub fn is_expiry(&self, error: &ExchangeError) -> bool {
        self.can_expire() && matches!(error, ExchangeError::Refused(it) if it.is_expiry())
    }

    /// The error that this message is, if it blames the session.
    pub fn error_in(&self, message: &str) -> Option<ExchangeError> {
        let error = || ExchangeError::session_error(&self.endpoint, message);
        self.can_expire().then(error).flatten()
    }

    pub fn expire(&self) {
        self.expiry.cancel();
    }

    pub fn has_expired(&self) -> bool {
        self.expiry.is_cancelled()
    }

    pub async fn expired(&self) {
        self.expiry.cancelled().await;
    }

    /// Dropping the receiver gives up the wait.
    pub fn expect_reply(&self, id: OutgoingId) -> oneshot::Receiver<Payload> {
        let (sender, reply) = oneshot::channel();
        let mut pending = self.pending.borrow_mut();
        pending.retain(|_, sender| !sender.is_closed());
        pending.insert(id, sender);
        reply
    }

    /// Gives a reply to the request that waits for it, or back if none does.
    pub fn deliver_reply(&self, id: OutgoingId, reply: Payload) -> Result<(), Payload> {
        match self.pending.borrow_mut().remove(&id) {
            Some(sender) => sender.send(reply),
            None => Err(reply),
        }
    }

    pub async fn post(&self, message: &Outgoing) -> Result<Response, ExchangeError> {
        let (endpoint, mut headers) = (&self.endpoint, self.headers());
        let is_initialize = message.method == "initialize";
        if !self.is_legacy() && !is_initialize && message.kind != Kind::Reply {
            headers.extend(request_headers::standard(message));
            headers.extend(message.param_headers.clone());
        }
        let url = self.sse_url.as_ref().unwrap_or(endpoint.url());
        let response = endpoint.post(url, headers, message.body.clone()).await?;
        if !response.status().is_success() {
            return Err(ExchangeError::read(endpoint, response).await);
        }
        if is_initialize && let Some(id) = response.headers().get(SESSION_ID) {
            if id.len() >= MIN_SECRET_SESSION_ID_BYTES {
                endpoint.learn_secret(&String::from_utf8_lossy(id.as_bytes()));
            }
            let _ = self.id.set(id.clone());
        }
        Ok(response)
    }

    /// Opens a GET stream, where the cursor left off if it has an id.
    pub async fn open_stream(&self, cursor: &Cursor) -> Result<EventStream, ExchangeError> {
        let mut headers = self.headers();
        if let Some(Ok(id)) = cursor.last_id.as_deref().map(HeaderValue::from_str) {
            headers.insert("last-event-id", id);
        }
        // No time limit: Node.js holds the headers back until the first event.
        let response = self.endpoint.get(headers).await?;
        if !body::is_event_stream(&response) {
            return Err(ExchangeError::read(&self.endpoint, response).await);
        }
        Ok(EventStream::new(response, self.endpoint.budget()))
    }

    /// Tells the server that it can forget the session.
    pub async fn terminate(&self) {
        if self.id.get().is_some() && !self.has_expired() {
            let _ = self.endpoint.delete(self.headers()).await;
        }
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in [(SESSION_ID, &self.id), (PROTOCOL_VERSION, &self.version)] {
            if let Some(value) = value.get() {
                headers.insert(name, value.clone());
            }
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::idle_session;
    use super::*;

    #[tokio::test]
    async fn a_reply_is_delivered_once_and_only_while_its_request_waits() {
        let session = idle_session().await;
        let deliver = |id| session.deliver_reply(OutgoingId(id), Payload::uncounted("r".into()));
        let reply = session.expect_reply(OutgoingId(1));
        drop(session.expect_reply(OutgoingId(2)));
        assert!(deliver(1).is_ok());
        assert_eq!(reply.await.unwrap().text, "r");
        assert!([1, 2, 3].into_iter().all(|id| deliver(id).is_err()));
    }

    #[tokio::test]
    async fn abandoned_requests_do_not_pile_up() {
        let session = idle_session().await;
        (0..100).for_each(|id| drop(session.expect_reply(OutgoingId(id))));
        assert_eq!(session.pending.borrow().len(), 1);
    }
}
