//! What all of a run's servers share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use super::host_exit::HostExit;
use super::secret_values::SecretValues;
use super::sharing::Brokers;
use crate::config::{self, Launch};
use crate::diagnose::{Diagnosis, catch_panic};
use crate::files::{Dirs, Environment, run_blocking_limited};
use crate::memo;
use crate::protocol::ids::ConnectionId;
use crate::redact::Redactor;
use crate::transcript::{Event, Recorder};
use crate::transport::ipc::control::GatewayId;
use crate::transport::{self, Ending, Link, LinkEvent};

#[derive(Clone)]
pub struct Context {
    pub gateway: GatewayId,
    pub environment: Environment,
    pub dirs: Dirs,
    pub redactor: Redactor,
    pub recorder: Recorder,
    pub system: Rc<dyn System>,
    /// With none, a shared server runs privately.
    pub brokers: Option<Rc<dyn Brokers>>,
    pub host_exit: Rc<HostExit>,
    pub secrets: Rc<SecretValues>,
    /// Has a receiver for each server that is not yet wholly gone.
    running: Rc<watch::Sender<()>>,
    last_connection: Rc<RefCell<ConnectionId>>,
    /// The time of the read whose messages are being handled.
    read_at: Rc<Cell<Option<Instant>>>,
}

/// Ends a read, even after a panic.
struct EndOfRead<'a>(&'a Context);

impl Drop for EndOfRead<'_> {
    fn drop(&mut self) {
        self.0.read_at.set(None);
        self.0.recorder.end_read();
    }
}

/// Processes, the network and the blocking pool. The simulation has its own.
pub trait System {
    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) -> LocalBoxFuture<'static, ()>;

    /// The server has its secrets filled in.
    fn launch<'a>(
        &'a self,
        context: &'a Context,
        server: &'a config::Server,
    ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>>;
}

impl Context {
    pub fn new(environment: Environment, dirs: Dirs, redactor: Redactor) -> Self {
        Self {
            gateway: GatewayId::new(std::process::id(), None),
            secrets: Rc::new(SecretValues::new(&environment, &dirs, &redactor)),
            environment,
            dirs,
            redactor,
            recorder: Recorder::off(),
            system: Rc::new(RealSystem),
            brokers: None,
            host_exit: Rc::default(),
            running: Rc::default(),
            last_connection: Rc::default(),
            read_at: Rc::default(),
        }
    }

    /// One read may bring many messages. While `work` handles them, they share one look at each
    /// clock, and one lock of the transcript's queue.
    #[inline]
    pub fn during_read<T>(&self, work: impl FnOnce() -> T) -> T {
        self.read_at.set(Some(Instant::now()));
        self.recorder.begin_read();
        let _end = EndOfRead(self);
        work()
    }

    #[inline(always)]
    pub fn now(&self) -> Instant {
        self.read_at.get().unwrap_or_else(Instant::now)
    }

    /// Reads or writes our own files, off the thread that carries traffic.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Dirs, &Redactor) -> T + Send + 'static,
    ) -> T {
        let (dirs, redactor) = (self.dirs.clone(), self.redactor.clone());
        let (sender, outcome) = oneshot::channel();
        let work = move || drop(sender.send(work(&dirs, &redactor)));
        self.system.run_blocking(Box::new(work)).await;
        outcome.await.expect("the work has run")
    }

    /// `all_gone` waits until this is dropped.
    pub(super) fn track_server(&self) -> watch::Receiver<()> {
        self.running.subscribe()
    }

    pub(super) fn next_connection_id(&self) -> ConnectionId {
        self.last_connection.borrow_mut().advance()
    }

    pub fn record(&self, id: &str, event: Event) {
        self.recorder.event(self.recorder.peer(id), event);
    }

    /// Waits until every server that was told to stop is gone.
    pub async fn all_gone(&self) {
        self.running.closed().await;
    }

    /// Logs a server's failure, and records it.
    pub fn report(&self, id: &str, why: &Diagnosis) {
        tracing::warn!("{id}: {why}");
        let record = serde_json::to_value(why).unwrap_or_default();
        self.record(id, Event::Failure(record));
    }

    /// The same for a fault that leaves the server working.
    pub fn warn(&self, id: &str, why: &Diagnosis) {
        tracing::warn!("{id}: {why}");
        self.record(id, Event::Warning(why.to_string()));
    }
}

struct RealSystem;

impl System for RealSystem {
    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) -> LocalBoxFuture<'static, ()> {
        Box::pin(run_blocking_limited(work))
    }

    fn launch<'a>(
        &'a self,
        context: &'a Context,
        server: &'a config::Server,
    ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>> {
        Box::pin(async move {
            match &server.launch {
                Launch::Command(command) => {
                    transport::child::launch(&server.id, command, &context.environment).await
                }
                Launch::Remote(remote) => {
                    transport::http::connect(&server.id, remote, &context.dirs, &context.redactor)
                        .await
                }
                Launch::Memo { dir } => Ok(built_in_memo(dir.clone(), context.dirs.clone())),
            }
        })
    }
}

fn built_in_memo(folder: std::path::PathBuf, dirs: Dirs) -> Link {
    let (link, end) = Link::in_process();
    tokio::task::spawn_local(async move {
        let serving = catch_panic(memo::serve(folder, dirs, end.reader, end.writer));
        if let Err(why) = serving.await.flatten() {
            let _ = end.events.send(LinkEvent::Ended(Ending::Lost(why))).await;
        }
    });
    link
}
