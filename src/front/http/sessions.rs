//! The table of sessions, and each one's life: a gateway with its own servers and transcript.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use hyper::{HeaderMap, StatusCode};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::response::Refusal;
use crate::config::{self, Config, Sources};
use crate::diagnose::catch_panic;
use crate::downstream::Context;
use crate::files::run_blocking;
use crate::gateway::{self, Handle, HttpSession};
use crate::protocol::capabilities::ClientCapabilities;
use crate::protocol::translate::unsupported_version;
use crate::protocol::{Era, LEGACY_VERSIONS, MODERN};
use crate::transcript::{self, Recorder};
use crate::transport::http::request_headers::PROTOCOL_VERSION;
use crate::transport::ipc::control::GatewayId;

pub const SESSION_ID: &str = "mcp-session-id";

#[derive(Clone, Copy)]
pub struct SessionLimits {
    pub count: usize,
    /// How long one may have no request or stream open.
    pub idle: Duration,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    /// With its `Mcp-Session-Id`.
    Legacy(CompactString),
    /// A legacy server is told once who its client is and what that can answer, so stateless
    /// requests share a gateway only if they agree in both.
    Stateless(Option<CompactString>, ClientCapabilities),
}

pub struct Sessions {
    sources: Sources,
    /// What each session's own is made from.
    context: Context,
    address: SocketAddr,
    limits: SessionLimits,
    open: RefCell<HashMap<Key, Rc<Session>>>,
    last_number: Cell<u32>,
    /// One for each session, until its servers are gone.
    tasks: TaskTracker,
    stop: CancellationToken,
}

pub struct Session {
    pub gateway: Rc<Handle>,
    idleness: Rc<Idleness>,
    /// Cancelling it ends the session.
    pub stop: CancellationToken,
    gone: CancellationToken,
}

struct Idleness {
    uses: Cell<usize>,
    last_use: Cell<Instant>,
}

/// Keeps a session from being idle.
pub struct InUse(Rc<Session>);

impl Sessions {
    pub fn new(
        sources: &Sources,
        context: &Context,
        address: SocketAddr,
        limits: SessionLimits,
    ) -> Rc<Self> {
        config::note_listening(address);
        Rc::new(Self {
            sources: sources.clone(),
            context: context.clone(),
            address,
            limits,
            open: RefCell::default(),
            last_number: Cell::new(0),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        })
    }

    /// The legacy session that a request belongs to.
    pub fn named_in(&self, headers: &HeaderMap) -> Result<InUse, Refusal> {
        let why = "there is no Mcp-Session-Id: send `initialize` first, or a stateless request with its protocol fields";
        let id = headers
            .get(SESSION_ID)
            .ok_or_else(|| Refusal::bad_request(why))?;
        let version = headers
            .get(PROTOCOL_VERSION)
            .map(|it| it.to_str().unwrap_or_default());
        if let Some(version) = version.filter(|it| *it != MODERN && !LEGACY_VERSIONS.contains(it)) {
            return Err(Refusal::with_error(
                StatusCode::BAD_REQUEST,
                unsupported_version(version),
            ));
        }
        self.get(&Key::Legacy(id.to_str().unwrap_or_default().into()))
            .ok_or_else(has_ended)
    }

    fn get(&self, key: &Key) -> Option<InUse> {
        let open = self.open.borrow();
        let session = open.get(key).filter(|it| !it.stop.is_cancelled())?;
        session.idleness.uses.update(|uses| uses + 1);
        Some(InUse(Rc::clone(session)))
    }

    pub async fn get_or_begin(
        self: &Rc<Self>,
        key: &Key,
        client: Option<&str>,
    ) -> Result<InUse, Refusal> {
        let mut config = None;
        loop {
            // After the config is read too, since another request may have begun it meanwhile.
            if let Some(session) = self.get(key) {
                return Ok(session);
            }
            self.check_room()?;
            match config.take() {
                Some(config) => self.begin(key, client, config),
                None => config = Some(self.load_config().await),
            }
        }
    }

