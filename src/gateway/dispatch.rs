//! Carries out one of the host's requests: answers it, forwards it, or sets it to wait.

use super::Gateway;
use super::bridge::{Resumed, SuspendedCalls};
use super::builtin::{self, Builtin, Reach, Search};
use super::events::{Event, Source};
use super::guards::{Consent, PageRequest, Tool};
use super::routing::{self, Destination, Routable, Routed, Router, Unrouted, Wait};
use super::servers::CachedCatalog;
use super::session::{
    Answer, Method, Stage, cut_instructions, discover_result, hello_of, initialize_result,
    instructions_for, list_result,
};
use crate::catalog::{Kind, ServerKey};
use crate::config::Entry;
use crate::downstream::{Outcome, Reply, Topic};
use crate::protocol::ids::RequestKey;
use crate::protocol::{Era, LogLevel};
use crate::wire::{Json, Message, Splice};

const EMPTY_RESULT: &str = "{}";
const NO_COMPLETIONS: &str = r#"{"completion":{"values":[]}}"#;

/// What has become of a request that neither waits nor fails.
enum Dispatched {
    Result(String),
    Stage(Stage),
    /// It has taken the place of the request that a suspended call once had.
    Resumed,
}

impl Gateway {
    #[inline]
    pub(super) fn dispatch(&mut self, key: RequestKey, message: &Message<'_>) {
        let Some(open) = self.session.request(key) else {
            return;
        };
        match self.route(&mut Routable::new(key, open, message)) {
            Ok(Dispatched::Stage(stage)) => self.session.set_stage(key, stage),
            Ok(Dispatched::Result(result)) => self.session.answer(key, Answer::Result(result)),
            Ok(Dispatched::Resumed) => {}
            Err(Unrouted::Answer(answer)) => self.session.answer(key, answer),
            Err(Unrouted::Wait(wait)) => match self.waiting.insert(key, message.text, wait) {
                Ok(()) => return self.session.set_stage(key, Stage::Waiting),
                Err(full) => self.session.answer(key, full.answer(&self.servers)),
            },
        }
        self.waiting.remove(key);
    }

    /// Routes again what waits for the start-up and for one server, or for any if none is given.
    pub(super) fn retry_waiting(&mut self, server: Option<ServerKey>) {
        for key in self.waiting.affected_by(server) {
            self.retry(key);
        }
    }

    pub(super) fn retry(&mut self, key: RequestKey) {
        if let Some(text) = self.waiting.text(key) {
            self.dispatch_text(key, &text);
        }
    }

