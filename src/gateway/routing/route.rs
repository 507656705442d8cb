//! Finds the server for a request, or the reason why it must wait or fail.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout};

use super::calls::{Calls, Destination};
use super::tasks::Tasks;
use super::waiting::{Wait, Waited};
use crate::catalog::{Catalog, Route, ServerKey};
use crate::diagnose::Diagnosis;
use crate::downstream::{self, Connection, Server, State};
use crate::gateway::events::Event;
use crate::gateway::servers::{ServerRegistry, Slot, Startup};
use crate::gateway::session::{Answer, Method};
use crate::protocol::capabilities::TASKS_EXTENSION;
use crate::protocol::ids::RequestKey;
use crate::protocol::{Era, code};
use crate::wire::{Json, Message, Splice, quote};

/// A call that has been open this long may well hang, so a hand-over holds no others up for it.
const LONG_CALL: Duration = Duration::from_secs(5);
const TASK_LIST_TIMEOUT: Duration = Duration::from_secs(10);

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
    pub fn after_startup(&self) -> Routed<()> {
        self.startup
            .is_over()
            .then_some(())
            .ok_or(Wait::Startup.into())
    }

    /// Waits once, briefly. After that the request is routed on what is known.
    pub fn settle(&self, server: ServerKey) -> Routed<()> {
        let wait = Wait::Settling(server);
        (self.waited == Some(Waited::TimedOut(wait)))
            .then_some(())
            .ok_or(wait.into())
    }

    pub fn prompt(&self, name: Option<Json<'_>>, edits: &mut Splice<'_>) -> Routed<ServerKey> {
        let (written, name) = required(name, "the prompt's name is missing")?;
        let route = self
            .catalog
            .prompt(&name)
            .ok_or_else(|| self.missing("prompt", &name, Answer::invalid_params))?;
        Ok(follow(route, written, edits))
    }

    /// The server and its own URI.
    pub fn resource(
        &self,
        uri: Option<Json<'_>>,
        era: Era,
        edits: &mut Splice<'_>,
    ) -> Routed<(ServerKey, String)> {
        let (written, uri) = required(uri, "the resource's uri is missing")?;
        // Until every list is in, another server may turn out to hold this URI.
        self.after_startup()?;
        let Some((server, original)) = self.catalog.resource(&uri) else {
            let code = match era {
                Era::Legacy => code::RESOURCE_NOT_FOUND,
                Era::Modern => code::INVALID_PARAMS,
            };
            let why = format!(
                "no server has the resource {}; list the resources again",
                quoted(&uri)
            );
            return Err(Answer::Refusal(code, why).into());
        };
        if original != uri {
            edits.replace(written, quote(&original));
        }
        Ok((server, original))
    }

    /// A running task stays on its connection, even when that server has been replaced.
    pub fn task(
        &self,
        tasks: &Tasks,
        era: Era,
        request: &Message<'_>,
        edits: &mut Splice<'_>,
    ) -> Routed<Destination> {
        let (written, id) = required(request.param("taskId"), "params.taskId is missing")?;
        if let Some((server, original)) = tasks.owner(&id) {
            if original != id {
                edits.replace(written, quote(original));
            }
            return tasks
                .running_on(&id)
                .map_or_else(|| self.destination(server), |to| Ok(to.clone()));
        }
        self.after_startup()?;
        // The task may be older than this run. It is routed only if just one server has tasks.
        let current = self
            .servers
            .slots()
            .iter()
            .filter_map(|slot| Some((slot.key(), slot.server()?.connection()?)));
        let mut candidates = current.filter(|(_, connection)| has_tasks(connection, era));
        match (candidates.next(), candidates.next()) {
            (Some((server, _)), None) => self.destination(server),
            _ => Err(Answer::invalid_params("no server is known to have this task").into()),
        }
    }

    /// For a name with no route. It may yet come, or be withheld, or its server may be down.
    /// `unknown` words the answer when none of that is so.
    pub fn missing(&self, noun: &str, name: &str, unknown: fn(&str) -> Answer) -> Unrouted {
        self.explain_missing(name).err().unwrap_or_else(|| {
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
    #[inline]
    pub fn destination(&self, key: ServerKey) -> Routed<Destination> {
        let server = self.servers.slot(key).server();
        let Some((server, connection)) =
            server.and_then(|server| Some((server, server.connection()?)))
        else {
            return Err(self.wait_for(key));
        };
        if server.is_retired() {
            self.during_hand_over(key, server, &connection)?;
        }
        // A server that is still starting may have the first claim to one of this server's names.
        let is_unknown = |rival| {
            self.servers
                .slot(rival)
                .server()
                .is_some_and(|rival| !rival.status().is_known)
        };
        if !self.startup.is_over() && self.catalog.earlier_unprefixed(key).any(is_unknown) {
            return Err(Wait::Startup.into());
        }
        Ok(Destination {
            key,
            server: Rc::clone(server),
            connection,
        })
    }

    /// A server that must stop for its successor takes no call, unless a task or a long call keeps
    /// it running anyway.
    fn during_hand_over(
        &self,
        key: ServerKey,
        server: &Server,
        connection: &Connection,
    ) -> Routed<()> {
        let until = self
            .calls
            .iter_on(connection)
            .map(|(_, call)| call.began + LONG_CALL)
            .min();
        match server.usage().tasks() > 0 || until.is_some_and(|until| until <= Instant::now()) {
            true => Ok(()),
            false => Err(Wait::HandOver { server: key, until }.into()),
        }
    }

    fn explain_missing(&self, name: &str) -> Routed<()> {
        let Some(key) = self.catalog.likely_owner(name) else {
            return self.after_startup();
        };
        let slot = self.servers.slot(key);
        if let Some(why) = self.catalog.withheld(name) {
            slot.server().inspect(|server| server.reload_pins());
            return Err(Answer::Failure(format!(
                "A tool of the server `{}` is withheld: {why}",
                slot.id()
            ))
            .into());
        }
        match slot.server().map(|server| server.state()) {
            None => slot.problem().map_or(Ok(()), |why| {
                Err(Answer::server_failed(slot.id(), why).into())
            }),
            Some(State::Ready(connection)) if !connection.list_changes().are_fresh() => {
                self.settle(key)
            }
            Some(State::Ready(_) | State::Draining(_) | State::Asleep) => Ok(()),
            Some(State::Starting) => Err(self.wait_for(key)),
            Some(_) if self.catalog.tool_count(key) > 0 => Ok(()),
            Some(_) => Err(self.wait_for(key)),
        }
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
            Some(Wait::FirstStart { server, failed_starts: earlier } | Wait::Restart { server, failed_starts: earlier })
                if server == key && earlier < failed_starts
        );
        let wait = match server.state() {
            _ if has_failed_since => return not_sent(slot).into(),
            State::Paused { until } if until > Instant::now() => return not_sent(slot).into(),
            State::Starting | State::Asleep | State::Draining(_) | State::Stopped => {
                Wait::FirstStart {
                    server: key,
                    failed_starts,
                }
            }
            _ => Wait::Restart {
                server: key,
                failed_starts,
            },
        };
        if self.waited == Some(Waited::TimedOut(wait)) {
            return not_sent(slot).into();
        }
        server.request_start();
        wait.into()
    }
}

/// What a `prompts/get`, `resources/read` or `completion/complete` is about.
pub enum Subject<'a> {
    Prompt(Option<Json<'a>>),
    Resource(Option<Json<'a>>),
}

pub fn subject<'a>(method: Method, request: &Message<'a>) -> Subject<'a> {
    let in_ref = |key: &str| request.param("ref")?.get(key);
    match method {
        Method::GetPrompt => Subject::Prompt(request.name),
        Method::Read => Subject::Resource(request.param("uri")),
        _ if in_ref("uri").is_some() => Subject::Resource(in_ref("uri")),
        _ => Subject::Prompt(in_ref("name")),
    }
}

