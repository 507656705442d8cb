//! Decides who answers a request. A request that must wait comes through here again.

use super::Gateway;
use super::requests::Method;
use crate::catalog::{Route, ServerKey};
use crate::downstream::State;
use crate::protocol::{Era, LogLevel, code};
use crate::wire::{Json, Message, Splice, quote};

impl Gateway {
    #[inline]
    pub(super) fn route(&mut self, number: u64, request: &Message<'_>) {
        let Some((method, era)) = self
            .requests
            .get(number)
            .map(|open| (open.method, open.era))
        else {
            return;
        };
        if request.request_state.is_some() && method.takes_input() && self.resume(number, request) {
            return;
        }
        match method {
            Method::CallTool => self.call_tool(number, request),
            Method::GetPrompt => self.route_prompt(number, request, request.name),
            Method::Read => self.route_uri(number, request, request.param("uri")),
            Method::Complete => match request.param("ref") {
                Some(target) if target.get("uri").is_some() => {
                    self.route_uri(number, request, target.get("uri"))
                }
                target => self.route_prompt(
                    number,
                    request,
                    target.and_then(|target| target.get("name")),
                ),
            },
            Method::Initialize => self.initialize(number, request),
            Method::Discover => self.discover(number),
            Method::Ping => self.answer(number, "{}"),
            Method::List(kind) => self.list(number, kind, era, request),
            Method::Subscribe => self.subscribe(number, request),
            Method::Unsubscribe => self.unsubscribe(number, request),
            Method::Listen => self.listen(number, request),
            Method::SetLevel => self.set_log_level(number, request),
            Method::ListTasks => self.list_tasks(number),
            Method::TaskResult | Method::OtherTask => self.route_task(number, era, request),
            Method::Unknown => {
                let why = format!("there is no method {}", shortened(&request.method_name()));
                self.refuse(number, code::METHOD_NOT_FOUND, &why);
            }
        }
    }

    #[inline]
    fn call_tool(&mut self, number: u64, request: &Message<'_>) {
        let Some((written, name)) = request.name.and_then(|name| Some((name, name.as_str()?)))
        else {
            return self.refuse(
                number,
                code::INVALID_PARAMS,
                "a call needs the tool's name in params.name",
            );
        };
        if let Some((server, edits)) = renamed(self.catalog.tool(&name), request, written) {
            self.forward(number, server, request, edits);
        } else if !self.call_own_tool(number, &name, request)
            && !self.settle_unrouted(number, &name, request)
        {
            let why = self.no_such("tool", &name);
            self.refuse(number, code::INVALID_PARAMS, &why);
        }
    }

    fn route_prompt(&mut self, number: u64, request: &Message<'_>, written: Option<Json<'_>>) {
        let Some((written, name)) = written.and_then(|name| Some((name, name.as_str()?))) else {
            return self.refuse(number, code::INVALID_PARAMS, "the prompt's name is missing");
        };
        if let Some((server, edits)) = renamed(self.catalog.prompt(&name), request, written) {
            self.forward(number, server, request, edits);
        } else if !self.settle_unrouted(number, &name, request) {
            let why = self.no_such("prompt", &name);
            self.refuse(number, code::INVALID_PARAMS, &why);
        }
    }

    /// Deals with a name that has no route for a reason: it may yet come, it is withheld, or its
    /// server is down. Returns `false` when the name is simply unknown.
    pub(super) fn settle_unrouted(
        &mut self,
        number: u64,
        name: &str,
        request: &Message<'_>,
    ) -> bool {
        let Some(key) = self.catalog.likely_owner(name) else {
            if self.startup.is_running() {
                self.wait_for_startup(number, request);
            }
            return self.startup.is_running();
        };
        let slot = self.roster.slot(key);
        let (id, server) = (slot.id.clone(), slot.server.clone());
        if let Some(why) = self.catalog.withheld(name) {
            server.inspect(|server| server.reload_pins());
            self.fail_with_text(
                number,
                &format!("A tool of the server `{id}` is withheld: {why}"),
            );
            return true;
        }
        let Some(server) = server else {
            let problem = slot.problem.clone();
            return problem.inspect(|why| self.fail(number, &id, why)).is_some();
        };
        match server.state() {
            State::Ready(_) if server.is_relisting() => return self.linger(number, key, request),
            State::Ready(_) | State::Asleep => return false,
            State::Starting => self.wait_for_server(number, key, request),
            _ if self.catalog.tool_count(key) > 0 => return false,
            _ => self.wait_for_server(number, key, request),
        }
        true
    }

    pub(super) fn no_such(&self, what: &str, name: &str) -> String {
        let hint = match self.catalog.suggest(name).filter(|_| what == "tool") {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!(
                "list the {what}s again, or call `trunkline_status` to see each server's state"
            ),
        };
        format!("there is no {what} {}; {hint}", shortened(name))
    }

    fn route_uri(&mut self, number: u64, request: &Message<'_>, written: Option<Json<'_>>) {
        if let Some((server, original)) = self.owner_of_uri(number, request, written) {
            let mut edits = Splice::new(request.text);
            if let Some(written) = written.filter(|written| !written.is(&original)) {
                edits.replace(written, quote(&original));
            }
            self.forward(number, server, request, edits);
        }
    }

    /// The server and its own URI. Otherwise the request has been refused or set to wait.
    pub(super) fn owner_of_uri(
        &mut self,
        number: u64,
        request: &Message<'_>,
        written: Option<Json<'_>>,
    ) -> Option<(ServerKey, String)> {
        let Some(uri) = written.and_then(Json::as_str) else {
            self.refuse(
                number,
                code::INVALID_PARAMS,
                "the resource's uri is missing",
            );
            return None;
        };
        // Until every list is in, another server may turn out to hold this URI.
        if self.startup.is_running() {
            self.wait_for_startup(number, request);
            return None;
        }
        self.catalog.settle();
        let owner = self.catalog.resource(&uri);
        if owner.is_none() {
            let code = match self.requests.get(number)?.era {
                Era::Legacy => code::RESOURCE_NOT_FOUND,
                Era::Modern => code::INVALID_PARAMS,
            };
            let why = format!(
                "no server has the resource {}; list the resources again",
                shortened(&uri)
            );
            self.refuse(number, code, &why);
        }
        owner
    }

    fn set_log_level(&mut self, number: u64, request: &Message<'_>) {
        let Some(level) = request.param("level").and_then(LogLevel::parse) else {
            return self.refuse(
                number,
                code::INVALID_PARAMS,
                "params.level is not a log level, such as \"info\"",
            );
        };
        self.host.log_level = Some(level);
        self.roster
            .servers()
            .for_each(|server| server.set_log_level(level));
        self.answer(number, "{}");
    }
}

#[inline]
fn renamed<'a>(
    route: Option<&Route>,
    request: &Message<'a>,
    written: Json<'_>,
) -> Option<(ServerKey, Splice<'a>)> {
    let (route, mut edits) = (route?, Splice::new(request.text));
    edits.replace(written, String::from(&*route.original));
    Some((route.server, edits))
}

/// A name from the host, fit to be quoted in an error. A long one is left out whole, because
/// part of a secret could not be masked.
fn shortened(name: &str) -> String {
    match name.len() {
        0..=2048 => format!("`{name}`"),
        length => format!("with this name of {length} bytes"),
    }
}
