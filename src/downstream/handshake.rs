//! From an entry to a connection: the launch, finding the server's era, and the greeting.

use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Connection, Context, Listener, Reply};
use crate::config::{self, Launch, Protocol, RemoteKind};
use crate::diagnose::{self, Diagnosis, Retry};
use crate::protocol::{
    Era, LATEST_LEGACY, MODERN, OUR_INFO, capabilities, compose, meta, translate,
};
use crate::transcript::Event;
use crate::transport::Link;
use crate::wire::{Json, compact};

/// A legacy server may never answer `server/discover`, so a guess gets only this long, beyond
/// the time that the server is known to need.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(10);

/// What the host can do, and so what a server is offered.
#[derive(Clone, Debug)]
pub struct Offer {
    capabilities: String,
    pub era: Era,
    /// A legacy server is asked for the host's own revision, so that its results suit the host.
    pub legacy_version: &'static str,
}

impl Offer {
    pub fn new(capabilities: &str) -> Self {
        let object = Json::parse(capabilities).filter(|value| value.is_object());
        Self {
            capabilities: compact(object.unwrap_or(Json::EMPTY_OBJECT).raw()).into_owned(),
            era: Era::Legacy,
            legacy_version: LATEST_LEGACY,
        }
    }

    pub fn capabilities(&self) -> &str {
        &self.capabilities
    }

    pub fn capabilities_for(&self, server: Era) -> String {
        let own = Json::parse(&self.capabilities).unwrap_or(Json::EMPTY_OBJECT);
        capabilities::offered(own, self.era, server)
    }
}

/// What a server said of itself. `capabilities` and `server_info` are JSON objects.
#[derive(Clone, Debug, Default)]
pub struct Greeting {
    pub era: Era,
    pub version: String,
    pub capabilities: String,
    pub server_info: String,
    pub instructions: Option<String>,
}

impl Greeting {
    pub fn declares(&self, path: &[&str]) -> bool {
        let value = Json::parse(&self.capabilities).and_then(|all| all.at(path));
        value.is_some_and(|value| value.is_object() || value.is_true())
    }
}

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

enum Failure {
    /// The server answered, but not as one of that era would.
    Refused(Diagnosis),
    Silent(Diagnosis),
    Unreachable(Diagnosis),
}

impl Failure {
    fn why(self) -> Diagnosis {
        let (Self::Refused(why) | Self::Silent(why) | Self::Unreachable(why)) = self;
        why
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

    /// Empty until the handshake is over.
    pub fn greeting(&self) -> &Greeting {
        static NONE_YET: LazyLock<Greeting> = LazyLock::new(Greeting::default);
        self.greeting.get().unwrap_or(&NONE_YET)
    }

    async fn greet(self: &Rc<Self>, offer: &Offer, era: Era) -> Result<(), Failure> {
        let offered = offer.capabilities_for(era);
        let (method, params) = match era {
            Era::Legacy => {
                let version = offer.legacy_version;
                let hello = format!(
                    r#"{{"protocolVersion":"{version}","capabilities":{offered},"clientInfo":{OUR_INFO}}}"#
                );
                ("initialize", hello)
            }
            Era::Modern => {
                self.protocol_fields
                    .get_or_init(|| translate::protocol_fields(&offered, OUR_INFO, None));
                ("server/discover", "{}".to_owned())
            }
        };
        let mut outcome = self.request(method, &params).await;
        if era == Era::Modern
            && matches!(&outcome, Ok(Reply::Error(error)) if asks_for_our_version(error))
        {
            outcome = self.request(method, &params).await;
        }
        let reply = outcome.map_err(|why| {
            let is_unreachable =
                matches!(&*why.code, "connection" | "tls") || why.retry == Retry::AfterLogin;
            if is_unreachable {
                Failure::Unreachable(why)
            } else {
                Failure::Silent(why)
            }
        })?;
        let text = reply.into_result(method).map_err(Failure::Refused)?;
        let result = Json::parse(&text).unwrap_or(Json::EMPTY_OBJECT);
        let (version, info) = match era {
            Era::Legacy => {
                self.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
                let version = result
                    .text("protocolVersion")
                    .unwrap_or(offer.legacy_version.into());
                (version, result.get("serverInfo"))
            }
            Era::Modern => {
                let mut versions = result
                    .get("supportedVersions")
                    .into_iter()
                    .flat_map(Json::items);
                if !versions.any(|version| version.is(MODERN)) {
                    let error =
                        compose::error_object(0, &format!("{MODERN} is not among its versions"));
                    return Err(Failure::Refused(diagnose::refused(method, &error)));
                }
                (MODERN.into(), result.at(&["_meta", meta::SERVER_INFO]))
            }
        };
        let object = |value: Option<Json<'_>>| {
            value
                .filter(|value| value.is_object())
                .unwrap_or(Json::EMPTY_OBJECT)
                .to_string()
        };
        let greeting = self.greeting.get_or_init(|| Greeting {
            era,
            version: version.into_owned(),
            capabilities: object(result.get("capabilities")),
            server_info: object(info),
            instructions: result.text("instructions").map(String::from),
        });
        self.context.recorder.event(
            self.peer,
            Event::Ready {
                protocol: greeting.version.clone(),
            },
        );
        Ok(())
    }
}

/// The specification has a client retry with a version that the refusal lists.
fn asks_for_our_version(error: &str) -> bool {
    let supported = Json::parse(error).and_then(|error| error.at(&["data", "supported"]));
    supported.is_some_and(|versions| versions.items().any(|version| version.is(MODERN)))
}
