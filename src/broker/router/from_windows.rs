//! Takes each of a window's messages to the server, or answers it in the server's place.

use super::{Router, Server, no_such_task};
use crate::broker::calls::{Call, Kind};
use crate::broker::turns::Waiting;
use crate::broker::window::WindowId;
use crate::downstream::Connection;
use crate::protocol::ids::CallId;
use crate::protocol::{Era, LogLevel, OUR_INFO, code, compose, meta};
use crate::transport::ipc::control::{Event, GatewayId};
use crate::wire::{Id, Json, Line, Message, Oversized, Splice};

const TOO_LONG: &str = "a message may be at most 64 MiB";

impl Router {
    #[inline]
    pub fn on_window_line(&mut self, from: WindowId, line: Line<'_>) -> Option<()> {
        let text = match line {
            Line::Text(text) => text,
            Line::TooLong(oversized) => return self.on_oversized(from, oversized),
        };
        let message = Message::parse(&text).ok()?;
        match (message.method, message.id) {
            (Some(_), Some(id)) => self.on_window_request(from, id, &message),
            (Some(_), None) => self.on_window_notification(from, &message),
            (None, id) => {
                self.requests.answer(&Id::new(id?), from).then_some(())?;
                self.server().map(|server| server.send(message.text))
            }
        }
    }

    fn on_oversized(&mut self, from: WindowId, oversized: Oversized) -> Option<()> {
        let id = oversized.id?;
        if !oversized.is_reply {
            let refusal = compose::refusal(id, code::INVALID_REQUEST, TOO_LONG);
            self.windows.get(&from)?.send_text(&refusal);
        } else if self.requests.answer(&id, from) {
            self.refuse(&id, TOO_LONG);
        }
        Some(())
    }

    #[inline]
    fn on_window_request(
        &mut self,
        from: WindowId,
        id: Json<'_>,
        request: &Message<'_>,
    ) -> Option<()> {
        let window = self.windows.get_mut(&from)?;
        let (gateway, kind) = (window.gateway(), Kind::of(request));
        let done = || compose::result(id, "{}");
        let reply = match (&*request.method_name(), &kind) {
            (method @ ("initialize" | "server/discover"), _) => {
                let era = if method == "initialize" {
                    Era::Legacy
                } else {
                    Era::Modern
                };
                window.handshake = Some((Id::new(id), era));
                self.answer_handshakes();
                return Some(());
            }
            ("logging/setLevel", _) => {
                window.log_level = request.param("level").and_then(LogLevel::parse);
                self.update_log_level();
                done()
            }
            (_, Kind::Subscribe(uri)) if self.subscriptions.add(uri, from) => done(),
            ("resources/unsubscribe", _)
                if (request.params.and_then(|params| params.text("uri")))
                    .is_some_and(|uri| self.subscriptions.remove(&uri, from)) =>
            {
                done()
            }
            (_, Kind::Task(task) | Kind::TaskResult(task))
                if self.tasks.is_of_another(task, gateway) =>
            {
                no_such_task(id)
            }
            (_, Kind::Tool) if self.turns.must_wait(from) => {
                let (window, id, text) = (from, Id::new(id), request.text.to_owned());
                self.turns.wait(Waiting { window, id, text });
                return Some(());
            }
            _ => return self.forward((from, gateway), id, request, kind),
        };
        self.windows
            .get(&from)
            .map(|window| window.send_text(&reply))
    }

    /// Sends the calls whose window's turn has come.
    #[inline]
    pub fn send_due_calls(&mut self) {
        while let Some(calls) = self.turns.take_due() {
            for call in calls {
                if let (Ok(request), Some(window)) =
                    (Message::parse(&call.text), self.windows.get(&call.window))
                    && let Some(id) = request.id
                {
                    self.forward((call.window, window.gateway()), id, &request, Kind::Tool);
                }
            }
        }
    }

    #[inline]
    fn forward(
        &mut self,
        (window, gateway): (WindowId, GatewayId),
        id: Json<'_>,
        request: &Message<'_>,
        kind: Kind,
    ) -> Option<()> {
        let Server::Ready(server) = &self.server else {
            return None;
        };
        let (call, mut edits) = (next_id(server), Splice::new(request.text));
        let mut progress_token = None;
        for (key, value) in request.meta.into_iter().flat_map(Json::members) {
            match key.as_str().as_deref() {
                Some(meta::PROGRESS_TOKEN) if value.is_number() || value.is_string() => {
                    progress_token = Some(Id::new(value));
                    edits.replace_with_number(value, call.0);
                }
                Some(meta::CLIENT_INFO) => edits.replace(value, OUR_INFO),
                Some(meta::CLIENT_CAPABILITIES) if !self.has_roots => {
                    edits.remove(value, &["roots"])
                }
                _ => {}
            }
        }
        if let Err(why) = server.forward(call, request, &mut edits) {
            // At the server's end, each window gives its own diagnosis.
            let failed = Event::Failed(id.as_u64().filter(|_| server.is_open())?, why);
            return self.windows.get(&window).map(|window| window.tell(&failed));
        }
        if kind == Kind::Tool {
            self.turns.on_sent(window, call);
        }
        if kind.is_work() {
            self.output.note_call(gateway);
        }
        let entry = Call {
            window,
            gateway,
            id: Id::new(id),
            progress_token,
            kind,
            is_cancelled: false,
        };
        self.calls.insert(call, entry);
        Some(())
    }

    fn on_window_notification(&mut self, from: WindowId, message: &Message<'_>) -> Option<()> {
        match &*message.method_name() {
            "notifications/cancelled" => {
                let id = Id::new(message.param("requestId")?);
                self.turns.take(|call| call.window == from && call.id == id);
                let is_meant = |(_, call): &(CallId, &Call)| call.window == from && call.id == id;
                let (call, _) = self.calls.wanted().find(is_meant)?;
                self.cancel(call, &message.params?.text("reason").unwrap_or_default());
                self.settle_requests();
            }
            "notifications/roots/list_changed" if self.has_roots => {
                self.roots_window = Some(from);
                self.server()?.send(message.text);
            }
            "notifications/progress" => self.server()?.send(message.text),
            _ => {}
        }
        Some(())
    }
}

/// The id that the connection gives its next request.
#[inline]
fn next_id(server: &Connection) -> CallId {
    CallId(server.last_sent().0 + 1)
}