    pub(super) fn dispatch_text(&mut self, key: RequestKey, text: &str) {
        if let Ok(message) = Message::parse(text) {
            self.dispatch(key, &message);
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
    fn route(&mut self, request: &mut Routable<'_>) -> Routed<Dispatched> {
        let (key, message) = (request.key, request.message);
        if request.method.takes_input() && SuspendedCalls::has_our_state(message) {
            return self.resume(key, message);
        }
        let result = match request.method {
            Method::CallTool | Method::List(_) if self.awaits_project() => Err(Wait::Startup)?,
            Method::CallTool => return self.call_tool(request),
            Method::Read | Method::GetPrompt | Method::Complete => {
                let server = match request.uri() {
                    None if request.method != Method::Read => self.router(key).prompt(request)?,
                    _ => self.resource(request)?.0,
                };
                let to = self.router(key).destination(server)?;
                if request.method != Method::Complete || to.connection.has_completions() {
                    return self.forward(request, to);
                }
                NO_COMPLETIONS.to_owned()
            }
            Method::TaskResult | Method::OtherTask => {
                let to = self.router(key).task(&self.tasks, request)?;
                return self.forward(request, to);
            }
            Method::Subscribe => return self.subscribe(request),
            Method::Listen => return self.listen(request),
            Method::ListTasks => {
                let work = self.scheduler.when(routing::list_tasks(key, &self.servers));
                return Ok(Dispatched::Stage(Stage::Working(work)));
            }
            Method::Discover if !self.servers.is_launched() => {
                return Ok(self.handshake_from_cache(request));
            }
            Method::Initialize | Method::Discover if self.startup.awaits_instructions() => {
                Err(Wait::Startup)?
            }
            Method::Initialize => {
                self.workspace.on_initialize_result(&self.scheduler);
                if self.servers.has_held_entries() {
                    return Ok(self.handshake_from_cache(request));
                }
                initialize_result(message, &self.instructions())
            }
            Method::Discover => discover_result(&self.instructions()),
            Method::List(kind) => self.list(key, kind, request.era)?,
            Method::Ping => EMPTY_RESULT.to_owned(),
            Method::Unsubscribe => {
                let released = self.subscriptions.unsubscribe(&request.required_uri()?.1);
                self.servers.unsubscribe(released);
                EMPTY_RESULT.to_owned()
            }
            Method::SetLevel => {
                let why = "params.level is not a log level, such as \"info\"";
                let level = message.param("level").and_then(LogLevel::parse);
                let level = level.ok_or_else(|| Answer::invalid_params(why))?;
                self.servers.set_log_level(level);
                EMPTY_RESULT.to_owned()
            }
            Method::Unknown => Err(routing::unknown_method(message))?,
        };
        Ok(Dispatched::Result(result))
    }

    #[inline]
    fn call_tool(&mut self, request: &mut Routable<'_>) -> Routed<Dispatched> {
        let why = "a call needs the tool's name in params.name";
        let (written, name) = routing::required(request.message.name, why)?;
        let router = self.router(request.key);
        let (route, reach) = match self.catalog.tool(&name) {
            Some(route) => (route, Reach::Any),
            None => match Builtin::named(&name, &self.catalog) {
                None => return Err(router.missing("tool", &name, Answer::invalid_params)),
                Some(Builtin::Call(reach)) => (builtin::call(&router, request, reach)?, reach),
                Some(Builtin::Status) => {
                    let snapshot = self.snapshot_with_statistics();
                    let was_cut = cut_instructions(&self.catalog, self.session.host()).is_some();
                    let whole = was_cut.then(|| self.catalog.instructions().whole());
                    let status = builtin::status(&snapshot, whole, &self.context.redactor);
                    return Ok(Dispatched::Result(status));
                }
                Some(Builtin::Search) => return self.search(request),
                Some(Builtin::Result) => {
                    let page = PageRequest::parse(builtin::arguments_of(request.message))?;
                    let work = self.result_caps.read_page(request.key, page, &self.session);
                    return Ok(Dispatched::Stage(Stage::Working(work)));
                }
            },
        };
        // Only a running server's definitions are current, so the guards come after this.
        let to = router.destination(request.follow(route, written))?;
        if route.relies_on_hint || reach == Reach::ReadOnly {
            router.wait_for_current_tools(&to)?;
        }
        if let Some(check) = self.session.call_check(request.key)
            && let Some(tool) = self.catalog.tool_definition(&name)
        {
            check(request.message, tool).map_err(Answer::Error)?;
        }
        if route.needs_confirmation {
            let own_name = Json::parse(&route.original).and_then(Json::as_str);
            let tool = Tool {
                server: to.connection.server_id().to_owned(),
                name: own_name.unwrap_or_default().into_owned(),
            };
            // A round for the roots would lose a yes that came before it.
            self.settle_roots(request, &to)?;
            if self.confirmations.check(request, tool, &mut self.session)? == Consent::Requested {
                return Ok(Dispatched::Stage(Stage::Confirming));
            }
        }
        self.forward(request, to)
    }

    fn search(&mut self, request: &Routable<'_>) -> Routed<Dispatched> {
        let (key, arguments) = (request.key, builtin::arguments_of(request.message));
        let Search {
            query,
            limit,
            server,
        } = Search::parse(arguments, &self.catalog)?;
        self.router(key).wait_for_startup()?;
        self.servers.refresh_expired(Kind::Tools);
        let index = self.indexer.index(&self.catalog, &self.context);
        let found =
            async move { Event::Found(key, index.await.best(&query, limit, server), server) };
        Ok(Dispatched::Stage(Stage::Working(
            self.scheduler.when(found),
        )))
    }

    #[inline]
    fn settle_roots(&mut self, request: &Routable<'_>, to: &Destination) -> Routed<()> {
        if !self.roots.is_settled()
            && let Some(open) = self.session.request(request.key)
        {
            (self.roots).fetch_first(&to.connection, open, request.message)?;
            if self.roots.is_updating(&to.connection) {
                self.router(request.key).wait_to_settle(to.key)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn forward(&mut self, request: &mut Routable<'_>, to: Destination) -> Routed<Dispatched> {
        self.settle_roots(request, &to)?;
        let open = self
            .session
            .request(request.key)
            .expect("it is being dispatched");
        let (eras, log_level) = ((open.era, to.connection.era()), self.servers.log_level());
        self.translator.translate(open, request, &to, log_level)?;
        let call = (self.calls).forward(open, request, to, self.session.clients())?;
        if eras == (Era::Legacy, Era::Modern) && open.method.takes_input() {
            self.retries.track(call, request.edits.to_text());
        }
        self.status.mark_stale();
        Ok(Dispatched::Stage(Stage::Forwarded(call)))
    }

    fn resume(&mut self, key: RequestKey, retry: &Message<'_>) -> Routed<Dispatched> {
        let (calls, session, roots) = (&mut self.calls, &mut self.session, &mut self.roots);
        match self.suspended.resume(key, retry, calls, session, roots)? {
            Resumed::Running => {}
            Resumed::Ended(call, Err(why)) => self.on_reply(call, Err(&why)),
            Resumed::Ended(call, Ok(reply)) => {
                let reply = Message::parse(&reply).expect("it was parsed before");
                self.on_reply(call, Ok(&reply));
            }
        }
        Ok(Dispatched::Resumed)
    }

    /// The server and its own URI.
    fn resource(&mut self, request: &mut Routable<'_>) -> Routed<(ServerKey, String)> {
        request.required_uri()?;
        // Until every list is in, another server may turn out to hold this URI.
        self.router(request.key).wait_for_startup()?;
        self.catalog.freeze_uri_owners();
        self.router(request.key).resource(request)
    }

    fn instructions(&self) -> String {
        instructions_for(&self.catalog, self.session.host())
    }

    /// The cache has the instructions of the servers that are not launched, or wait for the roots.
    fn handshake_from_cache(&self, request: &Routable<'_>) -> Dispatched {
        let (key, context, config) = (request.key, self.context.clone(), self.config.get().clone());
        let hello = hello_of(request.message, request.method, request.era);
        let listing_of = |entry: &Entry| {
            let server = self.servers.slot(self.servers.key(&entry.id)?).server()?;
            server.status().listing.clone()
        };
        let live = Vec::from_iter(config.entries.iter().map(listing_of));
        let initialize =
            (request.method == Method::Initialize).then(|| request.message.text.to_owned());
        Dispatched::Stage(Stage::Working(self.scheduler.when(async move {
            let mut catalog = CachedCatalog::load(&context, &config, &hello).await.catalog;
            for (index, listing) in (0..).zip(live).filter(|(_, listing)| listing.is_some()) {
                catalog.set_listing(ServerKey(index), listing);
            }
            let instructions = instructions_for(&catalog, hello.host());
            let result = match initialize.as_deref().map(Message::parse) {
                Some(Ok(request)) => initialize_result(&request, &instructions),
                _ => discover_result(&instructions),
            };
            Event::HandshakeReady(key, result)
        })))
    }

    fn list(&mut self, key: RequestKey, kind: Kind, era: Era) -> Routed<String> {
        self.router(key).wait_for_startup()?;
        self.servers.refresh_expired(kind);
        Ok(list_result(kind, era, |items| {
            self.catalog.write_list(kind, era, items);
            match kind {
                Kind::Tools => builtin::write_definitions(&self.catalog, items),
                Kind::Resources | Kind::Templates => self.catalog.freeze_uri_owners(),
                Kind::Prompts => {}
            }
        }))
    }

    fn subscribe(&mut self, request: &mut Routable<'_>) -> Routed<Dispatched> {
        let (server, original) = self.resource(request)?;
        let (key, uri) = (request.key, request.required_uri()?.1.into_owned());
        let to = self.router(key).destination(server)?;
        let topic = (server, Topic::Resource(original));
        // Noted before the reply, because the first update may share a read with it.
        let released = self.subscriptions.begin_subscribe(key, &uri, &topic)?;
        self.servers.unsubscribe(released);
        let reply = to.server.request_subscription(&to.connection, &topic.1);
        let from = (server, to.connection.id());
        let event = async move { Event::Subscribed(key, from, reply.await) };
        let work = self.scheduler.when(event);
        Ok(Dispatched::Stage(Stage::Working(work)))
    }

    pub(super) fn on_subscribed(&mut self, key: RequestKey, from: Source, reply: Outcome) {
        let ((server, connection), servers) = (from, &self.servers);
        let answer = match reply {
            Ok(Reply::Result(result)) => Answer::Result(result),
            Ok(Reply::Error(error)) => Answer::Error(error),
            Err(why) => Answer::server_failed(servers.slot(server).id(), &why),
        };
        match answer {
            Answer::Result(_) => servers.confirm(self.subscriptions.accept(key), connection),
            _ => servers.unsubscribe(self.subscriptions.refuse(key)),
        }
        self.session.answer(key, answer);
    }

    fn listen(&mut self, request: &Routable<'_>) -> Routed<Dispatched> {
        let (key, message) = (request.key, request.message);
        let why = "params.notifications must say what to listen for";
        let filter = message
            .param("notifications")
            .filter(|filter| filter.is_object());
        let (id, filter) = (message.id.zip(filter)).ok_or_else(|| Answer::invalid_params(why))?;
        let mut tasks = filter.items_of("taskIds").filter_map(Json::as_str);
        if tasks.any(|id| self.tasks.owner(&id).is_none()) {
            request.require_tasks()?;
        }
        if filter.items_of("resourceSubscriptions").next().is_some() {
            self.router(key).wait_for_startup()?;
        }
        let find = |field: &str, name: &str| match field {
            "taskIds" => self.tasks.topic(name),
            _ => routing::find_resource(&self.catalog, &self.servers, name)
                .map(|(server, uri)| (server, Topic::Resource(uri))),
        };
        let (granted, topics) = self.subscriptions.listen(key, id, filter, find)?;
        self.session.notify(&Splice::new(&granted), Some(key));
        self.servers.subscribe(topics);
        if self.session.input_has_ended() {
            self.close_listen_requests();
        }
        Ok(Dispatched::Stage(Stage::Listening))
    }

    pub(super) fn close_listen_requests(&mut self) {
        for (key, result) in self.subscriptions.closing_results() {
            self.servers.unsubscribe(self.subscriptions.end_listen(key));
            self.session.answer(key, Answer::Result(result));
        }
    }
}
