//! From an entry to a connection: the launch, and finding the server's era.

use super::Offer;
use super::handshake::Failure;
use super::{Connection, Context, Listener};
use crate::config::{self, Launch, Protocol, RemoteKind};
use crate::diagnose::{self, Diagnosis};
use crate::protocol::Era;
use crate::transcript::Event;
use crate::transport::Link;
use std::rc::Rc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// A legacy server may never answer `server/discover`, so a guess gets only this long, beyond
/// the time that the server is known to need.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(10);

pub enum Step {
    /// Comes again if the server is relaunched for the other era.
    Started(Rc<Connection>),
    Greeted,
}

/// One try at opening a server.
pub(super) struct Opening<'a> {
    pub context: &'a Context,
    pub server: &'a config::Server,
    pub offer: &'a Offer,
    pub on_step: &'a dyn Fn(Step),
    pub listener: Option<Rc<dyn Listener>>,
    pub remembered_era: Option<Era>,
    pub generation: u32,
}

/// Stops a server whose start fails or is abandoned.
pub(super) struct StopOnDrop(pub Option<Rc<Connection>>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|connection| connection.stop());
    }
}

impl Opening<'_> {
    pub async fn run(&self) -> Result<Rc<Connection>, Diagnosis> {
        let began = Instant::now();
        let deadline = began + self.server.start_timeout;
        let remote = match &self.server.launch {
            Launch::Remote(remote) => Some(remote),
            _ => None,
        };
        let only = match self.server.protocol {
            Some(Protocol::Modern) => Some(Era::Modern),
            Some(Protocol::Legacy) => Some(Era::Legacy),
            None => remote
                .filter(|remote| remote.kind == Some(RemoteKind::Sse))
                .map(|_| Era::Legacy),
        };
        if let Some(era) = only {
            return self.attempt(era, deadline).await.map_err(Failure::why);
        }
        // The specification would probe first over stdio too, but the probe kills real servers.
        let first = self.remembered_era.unwrap_or(if remote.is_some() {
            Era::Modern
        } else {
            Era::Legacy
        });
        let is_guess = first == Era::Modern && self.remembered_era.is_none();
        let limit = if is_guess {
            deadline.min(began + DISCOVER_PATIENCE)
        } else {
            deadline
        };
        match (first, self.attempt(first, limit).await) {
            (_, Ok(connection)) => Ok(connection),
            (Era::Legacy, Err(Failure::Refused(why))) => {
                let limit = deadline.min(Instant::now() + began.elapsed() + DISCOVER_PATIENCE);
                self.attempt(Era::Modern, limit).await.map_err(|_| why)
            }
            (Era::Legacy, Err(failure)) | (_, Err(failure @ Failure::Unreachable(_))) => {
                Err(failure.why())
            }
            (Era::Modern, Err(failure)) if Instant::now() >= deadline => Err(failure.why()),
            (Era::Modern, Err(_)) => self
                .attempt(Era::Legacy, deadline)
                .await
                .map_err(Failure::why),
        }
    }

    async fn attempt(&self, era: Era, deadline: Instant) -> Result<Rc<Connection>, Failure> {
        let began = Instant::now();
        let launching = self.context.launcher.launch(self.context, self.server);
        let link = launching.await.map_err(Failure::Unreachable)?;
        let connection =
            Connection::start(link, &self.server.id, self.context, self.listener.clone());
        let mut guard = StopOnDrop(Some(Rc::clone(&connection)));
        let start = Event::Start {
            generation: self.generation,
            pid: connection.pid,
        };
        self.context.recorder.event(connection.peer, start);
        (self.on_step)(Step::Started(Rc::clone(&connection)));
        match timeout_at(deadline, connection.greet(self.offer, era)).await {
            Ok(Ok(())) => {}
            // The relaunch may need the port or lock that this process holds.
            Ok(Err(refusal @ Failure::Refused(_))) => {
                connection.close().await;
                return Err(refusal);
            }
            Ok(Err(failure)) => return Err(failure),
            Err(_) => {
                return Err(Failure::Silent(diagnose::no_answer(
                    began.elapsed(),
                    &connection.output(),
                )));
            }
        }
        guard.0 = None;
        (self.on_step)(Step::Greeted);
        Ok(connection)
    }
}

impl Connection {
    /// Launches a server on its own, with no host behind it.
    pub async fn open(
        context: &Context,
        server: &config::Server,
        offer: &Offer,
        on_step: &dyn Fn(Step),
    ) -> Result<Rc<Self>, Diagnosis> {
        let opening = Opening {
            context,
            server,
            offer,
            on_step,
            listener: None,
            remembered_era: None,
            generation: 1,
        };
        opening.run().await
    }

    /// Greets whatever is at the other end of a link.
    pub async fn over(
        link: Link,
        name: &str,
        context: &Context,
        offer: &Offer,
        era: Era,
    ) -> Result<Rc<Self>, Diagnosis> {
        let connection = Self::start(link, name, context, None);
        let mut guard = StopOnDrop(Some(Rc::clone(&connection)));
        connection.greet(offer, era).await.map_err(Failure::why)?;
        guard.0 = None;
        Ok(connection)
    }
}
