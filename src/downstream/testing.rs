//! A server and its connection for unit tests, with the test at the other end.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::time::timeout;

use super::supervisor::Status;
use super::{ClientHello, Connection, Context, Server, State, connect_over};
use crate::config::{self, Command, Launch};
use crate::files::Dirs;
use crate::protocol::{Era, MODERN};
use crate::redact::Redactor;
use crate::transport::{Link, Reader};

pub fn context() -> Context {
    let dirs = Dirs::under("unused".as_ref());
    Context::new(Default::default(), dirs, Redactor::default())
}

pub fn entry(id: &str) -> config::Server {
    config::Server::new(id, Launch::Command(Command::default()))
}

/// A server with no supervisor, which stays in the state that the test gives it.
pub fn server_in(state: State) -> Rc<Server> {
    let server = Server::new(Arc::new(entry("s")), Rc::default());
    server.set_state(state);
    server
}

pub fn set(server: &Server, state: State, change: impl FnOnce(&mut Status)) {
    server.set_state(state);
    server.update(change);
}

/// What a peer has been sent.
pub struct Received(Lines<BufReader<Reader>>);

impl Received {
    pub fn new(reader: Reader) -> Self {
        Self(BufReader::new(reader).lines())
    }

    /// Everything since the last look. The clock must be paused.
    pub async fn take(&mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Ok(Ok(Some(line))) = timeout(Duration::from_millis(1), self.0.next_line()).await {
            messages.push(serde_json::from_str(&line).unwrap());
        }
        messages
    }
}

/// A connection whose handshake is over.
pub async fn connection(era: Era) -> (Rc<Connection>, Received) {
    let (link, mut end) = Link::in_process();
    let result = json!({"supportedVersions": [MODERN], "capabilities": {"logging": {}}});
    let reply = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": result}));
    end.writer.write_all(reply.as_bytes()).await.unwrap();
    tokio::task::spawn_local(async move {
        let _open = (end.writer, end.events);
        let _ = end.stopped.await;
    });
    let (context, hello) = (context(), ClientHello::new("{}"));
    let connection = connect_over(link, "s", &context, &hello, era).await;
    let mut received = Received::new(end.reader);
    received.take().await;
    (connection.unwrap(), received)
}
