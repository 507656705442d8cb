//! The host's roots. A stateless host can be asked for them only in reply to a call, while
//! legacy servers ask as soon as they start.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::answer::Answer;
use super::requests::Request;
use crate::downstream::Connection;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::protocol::ids::ConnectionId;
use crate::protocol::{Era, compose};
use crate::wire::{Json, Message};

const INPUT_KEY: &str = "trunkline.roots";
const LIST_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}"#;
/// How long calls wait for a server that has been told of new roots to ask for them.
const REQUEST_WAIT: Duration = Duration::from_millis(500);
/// How long they then wait for it to apply the answer, which it does not acknowledge.
const APPLY_WAIT: Duration = Duration::from_millis(100);

pub struct Roots {
    scheduler: Scheduler,
    /// A stateless host's latest answer.
    cached: Option<String>,
    /// Servers that have asked a legacy host, which they may do before they are ready.
    requesters: BTreeMap<ConnectionId, Rc<Connection>>,
    /// Servers that were given no roots, because the host could not be asked.
    outdated: BTreeMap<ConnectionId, Rc<Connection>>,
    /// Servers that have been told of a change, each with the timer that lets its calls go on.
    updating: BTreeMap<ConnectionId, Scheduled>,
}

impl Roots {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            scheduler: scheduler.clone(),
            cached: None,
            requesters: BTreeMap::new(),
            outdated: BTreeMap::new(),
            updating: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.outdated.is_empty() && self.updating.is_empty()
    }

    pub fn is_updating(&self, connection: &Connection) -> bool {
        self.updating.contains_key(&connection.id())
    }

    pub fn note_requester(&mut self, connection: &Rc<Connection>) {
        self.requesters
            .insert(connection.id(), Rc::clone(connection));
    }

    pub fn forget(&mut self, connection: ConnectionId) {
        self.requesters.remove(&connection);
        self.outdated.remove(&connection);
        self.updating.remove(&connection);
    }

    /// A legacy host's roots have changed.
    pub fn relay_list_changed(&self, ready: impl Iterator<Item = Rc<Connection>>) {
        ready
            .filter(|connection| {
                connection.era() == Era::Legacy && !self.requesters.contains_key(&connection.id())
            })
            .chain(self.requesters.values().cloned())
            .for_each(|connection| connection.send(LIST_CHANGED));
    }

    pub fn answer_from_cache(&mut self, from: &Rc<Connection>, id: Json<'_>) {
        from.send(&compose::result(
            id,
            self.cached.as_deref().unwrap_or(r#"{"roots":[]}"#),
        ));
        if self.is_updating(from) {
            self.hold_calls(from.id(), APPLY_WAIT);
        } else if self.cached.is_none() {
            self.outdated.insert(from.id(), Rc::clone(from));
        }
    }

    /// Takes a stateless host's answer. `informed` is a server that has it already.
    pub fn update(&mut self, answer: Json<'_>, informed: Option<ConnectionId>) {
        self.cached = Some(answer.to_string());
        for (id, connection) in std::mem::take(&mut self.outdated) {
            if informed != Some(id) {
                connection.send(LIST_CHANGED);
                self.hold_calls(id, REQUEST_WAIT);
            }
        }
    }

    /// Turns a call to a server that lacks the roots into `input_required`, and takes them from
    /// the retry.
    pub fn fetch_first(
        &mut self,
        to: &Connection,
        open: &Request,
        request: &Message<'_>,
    ) -> Result<(), Answer> {
        let can_fetch =
            open.era == Era::Modern && open.method.takes_input() && open.capabilities.roots;
        if can_fetch && self.outdated.contains_key(&to.id()) {
            let ask = || {
                Answer::InputRequired(format!(r#""{INPUT_KEY}":{{"method":"roots/list"}}"#), None)
            };
            let answer = request
                .param("inputResponses")
                .ok_or_else(ask)?
                .get(INPUT_KEY);
            answer
                .filter(|answer| answer.is_object())
                .inspect(|answer| self.update(*answer, None));
        }
        Ok(())
    }

    fn hold_calls(&mut self, connection: ConnectionId, wait: Duration) {
        let timer = self.scheduler.after(wait, Event::RootsWaitOver(connection));
        self.updating.insert(connection, timer);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{SECOND, TestHost, destination, value};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_server_that_asked_too_early_gets_the_roots_before_its_first_call() {
        let mut host = TestHost::operating(Era::Modern).await;
        let (to, mut server) = destination(Era::Legacy).await;
        let mut roots = Roots::new(&host.events.scheduler);
        roots.answer_from_cache(&to.connection, value(1.into()));
        assert_eq!(server.take().await[0]["result"], json!({"roots": []}));

        let answer = json!({"roots": [{"uri": "file:///a"}]});
        let mut call = |params| {
            let (key, request) = host.request("tools/call", params);
            roots.fetch_first(&to.connection, host.session.request(key).unwrap(), &request)
        };
        assert!(matches!(call(json!({})), Err(Answer::InputRequired(..))));
        assert_eq!(call(json!({"inputResponses": {INPUT_KEY: answer}})), Ok(()));
        assert!(roots.is_updating(&to.connection));
        roots.answer_from_cache(&to.connection, value(2.into()));
        assert_eq!(server.take().await[1]["result"], answer);
        assert_eq!(
            host.events.within(SECOND).await,
            [Event::RootsWaitOver(to.connection.id())]
        );
    }
}
