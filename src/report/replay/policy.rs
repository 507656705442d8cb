//! Decides which of a report's requests may be sent. A report can come from anyone.

use std::collections::HashMap;
use std::rc::Rc;

use super::recorded::Exchange;
use crate::catalog::{Catalog, Kind, Listing, Member, Route, ServerKey};
use crate::config::{Entry, Settings};
use crate::protocol::Era;
use crate::wire::Json;

const READ_ONLY_METHODS: [&str; 10] = [
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "completion/complete",
    "logging/setLevel",
];

pub struct ReplayPolicy {
    /// The tools that the user's config exposes, by the live server's names.
    tools: HashMap<String, Route>,
    allow_writes: bool,
}

impl ReplayPolicy {
    pub fn new(entry: &Entry, listing: Listing, allow_writes: bool) -> Self {
        let (key, mut catalog, mut list) = (ServerKey(0), Catalog::new(), String::from("["));
        let mut member = Member::of(key, entry);
        (member.exposure.search, member.exposure.pin) = (false, false);
        catalog.configure(vec![member], Settings::default().max_name_length);
        catalog.set_listing(key, Some(Rc::new(listing)));
        catalog.write_list(Kind::Tools, Era::Legacy, &mut list);
        list.push(']');
        let tools = Json::parse(&list).into_iter().flat_map(Json::items);
        let callable = tools.filter_map(|tool| {
            let route = catalog.tool(&tool.text("name")?)?;
            Some((
                Json::parse(&route.original)?.as_str()?.into(),
                route.clone(),
            ))
        });
        Self {
            tools: callable.collect(),
            allow_writes,
        }
    }

    /// Why this request is not to be sent.
    pub fn refusal(&self, exchange: &Exchange) -> Option<&'static str> {
        if exchange.request.head.is_some() {
            return Some("the request was cut or left out; record it with \"bodies\": \"full\"");
        }
        if (exchange.request.message()).is_some_and(|request| request.repeats_a_field) {
            return Some("a key comes twice in the request, so a server could read it another way");
        }
        let tool = exchange.target().and_then(|name| self.tools.get(&name));
        let is_read_only = match (&*exchange.method, tool) {
            ("tools/call", Some(tool)) if tool.needs_confirmation => {
                return Some("\"confirm\" asks before each call of it, as `trunkline call` can");
            }
            ("tools/call", Some(tool)) => tool.is_read_only,
            ("tools/call", None) => {
                return Some("the server does not list this tool, or your config hides it");
            }
            (method, _) => READ_ONLY_METHODS.contains(&method),
        };
        (!is_read_only && !self.allow_writes)
            .then_some("it is not marked read-only; --allow-writes sends it")
    }
}
