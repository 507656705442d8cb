//! Finds the server for a request, or the reason why it must wait or fail.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::{Calls, Destination};
use super::routable::{Routable, required};
use super::tasks::Tasks;
use super::waiting::{Wait, Waited};
use crate::catalog::{Catalog, Kind, ServerKey};
use crate::config::MEMO_ID;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Server, State};
use crate::gateway::servers::{ServerRegistry, Slot, Startup};
use crate::gateway::session::Answer;
use crate::protocol::capabilities::TASKS_EXTENSION;
use crate::protocol::{Era, code};
use crate::wire::{Message, quote};

/// A call that has been open this long may well hang, so a hand-over holds no others up for it.
const LONG_CALL: Duration = Duration::from_secs(5);
const MAX_QUOTED_BYTES: usize = 2048;

/// Why a request goes to no server now.
#[derive(Debug, PartialEq, Eq)]
pub enum Unrouted {
    Answer(Answer),
    Wait(Wait),
}

pub type Routed<T> = Result<T, Unrouted>;

impl From<Answer> for Unrouted {
    fn from(answer: Answer) -> Self {
        Self::Answer(answer)
    }
}

impl From<Wait> for Unrouted {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

/// A read-only view, for one request.
pub struct Router<'a> {
    pub catalog: &'a Catalog,
    pub servers: &'a ServerRegistry,
    pub startup: &'a Startup,
    pub calls: &'a Calls,
    pub waited: Option<Waited>,
}