/// A string parameter, as written and decoded.
#[inline]
pub fn required<'a>(
    value: Option<Json<'a>>,
    why: &str,
) -> Result<(Json<'a>, Cow<'a, str>), Answer> {
    value
        .and_then(|value| Some((value, value.as_str()?)))
        .ok_or_else(|| Answer::invalid_params(why))
}

/// Puts the server's own name in place of the exposed one.
#[inline]
pub fn follow(route: &Route, written: Json<'_>, edits: &mut Splice<'_>) -> ServerKey {
    edits.replace(written, String::from(&*route.original));
    route.server
}

pub fn unknown_method(request: &Message<'_>) -> Answer {
    Answer::Refusal(
        code::METHOD_NOT_FOUND,
        format!("there is no method {}", quoted(&request.method_name())),
    )
}

/// Sends `tasks/list` to every server that has it, draining ones included.
pub fn list_tasks(
    request: RequestKey,
    servers: &ServerRegistry,
) -> impl Future<Output = Event> + use<> {
    let connections = servers.slots().iter().flat_map(|slot| {
        slot.servers()
            .filter_map(|server| Some((slot.key(), server.connection()?)))
    });
    let lists = connections
        .filter(|(_, connection)| {
            connection.era() == Era::Legacy
                && connection.initialize_result().declares(&["tasks", "list"])
        })
        .map(async |(key, connection)| {
            let list = timeout(
                TASK_LIST_TIMEOUT,
                downstream::read_pages(&connection, "tasks/list", "tasks"),
            )
            .await;
            (
                key,
                connection.id(),
                list.ok().and_then(Result::ok).unwrap_or_default().items,
            )
        });
    let lists = join_all(lists.collect::<Vec<_>>());
    async move { Event::TasksListed(request, lists.await) }
}

fn has_tasks(connection: &Connection, era: Era) -> bool {
    let path: &[&str] = match era {
        Era::Legacy => &["tasks"],
        Era::Modern => &["extensions", TASKS_EXTENSION],
    };
    connection.era() == era && connection.initialize_result().declares(path)
}

fn not_sent(slot: &Slot) -> Answer {
    let failure = slot
        .server()
        .and_then(|server| server.status().last_failure.clone());
    let mut why = failure.or(slot.problem().cloned()).unwrap_or_else(|| {
        Diagnosis::new(
            "not-ready",
            "it is not ready",
            "try again shortly, or run `trunkline doctor`",
        )
    });
    why.cause += "; this call was not sent";
    Answer::server_failed(slot.id(), &why)
}

/// A name from the host, for an error. A long one is left out whole, because part of a secret
/// could not be masked.
fn quoted(name: &str) -> String {
    match name.len() {
        0..=2048 => format!("`{name}`"),
        length => format!("with this name of {length} bytes"),
    }
}
