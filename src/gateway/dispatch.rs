//! Carries out one of the host's requests: answers it, forwards it, or sets it to wait.

use super::Gateway;
use super::bridge::{Resumed, SuspendedCalls};
use super::builtin::{self, Builtin};
use super::events::Event;
use super::routing::{self, Destination, Routed, Router, Unrouted, Wait};
use super::session::{Answer, Method, Stage, discover_result, initialize_result, list_result};
use crate::catalog::{Kind, ServerKey};
use crate::diagnose::Diagnosis;
use crate::downstream::{Reply, Topic};
use crate::protocol::ids::RequestKey;
use crate::protocol::{Era, LogLevel};
use crate::wire::{Json, Message, Splice};

impl Gateway {
    #[inline]
    pub(super) fn dispatch(&mut self, key: RequestKey, request: &Message<'_>) {
        let answer = match self.try_dispatch(key, request) {
            Ok(()) => return self.waiting.remove(key),
            Err(Unrouted::Answer(answer)) => answer,
            Err(Unrouted::Wait(wait)) => match self.waiting.insert(key, request.text, wait) {
                Ok(()) => return self.session.set_stage(key, Stage::Waiting),
                Err(full) => full.answer(&self.servers),
            },
        };
        self.waiting.remove(key);
        self.session.answer(key, answer);
    }

    /// Routes again what waits for the start-up and for one server, or for any if none is given.
    pub(super) fn retry_waiting(&mut self, server: Option<ServerKey>) {
        self.waiting
            .affected_by(server)
            .into_iter()
            .for_each(|key| self.retry(key));
    }

    pub(super) fn retry(&mut self, key: RequestKey) {
        if let Some(Ok(request)) = self.waiting.text(key).as_deref().map(Message::parse) {
            self.dispatch(key, &request);
        }
    }