impl Router<'_> {
    pub fn wait_for_startup(&self) -> Routed<()> {
        Ok(self.startup.is_over().then_some(()).ok_or(Wait::Startup)?)
    }

    /// Waits once, briefly. After that the request is routed on what is known.
    pub fn wait_to_settle(&self, server: ServerKey) -> Routed<()> {
        match self.waited == Some(Waited::TimedOut(Wait::Settling(server))) {
            true => Ok(()),
            false => Err(Wait::Settling(server).into()),
        }
    }

    /// For a call that passes only because its tool is marked read-only, which may just have changed.
    pub fn wait_for_current_tools(&self, to: &Destination) -> Routed<()> {
        if to.connection.list_changes().is_fresh(Kind::Tools) {
            return Ok(());
        }
        self.wait_to_settle(to.key)?;
        let cause = "its tools have changed and it has not listed them yet, so this one may no longer be read-only; this call was not sent";
        let why = Diagnosis::new("not-ready", cause, "try again shortly");
        Err(to.failure(&why).into())
    }

    pub fn prompt(&self, request: &mut Routable<'_>) -> Routed<ServerKey> {
        let (written, name) = required(request.prompt_name(), "the prompt's name is missing")?;
        let route = self.catalog.prompt(&name);
        let route = route.ok_or_else(|| self.missing("prompt", &name, Answer::invalid_params))?;
        Ok(request.follow(route, written))
    }

    /// The server and its own URI.
    pub fn resource(&self, request: &mut Routable<'_>) -> Routed<(ServerKey, String)> {
        let (written, uri) = request.required_uri()?;
        let Some((server, original)) = find_resource(self.catalog, self.servers, &uri) else {
            let named = quoted(&uri);
            let why = format!("no server has the resource {named}; list the resources again");
            let uri = (uri.len() <= MAX_QUOTED_BYTES).then(|| uri.into_owned());
            return Err(Answer::NoResource(why, uri).into());
        };
        if original != uri {
            request.edits.replace(written, quote(&original));
        }
        Ok((server, original))
    }

    /// A running task stays on its connection, even when that server has been replaced.
    pub fn task(&self, tasks: &Tasks, request: &mut Routable<'_>) -> Routed<Destination> {
        let (written, id) = required(request.message.param("taskId"), "params.taskId is missing")?;
        let unknown = || Answer::invalid_params("no server is known to have this task").into();
        if let Some(owner) = tasks.owner(&id) {
            if owner.original != id {
                request.edits.replace(written, quote(&owner.original));
            }
            let running = tasks.running_on(&id).cloned();
            let to = running.map_or_else(|| self.destination(owner.server), Ok)?;
            // A later process may have given the same id to a task of its own.
            let is_same = tasks.exposed_id((to.key, to.connection.id()), &owner.original) == id;
            return is_same.then_some(to).ok_or_else(unknown);
        }
        request.require_tasks()?;
        self.wait_for_startup()?;
        // The task may be older than this run. It is routed only if just one server has tasks.
        let slots = self.servers.slots().iter();
        let mut candidates = slots.filter(|slot| has_tasks(slot, request.era));
        match (candidates.next(), candidates.next()) {
            (Some(only), None) => self.destination(only.key()),
            _ => Err(unknown()),
        }
    }

    /// For a name with no route. It may yet come, or be withheld, or its server may be down.
    /// `unknown` words the answer when none of that is so.
    pub fn missing(&self, noun: &str, name: &str, unknown: fn(&str) -> Answer) -> Unrouted {
        self.explain_missing(name).err().unwrap_or_else(|| {
            if let Some(why) = self.why_disabled(noun, name) {
                return unknown(&why).into();
            }
            let hint = match self.catalog.suggest(name).filter(|_| noun == "tool") {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "list the {noun}s again, or call `trunkline_status` to see each server's state"
                ),
            };
            unknown(&format!("there is no {noun} {}; {hint}", quoted(name))).into()
        })
    }

    /// The connection that can take a request for this server now.
    #[inline(always)]
    pub fn destination(&self, key: ServerKey) -> Routed<Destination> {
        let server = self.servers.slot(key).server();
        let ready = server.and_then(|server| Some((Rc::clone(server), server.connection()?)));
        let (server, connection) = ready.ok_or_else(|| self.wait_for(key))?;
        if server.is_retired() {
            self.during_hand_over(key, &server, &connection)?;
        }
        // A server that is still starting may have the first claim to one of this server's names.
        let is_unknown = |other| {
            (self.servers.slot(other).server()).is_some_and(|other| !other.status().is_known)
        };
        if !self.startup.is_over() && self.catalog.earlier_unprefixed(key).any(is_unknown) {
            return Err(Wait::Startup.into());
        }
        Ok(Destination {
            key,
            server,
            connection,
        })
    }

    /// A server that must stop for its successor takes no call, unless a task or a long call keeps
    /// it running anyway.
    fn during_hand_over(&self, key: ServerKey, old: &Server, open: &Connection) -> Routed<()> {
        let until = self.calls.on(open).map(|call| call.began + LONG_CALL).min();
        match old.usage().tasks() > 0 || until.is_some_and(|until| until <= Instant::now()) {
            true => Ok(()),
            false => Err(Wait::HandOver(key, until).into()),
        }
    }

    fn why_disabled(&self, noun: &str, name: &str) -> Option<String> {
        let owner = self
            .catalog
            .likely_owner(name)
            .map(|key| self.servers.slot(key));
        if let Some(slot) = owner.filter(|slot| slot.server().is_none() && !slot.is_held()) {
            let (name, id) = (quoted(name), slot.id());
            return Some(format!(
                "there is no {noun} {name}: its server `{id}` is disabled"
            ));
        }
        let why = self.catalog.why_hidden(name).filter(|_| noun == "tool")?;
        Some(format!("{}; {}", why.cause, why.hint))
    }

    fn explain_missing(&self, name: &str) -> Routed<()> {
        let Some(key) = self.catalog.likely_owner(name) else {
            return self.wait_for_unprefixed();
        };
        let (slot, id) = (self.servers.slot(key), self.servers.slot(key).id());
        if let Some(why) = self.catalog.withheld(name) {
            slot.server().inspect(|server| server.reload_pins());
            let text = format!("A tool of the server `{id}` is withheld: {why}");
            return Err(Answer::Failure(text).into());
        }
        match (slot.server().map(|server| server.state()), slot.problem()) {
            (None, Some(why)) => Err(Answer::server_failed(id, why).into()),
            (None, None) if slot.is_held() => self.wait_for_startup(),
            (Some(State::Ready(open)), _) if !open.list_changes().are_fresh() => {
                self.wait_to_settle(key)
            }
            (None | Some(State::Ready(_) | State::Draining(_) | State::Asleep), _) => Ok(()),
            (Some(State::Starting), _) => Err(self.wait_for(key)),
            _ if self.catalog.tool_count(key) > 0 => Ok(()),
            _ => Err(self.wait_for(key)),
        }
    }

    /// A name that the config gives to no server may be in the next list of any unprefixed one.
    fn wait_for_unprefixed(&self) -> Routed<()> {
        self.wait_for_startup()?;
        // One such wait is for all of them, or two servers could hand a request back and forth.
        let has_settled = matches!(self.waited, Some(Waited::TimedOut(Wait::Settling(_))));
        self.catalog.unprefixed().try_for_each(|key| {
            match self.servers.slot(key).server().map(|it| it.state()) {
                Some(State::Starting) => Err(self.wait_for(key)),
                Some(State::Ready(open)) if !has_settled && !open.list_changes().are_fresh() => {
                    Err(Wait::Settling(key).into())
                }
                _ => Ok(()),
            }
        })
    }

    /// For a server with no connection. Asks it to start, or fails if none is to be expected.
    fn wait_for(&self, key: ServerKey) -> Unrouted {
        let slot = self.servers.slot(key);
        let Some(server) = slot.server() else {
            return not_sent(slot).into();
        };
        let failed_starts = server.status().failed_starts;
        let has_failed_since = matches!(
            self.waited.map(Waited::wait),
            Some(Wait::FirstStart(same, earlier) | Wait::Restart(same, earlier))
                if same == key && earlier < failed_starts
        );
        let wait = match server.state() {
            _ if has_failed_since => return not_sent(slot).into(),
            State::Paused { until } if until > Instant::now() => return not_sent(slot).into(),
            State::Starting | State::Asleep | State::Draining(_) | State::Stopped => {
                Wait::FirstStart(key, failed_starts)
            }
            _ => Wait::Restart(key, failed_starts),
        };
        if self.waited == Some(Waited::TimedOut(wait)) {
            return not_sent(slot).into();
        }
        server.request_start();
        wait.into()
    }
}

