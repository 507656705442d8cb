//! A server and its connection for unit tests, with the test at the other end.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::time::timeout;

use super::supervisor::Status;
use super::{
    ClientHello, Connection, Context, Delivery, Listener, ListenerRef, Server, State, System,
    connect_over,
};
use crate::config::{self, Command, Launch};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::protocol::ids::CallId;
use crate::protocol::{Era, MODERN};
use crate::redact::Redactor;
use crate::transport::{Link, Outbox, Reader};
use crate::wire::{Message, Placement};

/// One for each test, so that its connections have different ids.
pub fn context() -> Context {
    thread_local!(static CONTEXT: Context = {
        let dirs = Dirs::under("unused".as_ref());
        Context::new(Default::default(), dirs, Redactor::default())
    });
    CONTEXT.with(Context::clone)
}

/// Its servers never start: each launch fails with what `launch` gives, or else hangs.
pub fn context_that_launches(
    home: &std::path::Path,
    launch: impl Fn() -> Option<Diagnosis> + 'static,
) -> Context {
    struct Stub<F>(F);
    impl<F: Fn() -> Option<Diagnosis>> System for Stub<F> {
        fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) -> LocalBoxFuture<'static, ()> {
            Box::pin(async { work() })
        }

        fn launch<'a>(
            &'a self,
            _: &'a Context,
            _: &'a config::Server,
        ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>> {
            match self.0() {
                Some(why) => Box::pin(async { Err(why) }),
                None => Box::pin(std::future::pending()),
            }
        }
    }
    let mut context = context();
    (context.dirs, context.system) = (Dirs::under(home), Rc::new(Stub(launch)));
    context
}

pub fn no_listener() -> ListenerRef {
    enum Never {}
    impl Listener for Never {
        fn on_reply(&self, _: CallId, _: Result<&Message<'_>, &Diagnosis>) {}
        fn on_request(&self, _: &Rc<Connection>, _: &Message<'_>) {}
        fn on_notification(&self, _: &Rc<Connection>, _: &Message<'_>, _: Placement) -> Delivery {
            match *self {}
        }
        fn on_end(&self, _: &Rc<Connection>, _: &Diagnosis) {}
        fn on_change(&self, _: &str) {}
        fn outbox(&self) -> &Rc<Outbox> {
            match *self {}
        }
    }
    ListenerRef::new(std::rc::Weak::<Never>::new())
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
    let capabilities = json!({"logging": {}, "resources": {"subscribe": true}});
    let result = json!({"supportedVersions": [MODERN], "capabilities": capabilities});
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
