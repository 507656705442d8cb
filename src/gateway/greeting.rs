//! The start of a host's visit: launching the servers, the handshake, and the lists.

use std::time::Duration;

use super::Gateway;
use super::requests::Method;
use crate::catalog::{Kind, cache};
use crate::downstream::{Offer, Start, Task};
use crate::files::off_thread;
use crate::protocol::capabilities::{self, Abilities};
use crate::protocol::translate::NO_CACHING;
use crate::protocol::{Era, LATEST_LEGACY, LEGACY_VERSIONS, OUR_INFO, meta, supported_versions};
use crate::wire::{Json, Message, quote};

/// How long `initialize` waits for servers' instructions.
const GREETING_WAIT: Duration = Duration::from_secs(1);

/// The two waits for servers. Each is over when its timer is gone.
#[derive(Default)]
pub struct Startup {
    greeting: Option<Task>,
    lists: Option<Task>,
}

impl Startup {
    pub fn is_running(&self) -> bool {
        self.lists.is_some()
    }
}

impl Gateway {
    /// Learns what an early request says of the host, and launches the servers on the first
    /// that tells its capabilities.
    pub(super) fn meet_host(
        &mut self,
        method: Method,
        era: Era,
        request: &Message<'_>,
        stated: Option<Json<'_>>,
    ) {
        let capabilities = match method {
            Method::Discover | Method::Ping | Method::Unknown => return,
            Method::Initialize => request.param("capabilities"),
            _ => stated,
        };
        let capabilities = capabilities.unwrap_or(Json::EMPTY_OBJECT);
        if method == Method::Initialize || self.offer.is_none() {
            (self.host.era, self.host.abilities) = (era, Abilities::of(capabilities));
        }
        match method {
            Method::Initialize => self.host.awaits_greeting = true,
            _ => self.host_moved_on(),
        }
        if self.offer.is_none() {
            let mut offer = Offer::new(capabilities.raw());
            (offer.era, offer.legacy_version) = (era, agreed_version(request));
            self.launch(offer);
        }
    }

    pub(super) fn host_moved_on(&mut self) {
        self.host.has_moved_on = true;
        self.release_questions();
    }

    fn launch(&mut self, offer: Offer) {
        if self.start == Start::Cached {
            let (dirs, capabilities) = (self.context.dirs.clone(), offer.capabilities().to_owned());
            tokio::task::spawn_local(off_thread(move || {
                cache::remember_capabilities(&dirs, &capabilities)
            }));
        }
        self.offer = Some(offer);
        let list_wait = self.config.settings.startup_wait;
        self.startup.greeting = Some(self.after(GREETING_WAIT.min(list_wait), |gateway| {
            gateway.startup.greeting = None;
            gateway.retry_waiting();
        }));
        self.startup.lists = Some(self.after(list_wait, |gateway| {
            gateway.startup = Startup::default();
            gateway.retry_waiting();
        }));
        self.follow_config();
    }

    /// Ends each wait as soon as no server is left to wait for.
    pub(super) fn check_startup(&mut self) {
        if self.startup.is_running() {
            let mut awaited = self
                .roster
                .servers()
                .filter(|server| server.is_awaited())
                .peekable();
            if awaited.peek().is_none() {
                self.startup = Startup::default();
            } else if awaited.all(|server| server.listing().is_some()) {
                self.startup.greeting = None;
            }
        }
    }

    pub(super) fn initialize(&mut self, number: u64, request: &Message<'_>) {
        if self.startup.greeting.is_some() {
            return self.wait_for_startup(number, request);
        }
        let result = format!(
            r#"{{"protocolVersion":"{}","capabilities":{},"serverInfo":{OUR_INFO}{}}}"#,
            agreed_version(request),
            capabilities::ours(Era::Legacy),
            self.instructions()
        );
        self.answer(number, &result);
        self.host.end_greeting();
        self.release_questions();
    }

    pub(super) fn discover(&mut self, number: u64) {
        let result = format!(
            r#"{{"supportedVersions":{},"capabilities":{},"_meta":{{"{}":{OUR_INFO}}}{},{NO_CACHING}}}"#,
            serde_json::Value::from(supported_versions()),
            capabilities::ours(Era::Modern),
            meta::SERVER_INFO,
            self.instructions()
        );
        self.answer(number, &result);
    }

    fn instructions(&self) -> String {
        match self.catalog.instructions() {
            merged if merged.is_empty() => merged,
            merged => format!(r#","instructions":{}"#, quote(&merged)),
        }
    }

    pub(super) fn list(&mut self, number: u64, kind: Kind, era: Era, request: &Message<'_>) {
        if self.startup.is_running() {
            return self.wait_for_startup(number, request);
        }
        let mut result = format!(r#"{{"{}":["#, kind.field());
        self.catalog.write_list(kind, era, &mut result);
        match kind {
            Kind::Tools => self.write_own_tools(&mut result),
            Kind::Resources | Kind::Templates => self.catalog.settle(),
            Kind::Prompts => {}
        }
        result.push(']');
        if era == Era::Modern {
            result += &format!(
                r#","_meta":{{"{}":{OUR_INFO}}},{NO_CACHING}"#,
                meta::SERVER_INFO
            );
        }
        result.push('}');
        self.answer(number, &result);
        self.roster
            .servers()
            .for_each(|server| server.refresh(kind));
    }
}

/// The host's version if we speak it, else our latest that has a handshake.
fn agreed_version(initialize: &Message<'_>) -> &'static str {
    let asked = initialize.param("protocolVersion");
    let known = LEGACY_VERSIONS
        .into_iter()
        .find(|version| asked.is_some_and(|asked| asked.is(version)));
    known.unwrap_or(LATEST_LEGACY)
}
