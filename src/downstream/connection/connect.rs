//! From an entry to a connection: the launch, and finding the server's era.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::handshake::{HandshakeError, initialize};
use super::lifetime::{self, Client};
use super::state::{Connection, StopOnDrop};
use crate::config::{self, Launch, Protocol, RemoteKind};
use crate::diagnose::{self, Diagnosis, Retry};
use crate::downstream::sharing::{self, Request};
use crate::downstream::{ClientHello, Context};
use crate::protocol::Era;
use crate::transcript::Event;
use crate::transport::Link;

/// A legacy server may never answer `server/discover`, so a guess gets only this long, beyond
/// the time that the server is known to need.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(10);
/// The same for a remote server that spoke another era than the host's last time.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Step {
    /// Comes again if the server is relaunched for the other era.
    Started(Rc<Connection>),
    Initialized,
}

/// Launches a server on its own, with no host behind it.
pub async fn connect(
    context: &Context,
    server: &config::Server,
    hello: &ClientHello,
    on_step: &dyn Fn(Step),
) -> Result<Rc<Connection>, Diagnosis> {
    let (client, generation) = (Client::default(), 1);
    let server = &*context.secrets.fill(server).await?;
    let connector = Connector {
        context,
        server,
        hello,
        on_step,
        client,
        generation,
    };
    connector.connect(None).await
}

/// Does the handshake with whatever is at the other end of a link.
pub async fn connect_over(
    link: Link,
    name: &str,
    context: &Context,
    hello: &ClientHello,
    era: Era,
) -> Result<Rc<Connection>, Diagnosis> {
    let fields = (era == Era::Modern).then(|| hello.protocol_fields(None));
    let connection = lifetime::start(link, name, context, fields, Client::default());
    let guard = StopOnDrop::new(&connection);
    initialize(&connection, hello).await?;
    guard.disarm();
    Ok(connection)
}

pub struct Connector<'a> {
    pub context: &'a Context,
    pub server: &'a config::Server,
    pub hello: &'a ClientHello,
    pub on_step: &'a dyn Fn(Step),
    pub client: Client,
    pub generation: u32,
}

