//! The first exchange with a server, in either era: what it is offered and what it says of itself.

use std::rc::Rc;
use std::sync::LazyLock;

use super::{Connection, Reply};
use crate::catalog::cache;
use crate::diagnose::{self, Diagnosis, Retry};
use crate::files::{Dirs, off_thread_in_turn};
use crate::protocol::{
    Era, LATEST_LEGACY, MODERN, OUR_INFO, capabilities, compose, meta, translate,
};
use crate::transcript::Event;
use crate::wire::{Json, compact};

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

    /// What the last host offered, so that a command sees the lists that the host will be given.
    pub async fn usual(dirs: &Dirs) -> Self {
        let dirs = dirs.clone();
        Self::new(&off_thread_in_turn(move || cache::last_capabilities(&dirs)).await)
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

pub(super) enum Failure {
    /// The server answered, but not as one of that era would.
    Refused(Diagnosis),
    Silent(Diagnosis),
    Unreachable(Diagnosis),
}

impl Failure {
    pub(super) fn why(self) -> Diagnosis {
        let (Self::Refused(why) | Self::Silent(why) | Self::Unreachable(why)) = self;
        why
    }
}

impl Connection {
    /// Empty until the handshake is over.
    pub fn greeting(&self) -> &Greeting {
        static NONE_YET: LazyLock<Greeting> = LazyLock::new(Greeting::default);
        self.greeting.get().unwrap_or(&NONE_YET)
    }

    pub(super) async fn greet(self: &Rc<Self>, offer: &Offer, era: Era) -> Result<(), Failure> {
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
