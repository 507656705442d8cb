//! Routes between one process and its windows, so that each window seems to have it alone. It
//! changes in synchronous steps, as a gateway does.

mod from_server;
mod from_windows;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use tokio::time::Instant;

use super::calls::{Calls, Owner, Work};
use super::output::Output;
use super::server_requests::{ServerRequest, ServerRequests, Verdict};
use super::subscriptions::Subscriptions;
use super::tasks::Tasks;
use super::turns::Turns;
use super::window::{Window, WindowId};
use crate::downstream::{self, Connection};
use crate::protocol::ids::{CallId, OutgoingId};
use crate::protocol::{Era, LogLevel, code, compose, meta};
use crate::transport::ipc::control::{Event, GatewayId};
use crate::wire::{Id, Json, quote};

const ALL_CALLS: CallId = CallId(u64::MAX);

#[derive(Default)]
pub struct Router {
    server: Server,
    /// Only a project's server is offered roots.
    has_roots: bool,
    windows: BTreeMap<WindowId, Window>,
    last_window: WindowId,
    /// The window whose roots changed last.
    roots_window: Option<WindowId>,
    log_level: Option<LogLevel>,
    calls: Calls,
    turns: Turns,
    tasks: Tasks,
    requests: ServerRequests,
    subscriptions: Subscriptions,
    output: Output,
}

#[derive(Default)]
enum Server {
    #[default]
    NotLaunched,
    Starting(Rc<Connection>),
    Ready(Rc<Connection>),
}

impl Router {
    pub fn new(has_roots: bool) -> Self {
        Self {
            has_roots,
            ..Self::default()
        }
    }

    #[inline]
    pub fn server(&self) -> Option<&Rc<Connection>> {
        match &self.server {
            Server::NotLaunched => None,
            Server::Starting(connection) | Server::Ready(connection) => Some(connection),
        }
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.values()
    }

    pub fn is_idle(&self) -> bool {
        self.work(ALL_CALLS).all(|work| work.is_cancelled)
    }

