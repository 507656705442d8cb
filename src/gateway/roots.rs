//! The host's roots. A stateless host can be asked for them only in reply to a call, while
//! legacy servers ask as soon as they start.

use std::rc::Rc;
use std::time::Duration;

use super::Gateway;
use crate::catalog::ServerKey;
use crate::downstream::{Connection, Task};
use crate::protocol::{Era, compose};
use crate::wire::{Json, Message};

const INPUT_KEY: &str = "trunkline.roots";
/// How long calls wait for a server that has been told of new roots to ask for them.
const ASKING_WAIT: Duration = Duration::from_millis(500);
/// How long they then wait for it to act on the answer, which it does not acknowledge.
const ACTING_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Roots {
    /// The host's latest answer.
    known: Option<String>,
    /// Servers that have asked a legacy host, which they may do before they are ready.
    askers: Vec<Rc<Connection>>,
    /// Servers that were answered without asking the host.
    guessed_for: Vec<Rc<Connection>>,
    /// Servers that have been told of a change, each with the timer that lets its calls go on.
    told: Vec<(Rc<Connection>, Task)>,
}

impl Roots {
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.guessed_for.is_empty() && self.told.is_empty()
    }

    pub fn note_asker(&mut self, connection: &Rc<Connection>) {
        if !includes(&self.askers, connection) {
            self.askers.push(Rc::clone(connection));
        }
    }

    pub fn forget(&mut self, connection: &Rc<Connection>) {
        self.askers.retain(|other| !Rc::ptr_eq(other, connection));
        self.guessed_for
            .retain(|other| !Rc::ptr_eq(other, connection));
        self.told
            .retain(|(other, _)| !Rc::ptr_eq(other, connection));
    }

    fn has_told(&self, connection: &Rc<Connection>) -> bool {
        self.told
            .iter()
            .any(|(other, _)| Rc::ptr_eq(other, connection))
    }
}

impl Gateway {
    /// A legacy host's roots have changed.
    pub(super) fn announce_roots(&self) {
        let connections = self
            .roster
            .servers()
            .filter_map(|server| server.connection());
        connections
            .filter(|connection| {
                connection.era() == Era::Legacy && !includes(&self.roots.askers, connection)
            })
            .chain(self.roots.askers.iter().cloned())
            .for_each(|connection| announce(&connection));
    }

    /// Answers a server that asks because we told it to. Returns whether that was so.
    pub(super) fn answer_with_fresh_roots(&mut self, from: &Rc<Connection>, id: Json<'_>) -> bool {
        let was_told = self.roots.has_told(from);
        if was_told {
            self.answer_with_known_roots(from, id);
            self.hold_calls(from, ACTING_WAIT);
        }
        was_told
    }

    pub(super) fn answer_with_known_roots(&mut self, from: &Rc<Connection>, id: Json<'_>) {
        from.send(&compose::result(
            id,
            self.roots.known.as_deref().unwrap_or(r#"{"roots":[]}"#),
        ));
        if self.roots.known.is_none() && !includes(&self.roots.guessed_for, from) {
            self.roots.guessed_for.push(Rc::clone(from));
        }
    }

    /// `informed` is a server that has this answer already.
    pub(super) fn learn_roots(&mut self, answer: Json<'_>, informed: Option<&Rc<Connection>>) {
        self.roots.known = Some(answer.to_string());
        for connection in std::mem::take(&mut self.roots.guessed_for) {
            if !informed.is_some_and(|informed| Rc::ptr_eq(informed, &connection)) {
                announce(&connection);
                self.hold_calls(&connection, ASKING_WAIT);
            }
        }
    }

    /// Keeps a call from a server that works with guessed roots. Returns whether it was kept.
    pub(super) fn fetch_roots_first(
        &mut self,
        number: u64,
        key: ServerKey,
        to: &Rc<Connection>,
        request: &Message<'_>,
    ) -> bool {
        let can_fetch = self.requests.get(number).is_some_and(|open| {
            open.era == Era::Modern && open.method.takes_input() && open.abilities.roots
        });
        if can_fetch && includes(&self.roots.guessed_for, to) {
            let Some(answers) = request.param("inputResponses") else {
                self.require_input(
                    number,
                    &format!(r#""{INPUT_KEY}":{{"method":"roots/list"}}"#),
                    None,
                );
                return true;
            };
            if let Some(answer) = answers.get(INPUT_KEY).filter(|answer| answer.is_object()) {
                self.learn_roots(answer, None);
            }
        }
        self.roots.has_told(to) && self.linger(number, key, request)
    }

    fn hold_calls(&mut self, connection: &Rc<Connection>, wait: Duration) {
        self.roots.forget(connection);
        let held = Rc::clone(connection);
        let timer = self.after(wait, move |gateway| {
            gateway.roots.forget(&held);
            gateway.retry_waiting();
        });
        self.roots.told.push((Rc::clone(connection), timer));
    }
}

fn includes(connections: &[Rc<Connection>], wanted: &Rc<Connection>) -> bool {
    connections.iter().any(|other| Rc::ptr_eq(other, wanted))
}

fn announce(connection: &Connection) {
    connection.send(r#"{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}"#);
}