    pub async fn end_all(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn check_room(&self) -> Result<(), Refusal> {
        let SessionLimits { count, idle } = self.limits;
        let why = if self.stop.is_cancelled() {
            "Trunkline is stopping".to_owned()
        } else if self.tasks.len() >= count {
            let idle = humantime::format_duration(idle);
            format!(
                "Trunkline has as many sessions as --max-sessions allows ({count}); one ends by DELETE, or when it has been idle for {idle}"
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, &why))
    }

    async fn load_config(&self) -> Config {
        let sources = self.sources.clone();
        (self.context)
            .on_disk(move |dirs, redactor| {
                let config = config::load(&sources, dirs);
                config.register_secrets(redactor);
                config
            })
            .await
    }

    fn begin(self: &Rc<Self>, key: &Key, client: Option<&str>, config: Config) {
        self.last_number.update(|last| last.wrapping_add(1).max(1));
        let (number, stop) = (self.last_number.get(), self.stop.child_token());
        let context = self.context_of(number, &config);
        let about = HttpSession {
            number,
            address: self.address.to_string(),
            client: client.map(str::to_owned),
            era: match key {
                Key::Legacy(_) => Era::Legacy,
                Key::Stateless(..) => Era::Modern,
            },
        };
        let idleness = Rc::new(Idleness {
            uses: Cell::new(0),
            last_use: Cell::new(Instant::now()),
        });
        let (recorder, sources) = (context.recorder.clone(), self.sources.clone());
        let ending = end_of_session(Rc::clone(&idleness), self.limits.idle, stop.clone());
        let (gateway, serving) = gateway::serve_http(about, sources, config, context, ending);
        let session = Rc::new(Session {
            gateway,
            idleness,
            stop,
            gone: CancellationToken::new(),
        });
        (self.open.borrow_mut()).insert(key.clone(), Rc::clone(&session));
        let (sessions, task) = (Rc::clone(self), self.tasks.token());
        tokio::task::spawn_local(async move {
            if let Err(why) = catch_panic(serving).await.flatten() {
                tracing::error!("session {number}: {why}");
            }
            (sessions.open.borrow_mut()).retain(|_, other| !Rc::ptr_eq(other, &session));
            run_blocking(recorder.ending()).await;
            drop(task);
            session.gone.cancel();
        });
    }

    fn context_of(&self, number: u32, config: &Config) -> Context {
        let Context {
            environment,
            dirs,
            redactor,
            brokers,
            ..
        } = self.context.clone();
        let run = transcript::Run {
            command: "serve",
            workspace: self.sources.workspace.as_deref(),
        };
        let recorder = Recorder::start(&dirs, &config.settings.transcript, redactor.clone(), run);
        let mut context = Context::new(environment, dirs, redactor);
        context.gateway = GatewayId::new(context.gateway.pid(), Some(number));
        (context.recorder, context.brokers) = (recorder, brokers);
        context
    }
}

pub fn has_ended() -> Refusal {
    let why = "this session is unknown or has ended; send `initialize` for a new one";
    Refusal::new(StatusCode::NOT_FOUND, why)
}

/// Resolves when the session is stopped, or stops it when it has been idle for `limit`.
async fn end_of_session(idleness: Rc<Idleness>, limit: Duration, stop: CancellationToken) {
    let idle_time = || match idleness.uses.get() {
        0 => idleness.last_use.get().elapsed(),
        _ => Duration::ZERO,
    };
    // However the gateway ends, the session is then found no more.
    let _stop = stop.clone().drop_guard();
    while let Some(left) = limit
        .checked_sub(idle_time())
        .filter(|left| !left.is_zero())
        && stop.run_until_cancelled(sleep(left)).await.is_some()
    {}
}

impl Session {
    /// Returns once its servers are gone and its transcript is written.
    pub async fn end(&self) {
        self.stop.cancel();
        self.gone.cancelled().await;
    }
}

impl std::ops::Deref for InUse {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.idleness.uses.update(|uses| uses - 1);
        self.idleness.last_use.set(Instant::now());
    }
}