/// The server and its own URI. One that nothing lists goes to the only server that could have it.
/// geek-memo lists all of its own, and a server that is off or has not listed yet could have any.
pub fn find_resource(
    catalog: &Catalog,
    servers: &ServerRegistry,
    uri: &str,
) -> Option<(ServerKey, String)> {
    let has_resources = |slot: &Slot| {
        let server = slot.server()?;
        let declared = server
            .connection()
            .map(|open| open.declares(&["resources"]));
        let listing = server.status().listing.clone()?;
        let is_listed = |kind: Kind| !listing.items(kind).is_empty();
        Some(declared.unwrap_or(is_listed(Kind::Resources) || is_listed(Kind::Templates)))
    };
    catalog.resource(uri).or_else(|| {
        let slots = servers.slots().iter().filter(|slot| slot.id() != MEMO_ID);
        let mut candidates = slots.filter(|slot| has_resources(slot) != Some(false));
        let only = candidates.next().filter(|_| candidates.next().is_none())?;
        has_resources(only).map(|_| (only.key(), uri.to_owned()))
    })
}

pub fn unknown_method(request: &Message<'_>) -> Answer {
    let why = format!("there is no method {}", quoted(&request.method_name()));
    Answer::Refusal(code::METHOD_NOT_FOUND, why)
}

fn has_tasks(slot: &Slot, era: Era) -> bool {
    let path: &[&str] = match era {
        Era::Legacy => &["tasks"],
        Era::Modern => &["extensions", TASKS_EXTENSION],
    };
    let connection = slot.server().and_then(|server| server.connection());
    connection.is_some_and(|connection| connection.era() == era && connection.declares(path))
}

fn not_sent(slot: &Slot) -> Answer {
    let failure = (slot.server()).and_then(|server| server.status().last_failure.clone());
    let mut why = failure.or(slot.problem().cloned()).unwrap_or_else(|| {
        let hint = "try again shortly, or run `trunkline doctor`";
        Diagnosis::new("not-ready", "it is not ready", hint)
    });
    why.cause += "; this call was not sent";
    Answer::server_failed(slot.id(), &why)
}

/// A name from the host, for an error. A long one is left out whole, because part of a secret
/// could not be masked.
fn quoted(name: &str) -> String {
    match name.len() {
        0..=MAX_QUOTED_BYTES => format!("`{name}`"),
        length => format!("with this name of {length} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::testing::{connection, set};
    use crate::gateway::testing::{SECOND, TestHost, TestServers};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_request_waits_fails_or_goes_on_by_the_state_of_its_server() {
        let (host, mut servers) = (TestHost::new(Era::Legacy), TestServers::new());
        let (key, (open, _peer)) = (ServerKey(0), connection(Era::Legacy).await);
        servers.run("first");
        let route = |state, waited| {
            set(&servers.server(), state, |_| ());
            let router = Router {
                catalog: &servers.catalog,
                servers: &servers.registry,
                startup: &Startup::Over,
                calls: &host.calls,
                waited,
            };
            router.destination(key).err()
        };
        let (restart, until) = (Wait::Restart(key, 0), Instant::now() + SECOND);
        assert_eq!(
            route(State::Asleep, None),
            Some(Wait::FirstStart(key, 0).into())
        );
        assert_eq!(route(State::Restarting, None), Some(restart.into()));
        for (state, waited) in [
            (State::Restarting, Some(Waited::TimedOut(restart))),
            (State::Paused { until }, None),
        ] {
            assert!(matches!(route(state, waited), Some(Unrouted::Answer(_))));
        }
        assert_eq!(route(State::Ready(Rc::clone(&open)), None), None);
        assert_eq!(
            route(State::Draining(open), None),
            Some(Wait::HandOver(key, None).into())
        );
    }
}
