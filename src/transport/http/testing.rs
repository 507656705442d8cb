//! What the unit tests of the HTTP transport share.

use std::rc::Rc;

use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::client::{Endpoint, Payload};
use super::inbound::Inbound;
use super::outgoing::Outgoing;
use super::session::Session;
use crate::config::Remote;
use crate::redact::Redactor;
use crate::transport::LinkEvent;

/// An endpoint, and the listener that it points at.
pub async fn local_endpoint() -> (Rc<Endpoint>, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let remote = Remote {
        url: format!("http://{}/mcp", listener.local_addr().unwrap()),
        ..Remote::default()
    };
    let endpoint = Endpoint::new("r", &remote, &Redactor::default()).await;
    (Rc::new(endpoint.unwrap()), listener)
}

/// A session for tests that send nothing.
pub async fn idle_session() -> Rc<Session> {
    Session::new(&local_endpoint().await.0, None)
}

pub fn outgoing(line: String) -> Outgoing {
    Outgoing::parse(line).unwrap()
}

/// An `Inbound`, with the gateway's ends of its channels.
pub struct Gateway {
    pub inbound: Rc<Inbound>,
    pub events: mpsc::Receiver<LinkEvent>,
    lines: mpsc::Receiver<Payload>,
}

impl Gateway {
    pub fn new() -> Self {
        let ((line_sender, lines), (event_sender, events)) = (mpsc::channel(8), mpsc::channel(8));
        Self {
            inbound: Rc::new(Inbound::new(line_sender, event_sender)),
            events,
            lines,
        }
    }

    /// The lines forwarded since the last call.
    pub fn lines(&mut self) -> Vec<String> {
        std::iter::from_fn(|| Some(self.lines.try_recv().ok()?.text)).collect()
    }
}