    #[inline]
    fn router(&self, key: RequestKey) -> Router<'_> {
        Router {
            catalog: &self.catalog,
            servers: &self.servers,
            startup: &self.startup,
            calls: &self.calls,
            waited: self.waiting.waited(key),
        }
    }

    #[inline]
    fn try_dispatch(&mut self, key: RequestKey, request: &Message<'_>) -> Routed<()> {
        let Some((method, era)) = self
            .session
            .request(key)
            .map(|open| (open.method, open.era))
        else {
            return Ok(());
        };
        if method.takes_input() && SuspendedCalls::issued_state_of(request) {
            return self.resume(key, request);
        }
        let mut edits = Splice::new(request.text);
        let result = match method {
            Method::CallTool => return self.call_tool(key, request, &mut edits),
            Method::GetPrompt | Method::Read | Method::Complete => {
                let server = match routing::subject(method, request) {
                    routing::Subject::Prompt(name) => self.router(key).prompt(name, &mut edits)?,
                    routing::Subject::Resource(uri) => self.resource(key, era, uri, &mut edits)?.0,
                };
                return self.forward(
                    key,
                    self.router(key).destination(server)?,
                    request,
                    &mut edits,
                );
            }
            Method::TaskResult | Method::OtherTask => {
                let destination = self
                    .router(key)
                    .task(&self.tasks, era, request, &mut edits)?;
                return self.forward(key, destination, request, &mut edits);
            }
            Method::Subscribe => return self.subscribe(key, request),
            Method::Listen => return self.listen(key, request),
            Method::List(kind) => return self.list(key, kind, era),
            Method::ListTasks => {
                let work = self.scheduler.when(routing::list_tasks(key, &self.servers));
                self.session.set_stage(key, Stage::Working(work));
                return Ok(());
            }
            Method::Initialize if self.startup.awaits_instructions() => {
                return Err(Wait::Startup.into());
            }
            Method::Initialize => initialize_result(request, &self.catalog.instructions()),
            Method::Discover => discover_result(&self.catalog.instructions()),
            Method::Ping => "{}".to_owned(),
            Method::Unsubscribe => {
                let uri =
                    routing::required(request.param("uri"), "the resource's uri is missing")?.1;
                self.servers
                    .unsubscribe(self.subscriptions.unsubscribe(&uri));
                "{}".to_owned()
            }
            Method::SetLevel => {
                let level = request.param("level").and_then(LogLevel::parse);
                let why = "params.level is not a log level, such as \"info\"";
                self.servers
                    .set_log_level(level.ok_or_else(|| Answer::invalid_params(why))?);
                "{}".to_owned()
            }
            Method::Unknown => return Err(routing::unknown_method(request).into()),
        };
        Err(Answer::Result(result).into())
    }

    #[inline]
    fn call_tool<'a>(
        &mut self,
        key: RequestKey,
        request: &Message<'a>,
        edits: &mut Splice<'a>,
    ) -> Routed<()> {
        let (written, name) =
            routing::required(request.name, "a call needs the tool's name in params.name")?;
        let router = self.router(key);
        let server = match self.catalog.tool(&name) {
            Some(route) => routing::follow(route, written, edits),
            None => match Builtin::named(&name, &self.catalog) {
                None => return Err(router.missing("tool", &name, Answer::invalid_params)),
                Some(Builtin::Call) => builtin::call(&router, request, edits)?,
                Some(Builtin::Status) => {
                    return Err(builtin::status(
                        &self.snapshot_with_statistics(),
                        &self.context.redactor,
                    )
                    .into());
                }
                Some(Builtin::Search) => {
                    let found = builtin::search(&mut self.catalog, &self.startup, request)?;
                    self.servers.refresh_expired(Kind::Tools);
                    return Err(found.into());
                }
            },
        };
        let destination = router.destination(server)?;
        self.forward(key, destination, request, edits)
    }

    #[inline]
    fn forward<'a>(
        &mut self,
        key: RequestKey,
        to: Destination,
        request: &Message<'a>,
        edits: &mut Splice<'a>,
    ) -> Routed<()> {
        let Some(open) = self.session.request(key) else {
            return Ok(());
        };
        if !self.roots.is_settled() {
            self.roots.fetch_first(&to.connection, open, request)?;
            if self.roots.is_updating(&to.connection) {
                self.router(key).settle(to.key)?;
            }
        }
        let may_retry = open.era == Era::Legacy
            && to.connection.era() == Era::Modern
            && open.method.takes_input();
        self.translator
            .translate(open, request, &to, self.servers.log_level(), edits)?;
        let call = self.calls.forward(key, open, to, request, edits)?;
        if may_retry {
            self.retries.track(call, edits.to_text());
        }
        self.session.set_stage(key, Stage::Forwarded(call));
        self.status.mark_stale();
        Ok(())
    }

    fn resume(&mut self, key: RequestKey, request: &Message<'_>) -> Routed<()> {
        let resumed = self.suspended.resume(
            key,
            request,
            &mut self.calls,
            &mut self.session,
            &mut self.roots,
        )?;
        match resumed {
            Resumed::Running => {}
            Resumed::Ended(call, Err(why)) => self.on_reply(call, Err(&why)),
            Resumed::Ended(call, Ok(reply)) => {
                Message::parse(&reply)
                    .iter()
                    .for_each(|reply| self.on_reply(call, Ok(reply)));
            }
        }
        Ok(())
    }

    fn resource(
        &mut self,
        key: RequestKey,
        era: Era,
        uri: Option<Json<'_>>,
        edits: &mut Splice<'_>,
    ) -> Routed<(ServerKey, String)> {
        let owner = self.router(key).resource(uri, era, edits);
        if !matches!(owner, Err(Unrouted::Wait(_))) {
            self.catalog.freeze_uri_owners();
        }
        owner
    }

    fn list(&mut self, key: RequestKey, kind: Kind, era: Era) -> Routed<()> {
        self.router(key).after_startup()?;
        let result = list_result(kind, era, |items| {
            self.catalog.write_list(kind, era, items);
            match kind {
                Kind::Tools => builtin::write_definitions(&self.catalog, items),
                Kind::Resources | Kind::Templates => self.catalog.freeze_uri_owners(),
                Kind::Prompts => {}
            }
        });
        self.servers.refresh_expired(kind);
        Err(Answer::Result(result).into())
    }

    fn subscribe(&mut self, key: RequestKey, request: &Message<'_>) -> Routed<()> {
        let written = request.param("uri");
        let (server, original) =
            self.resource(key, Era::Legacy, written, &mut Splice::new(request.text))?;
        let to = self.router(key).destination(server)?;
        let uri = written
            .and_then(Json::as_str)
            .unwrap_or_default()
            .into_owned();
        let topic = Topic::Resource(original);
        // Noted before the reply, because the first update may share a read with it.
        self.servers.unsubscribe(self.subscriptions.begin_subscribe(
            key,
            &uri,
            (server, topic.clone()),
        )?);
        let outcome = to.server.request_subscription(&to.connection, &topic);
        let work = self.scheduler.when(async move {
            Event::Subscribed {
                request: key,
                uri,
                server,
                outcome: outcome.await,
            }
        });
        self.session.set_stage(key, Stage::Working(work));
        Ok(())
    }

    pub(super) fn on_subscribed(
        &mut self,
        key: RequestKey,
        uri: &str,
        server: ServerKey,
        outcome: Result<Reply, Diagnosis>,
    ) {
        match outcome {
            Ok(Reply::Result(_)) => self.servers.subscribe(self.subscriptions.accept(key, uri)),
            _ => self
                .servers
                .unsubscribe(self.subscriptions.refuse(key, uri)),
        }
        self.session.answer(
            key,
            match outcome {
                Ok(Reply::Result(result)) => Answer::Result(result),
                Ok(Reply::Error(error)) => Answer::Error(error),
                Err(why) => Answer::server_failed(self.servers.slot(server).id(), &why),
            },
        );
    }

    fn listen(&mut self, key: RequestKey, request: &Message<'_>) -> Routed<()> {
        let filter = request
            .param("notifications")
            .filter(|filter| filter.is_object());
        let (Some(id), Some(filter)) = (request.id, filter) else {
            return Err(
                Answer::invalid_params("params.notifications must say what to listen for").into(),
            );
        };
        if filter
            .get("resourceSubscriptions")
            .is_some_and(|uris| uris.items().next().is_some())
        {
            self.router(key).after_startup()?;
        }
        let resource = |uri: &str| {
            self.catalog
                .resource(uri)
                .map(|(server, uri)| (server, Topic::Resource(uri)))
        };
        let task = |id: &str| {
            self.tasks
                .owner(id)
                .map(|(server, id)| (server, Topic::Task(id.to_owned())))
        };
        let (acknowledgement, topics) =
            self.subscriptions.listen(key, id, filter, resource, task)?;
        self.session
            .notify(&Splice::new(&acknowledgement), Some(key));
        self.session.set_stage(key, Stage::Listening);
        self.servers.subscribe(topics);
        if self.session.input_has_ended() {
            self.close_listeners();
        }
        Ok(())
    }

    pub(super) fn close_listeners(&mut self) {
        for (key, result) in self.subscriptions.closing_results() {
            self.servers.unsubscribe(self.subscriptions.end_listen(key));
            self.session.answer(key, Answer::Result(result));
        }
    }
}