    /// An idle window of a modern server still listens for list changes.
    #[cfg(test)]
    pub fn leftovers(&self) -> Vec<&'static str> {
        let is_modern = self.server().is_some_and(|it| it.era() == Era::Modern);
        let listeners = if is_modern { self.windows.len() } else { 0 };
        let pending = self.server().map_or(0, |server| server.open_calls());
        let tables = [
            (
                "calls",
                self.calls.wanted().count() == listeners && !self.calls.can_expire(),
            ),
            ("pending requests", pending == listeners),
            ("turns", self.next_turn().is_none()),
            ("tasks", !self.tasks.can_expire()),
            ("server requests", self.requests.is_empty()),
            ("subscriptions", self.subscriptions.is_empty()),
        ];
        let left = tables.into_iter().filter(|(_, is_empty)| !is_empty);
        left.map(|(name, _)| name).collect()
    }

    pub fn on_started(&mut self, connection: Rc<Connection>) {
        self.on_start_failed();
        self.windows()
            .for_each(|window| window.tell(&Event::Started(connection.pid())));
        self.server = Server::Starting(connection);
    }

    /// It will be launched again.
    pub fn on_start_failed(&mut self) {
        (self.server, self.requests, self.output) = Default::default();
    }

    pub fn on_ready(&mut self) {
        if let Server::Starting(connection) = &self.server {
            self.server = Server::Ready(Rc::clone(connection));
            self.answer_handshakes();
        }
    }

    pub fn attach(&mut self, window: Window) -> WindowId {
        if let Some(server) = self.server() {
            window.tell(&Event::Started(server.pid()));
            self.output.earlier().for_each(|event| window.tell(&event));
        }
        self.last_window.0 += 1;
        self.windows.insert(self.last_window, window);
        self.update_log_level();
        self.settle_requests();
        self.last_window
    }

    pub fn begin_drain(&mut self, id: WindowId) {
        if let Some(window) = self.windows.get_mut(&id) {
            window.is_draining = true;
        }
    }

    /// Ends all that the window has open on the server.
    pub fn detach(&mut self, window: WindowId) {
        self.windows.remove(&window);
        self.turns.take(|call| call.window == window);
        self.output.forget_old_replies();
        let Some(server) = self.server().cloned() else {
            return;
        };
        let own = self
            .calls
            .wanted()
            .filter(|(_, call)| call.window == window);
        for call in Vec::from_iter(own.map(|(id, _)| id)) {
            self.cancel(call, "its window has gone");
        }
        for task in self.tasks.cancel_all_of(window) {
            let params = format!(r#"{{"taskId":{}}}"#, quote(&task));
            downstream::detach(server.request("tasks/cancel", &params));
        }
        for uri in self.subscriptions.remove_window(window) {
            let params = format!(r#"{{"uri":{}}}"#, quote(&uri));
            downstream::detach(server.request("resources/unsubscribe", &params));
        }
        for id in self.requests.remove_window(window) {
            self.refuse(&id, "the window that was asked has gone");
        }
        self.update_log_level();
        self.settle_requests();
    }

    #[inline]
    pub fn next_turn(&self) -> Option<Instant> {
        self.turns.next_turn()
    }

    #[inline]
    pub fn can_expire(&self) -> bool {
        self.calls.can_expire() || self.tasks.can_expire() || !self.requests.is_empty()
    }

    pub fn expire(&mut self) {
        for call in self.calls.expire() {
            self.turns.on_ended(call);
            self.server()
                .inspect(|server| server.forget(OutgoingId(call.0)));
        }
        self.tasks.expire();
        self.settle_requests();
    }

    /// The handshake was done once. A window that has guessed the other era then tries the right one.
    fn answer_handshakes(&mut self) {
        let Server::Ready(server) = &self.server else {
            return;
        };
        for window in self.windows.values_mut() {
            match window.handshake.take() {
                Some((id, era)) if era == server.era() => {
                    window.send_text(&compose::result(id, &server.initialize_result().text));
                }
                Some((id, _)) => {
                    let why = "the shared server speaks another revision of MCP";
                    window.send_text(&compose::refusal(id, code::METHOD_NOT_FOUND, why));
                }
                None => {}
            }
        }
    }

    fn cancel(&mut self, call: CallId, reason: &str) {
        let is_kept = self.calls.cancel(call);
        match self.server() {
            Some(server) if is_kept => server.send(&compose::cancellation(call, reason)),
            Some(server) => server.cancel(OutgoingId(call.0), reason),
            None => {}
        }
    }

    /// The server has one level, which must admit what any window wants. Each filters for itself.
    fn update_log_level(&mut self) {
        let levels = || (self.windows().filter(|it| !it.is_command())).map(|it| it.log_level);
        let is_set = self.log_level.is_some() || levels().any(|level| level.is_some());
        let lowest = levels().map(|level| level.unwrap_or(LogLevel::INFO)).min();
        if let (Server::Ready(server), true, Some(_)) = (&self.server, is_set, lowest)
            && std::mem::replace(&mut self.log_level, lowest) != lowest
            && server.era() == Era::Legacy
        {
            downstream::set_log_level(server, lowest);
        }
    }

    fn work(&self, up_to: CallId) -> impl Iterator<Item = Work> {
        self.calls.work(up_to).chain(self.tasks.work(up_to))
    }

    fn window_of(&self, gateway: GatewayId) -> Option<WindowId> {
        let (id, _) = self
            .windows
            .iter()
            .rfind(|(_, window)| window.gateway() == gateway)?;
        Some(*id)
    }

    #[inline]
    fn settle_requests(&mut self) {
        if self.requests.is_empty() {
            return;
        }
        let mut requests = std::mem::take(&mut self.requests);
        let ask = |window: WindowId, text: &str| {
            self.windows
                .get(&window)
                .inspect(|window| window.send_text(text));
        };
        for id in requests.settle(|request| self.judge(request), ask) {
            let why = r#"this server is shared between windows, and Trunkline cannot tell which of them to ask; try again when the others are idle, or turn "share" off for it"#;
            self.refuse(&id, why);
        }
        self.requests = requests;
    }

    /// The asker is blocked while the other calls finish, so in the end only its own is open.
    fn judge(&self, request: &ServerRequest) -> Verdict {
        let owner = Owner::of(self.work(request.up_to));
        if request.is_for_roots {
            return self
                .window_for_roots(owner)
                .map_or(Verdict::Hold, Verdict::Ask);
        }
        match (
            owner,
            &request
                .task
                .as_deref()
                .and_then(|task| self.tasks.owner(task)),
        ) {
            (_, Some(gateway)) => self
                .window_of(*gateway)
                .map_or(Verdict::Refuse, Verdict::Ask),
            (Owner::One(window), None) => Verdict::Ask(window),
            (Owner::Several, None) => Verdict::Hold,
            (Owner::Nobody, None) if self.windows.len() == 1 && !request.had_work => self
                .windows
                .keys()
                .next()
                .copied()
                .map_or(Verdict::Refuse, Verdict::Ask),
            (Owner::Nobody | Owner::Cancelled, None) => Verdict::Refuse,
        }
    }

    /// A stateless host can be asked only during a call, or once it has announced new roots.
    fn window_for_roots(&self, owner: Owner) -> Option<WindowId> {
        let caller = match owner {
            Owner::One(window) => Some(window),
            _ => None,
        };
        let preferred = caller.into_iter().chain(self.roots_window);
        let mut all = preferred.chain(self.windows.keys().copied());
        all.find(|id| {
            self.windows
                .get(id)
                .is_some_and(|window| !window.is_command())
        })
    }

    fn refuse(&self, id: &Id, why: &str) {
        let refusal = compose::refusal(id, code::INTERNAL_ERROR, why);
        self.server().inspect(|server| server.send(&refusal));
    }
}

fn no_such_task(id: impl Display) -> String {
    compose::refusal(id, code::INVALID_PARAMS, "there is no such task")
}

fn subscription_id<'a>(meta: Option<Json<'a>>) -> Option<Json<'a>> {
    meta?.get(meta::SUBSCRIPTION_ID)
}