impl Connector<'_> {
    pub async fn connect(&self, cached_era: Option<Era>) -> Result<Rc<Connection>, Diagnosis> {
        let mut outcome = self.find_era(cached_era).await;
        // A shared copy of the entry as it was may hold the port, though no window uses it.
        if let (Err(why), Some(brokers)) = (&outcome, &self.context.brokers)
            && why.retry == Retry::WhenReleased
            && brokers.stop_lingering(self.context, &self.server.id).await
        {
            outcome = Box::pin(self.find_era(cached_era)).await;
        }
        outcome.map_err(|why| why.with_sandbox_hint(&self.server.launch))
    }

    async fn find_era(&self, cached_era: Option<Era>) -> Result<Rc<Connection>, Diagnosis> {
        let began = Instant::now();
        let deadline = began + self.server.start_timeout;
        let (is_remote, is_sse) = match &self.server.launch {
            Launch::Remote(remote) => (true, remote.kind == Some(RemoteKind::Sse)),
            _ => (false, false),
        };
        let (first, limit) = match (self.server.protocol, cached_era) {
            (Some(Protocol::Modern), _) => return Ok(self.attempt(Era::Modern, deadline).await?),
            (Some(Protocol::Legacy), _) => return Ok(self.attempt(Era::Legacy, deadline).await?),
            _ if is_sse => return Ok(self.attempt(Era::Legacy, deadline).await?),
            // A server may speak both eras, and the cached one may have been another host's.
            (None, Some(cached)) if is_remote && cached != self.hello.era() => {
                let limit = began + RECHECK_TIMEOUT.min(self.server.start_timeout / 2);
                return match self.attempt(self.hello.era(), limit).await {
                    Ok(connection) => Ok(connection),
                    Err(_) => Ok(self.attempt(cached, deadline).await?),
                };
            }
            _ if is_remote && self.hello.era() == Era::Legacy => {
                return self.remote_for_legacy_host(deadline).await;
            }
            (None, None) if is_remote => (Era::Modern, deadline.min(began + DISCOVER_TIMEOUT)),
            (None, Some(era)) => (era, deadline),
            // The specification would probe first over stdio too, but the probe kills real servers.
            (None, None) => (Era::Legacy, deadline),
        };
        match (first, self.attempt(first, limit).await) {
            (_, Ok(connection)) => Ok(connection),
            (Era::Legacy, Err(HandshakeError::Refused(why))) => {
                let limit = deadline.min(Instant::now() + began.elapsed() + DISCOVER_TIMEOUT);
                self.attempt(Era::Modern, limit).await.map_err(|_| why)
            }
            (Era::Legacy, Err(error)) | (_, Err(error @ HandshakeError::Unreachable(_))) => {
                Err(error.into())
            }
            (Era::Modern, Err(error)) if Instant::now() >= deadline => Err(error.into()),
            (Era::Modern, Err(_)) => Ok(self.attempt(Era::Legacy, deadline).await?),
        }
    }

    async fn remote_for_legacy_host(&self, deadline: Instant) -> Result<Rc<Connection>, Diagnosis> {
        let began = Instant::now();
        let modern = || {
            self.attempt(
                Era::Modern,
                deadline.min(Instant::now() + began.elapsed() + DISCOVER_TIMEOUT),
            )
        };
        // A modern server may never answer `initialize`, and a slow legacy one must not be cut off.
        let after_silence = async {
            sleep(DISCOVER_TIMEOUT).await;
            modern().await
        };
        let why = tokio::select! {
            biased;
            outcome = self.attempt(Era::Legacy, deadline) => match outcome {
                Ok(connection) => return Ok(connection),
                // A broken connection may be the server hanging up on a method that it lacks.
                Err(HandshakeError::Unreachable(why))
                    if why.code != "connection" || began.elapsed() >= DISCOVER_TIMEOUT => return Err(why),
                Err(error) if Instant::now() >= deadline => return Err(error.into()),
                Err(error) => Diagnosis::from(error),
            },
            Ok(connection) = after_silence => return Ok(connection),
        };
        modern()
            .await
            .map_err(|error| match Diagnosis::from(error) {
                login if login.retry == Retry::AfterLogin => login,
                _ => why,
            })
    }

    async fn launch(&self, era: Era, deadline: Instant) -> Result<Link, Diagnosis> {
        let (context, server) = (self.context, self.server);
        if let Some(brokers) = &context.brokers
            && let Some(request) = Request::of(server, self.hello, era, &self.client.state)
            && let Some(link) = (timeout_at(deadline, brokers.attach(context, request)).await)
                .unwrap_or_else(|_| Err(sharing::no_answer()))?
        {
            return Ok(link);
        }
        context.system.launch(context, server).await
    }

    async fn attempt(&self, era: Era, deadline: Instant) -> Result<Rc<Connection>, HandshakeError> {
        let (began, context) = (Instant::now(), self.context);
        let launching = self.launch(era, deadline);
        let link = launching.await.map_err(HandshakeError::Unreachable)?;
        let fields = (era == Era::Modern).then(|| self.hello.protocol_fields(None));
        let connection =
            lifetime::start(link, &self.server.id, context, fields, self.client.clone());
        let guard = StopOnDrop::new(&connection);
        if context.brokers.is_some()
            && let Some(candidate) =
                sharing::Candidate::of(self.server, self.hello, &context.environment)
        {
            connection.set_candidate(candidate);
        }
        let (generation, pid) = (self.generation, connection.pid());
        connection.record(Event::Start { generation, pid });
        (self.on_step)(Step::Started(Rc::clone(&connection)));
        let outcome = timeout_at(deadline, initialize(&connection, self.hello)).await;
        let no_answer =
            || diagnose::no_answer(began.elapsed(), &connection.output(), &self.server.launch);
        let outcome = outcome.map_err(|_| HandshakeError::Silent(no_answer()))?;
        // The relaunch may need the port or lock that this process holds.
        if let Err(HandshakeError::Refused(_)) = outcome {
            connection.close().await;
        }
        outcome?;
        guard.disarm();
        (self.on_step)(Step::Initialized);
        Ok(connection)
    }
}
