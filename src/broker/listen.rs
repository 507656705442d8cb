//! The broker's process: its election, and the streams that it accepts.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Broker;
use crate::config::{self, Launch};
use crate::downstream::{ClientHello, Context};
use crate::files::{Dirs, Environment};
use crate::redact::Redactor;
use crate::transport::ipc::control::{self, Description, Hello, Receiver, Spec, VERSION};
use crate::transport::ipc::{Accepted, Carries, Elected, Endpoint, Stream};

pub const OTHER_VERSION: &str = "Trunkline has been upgraded since this window started it";

/// For a lock whose holder does not listen, as when it is starting or leaving.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(10);
const ELECTION_POLL: Duration = Duration::from_millis(5);
/// How long the window that started it, and each half of a window's streams, is waited for.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
/// So that a lasting failure, as for want of descriptors, does not spin.
const ACCEPT_DELAY: Duration = Duration::from_millis(100);
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
/// For the last answers to be read.
const EXIT_GRACE: Duration = Duration::from_millis(200);

/// `report` is told whether a broker listens now, which may be another.
pub async fn serve(
    spec: Spec,
    environment: Environment,
    report: impl FnOnce(Result<(), String>),
    stop: impl Future<Output = ()>,
) {
    let elected = match spec.version == VERSION {
        true => elect(&spec.endpoint)
            .await
            .map_err(|error| error.to_string()),
        false => Err(OTHER_VERSION.to_owned()),
    };
    report(elected.as_ref().map(drop).map_err(String::clone));
    let Ok(Some(mut elected)) = elected else {
        return;
    };
    let _ = spec.endpoint.remove_unused_neighbours();
    let (acceptor, streams) = (Acceptor::new(spec, environment), TaskTracker::new());
    let broker = &acceptor.broker;
    let mut unused = pin!(async {
        let _ = timeout(ATTACH_TIMEOUT, acceptor.has_had_window.cancelled()).await;
        while !broker.is_unused() {
            broker.unused().await;
        }
    });
    let (mut stop, mut refresh) = (pin!(stop), tokio::time::interval(REFRESH_INTERVAL));
    refresh.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            () = &mut unused => break,
            () = &mut stop => break,
            _ = refresh.tick() => drop(elected.refresh()),
            accepted = elected.accept() => match accepted {
                Ok(stream) => drop(streams.spawn_local(Rc::clone(&acceptor).answer(stream))),
                Err(_) => sleep(ACCEPT_DELAY).await,
            },
        }
    }
    // A window that comes from now on is dropped, and waits for the lock to start another broker.
    acceptor.is_closed.set(true);
    broker.stop();
    broker.unused().await;
    drop(elected);
    streams.close();
    let _ = timeout(EXIT_GRACE, streams.wait()).await;
}

/// `None` if another broker listens.
async fn elect(endpoint: &Endpoint) -> std::io::Result<Option<Elected>> {
    let deadline = Instant::now() + ELECTION_TIMEOUT;
    while Instant::now() < deadline {
        if let Some(elected) = endpoint.elect()? {
            return Ok(Some(elected));
        } else if endpoint.connect(Carries::Control).await?.is_some() {
            return Ok(None);
        }
        sleep(ELECTION_POLL).await;
    }
    Err(std::io::Error::other(
        "another broker holds its lock, but does not listen",
    ))
}

struct Acceptor {
    broker: Rc<Broker>,
    description: Description,
    /// Streams for JSON-RPC whose window has yet to send `Attach`.
    unpaired: RefCell<BTreeMap<u64, Stream>>,
    last_number: Cell<u64>,
    has_had_window: CancellationToken,
    is_closed: Cell<bool>,
}

impl Acceptor {
    fn new(spec: Spec, environment: Environment) -> Rc<Self> {
        // A diagnosis is shortened here, and a secret that is cut could not be masked later.
        let redactor = Redactor::default();
        redactor.learn_arguments(&spec.command.args);
        for (name, value) in &spec.command.env {
            redactor.learn_variable(name, value);
        }
        // It keeps no files but those of its endpoint.
        let context = Context::new(environment, Dirs::under("".as_ref()), redactor);
        let mut server = config::Server::new(&spec.id, Launch::Command(spec.command));
        server.protocol = spec.protocol;
        let hello = ClientHello::of_shared(&spec.client);
        Rc::new(Self {
            broker: Broker::new(context, server, hello, spec.project.is_some()),
            description: Description {
                id: spec.id,
                broker: std::process::id(),
                project: spec.project,
                identity: spec.identity,
                processes: Vec::new(),
            },
            unpaired: RefCell::default(),
            last_number: Cell::new(0),
            has_had_window: CancellationToken::new(),
            is_closed: Cell::new(false),
        })
    }

    async fn answer(self: Rc<Self>, accepted: Accepted) -> Option<()> {
        let (reader, mut writer) = accepted.await.ok()?;
        let mut receiver = Receiver::new(reader);
        let hello = receiver.next().await.filter(|_| !self.is_closed.get())?;
        match hello {
            Hello::Data => {
                let number = self.last_number.replace(self.last_number.get() + 1);
                control::send(&mut writer, &number).await.ok()?;
                self.unpaired
                    .borrow_mut()
                    .insert(number, (receiver.into_reader(), writer));
                spawn_local(async move {
                    sleep(ATTACH_TIMEOUT).await;
                    self.unpaired.borrow_mut().remove(&number);
                });
                return Some(());
            }
            Hello::Attach(number, attach) => {
                let data = self.unpaired.borrow_mut().remove(&number)?;
                self.has_had_window.cancel();
                Rc::clone(&self.broker)
                    .attach(attach, data, (receiver, writer))
                    .await;
                return Some(());
            }
            Hello::Describe => {
                let description = Description {
                    processes: self.broker.processes(),
                    ..self.description.clone()
                };
                control::send(&mut writer, &description).await.ok()?;
            }
            Hello::StopLingering(id) => {
                let has_stopped = id == self.description.id && self.broker.stop_lingering().await;
                control::send(&mut writer, &has_stopped).await.ok()?;
            }
        }
        // Windows may drop what is unread in a pipe whose writer has gone.
        receiver.next().await
    }
}
