//! Decides which of a report's requests may be sent. A report can come from anyone.

use std::collections::HashMap;
use std::rc::Rc;

use super::recorded::Scene;
use crate::catalog::{Catalog, Kind, Listing, Member, ServerKey};
use crate::config::{Entry, Settings};
use crate::protocol::Era;
use crate::wire::Json;

const HARMLESS_METHODS: [&str; 10] = [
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

pub struct Permits {
    /// The tools that the user's config lets be called, and whether the live server says they only read.
    tools: HashMap<String, bool>,
    allow_writes: bool,
}

impl Permits {
    pub fn new(entry: &Entry, listing: Listing, allow_writes: bool) -> Self {
        let (key, mut catalog, mut list) = (ServerKey(0), Catalog::new(), String::from("["));
        let mut member = Member::of(key, entry);
        (member.exposure.search, member.exposure.pin) = (false, false);
        catalog.configure(vec![member], Settings::default().max_name_length);
        catalog.set_listing(key, Some(Rc::new(listing)));
        catalog.write_list(Kind::Tools, Era::Legacy, &mut list);
        list.push(']');
        let callable = Json::parse(&list)
            .into_iter()
            .flat_map(Json::items)
            .filter_map(|tool| {
                let original =
                    Json::parse(&catalog.tool(&tool.text("name")?)?.original)?.as_str()?;
                Some((
                    original.into(),
                    tool.at(&["annotations", "readOnlyHint"])
                        .is_some_and(Json::is_true),
                ))
            });
        Self {
            tools: callable.collect(),
            allow_writes,
        }
    }

    /// Why this request is not to be sent.
    pub fn refusal(&self, scene: &Scene) -> Option<&'static str> {
        if scene.request.head.is_some() {
            return Some("the request was cut or left out; record it with \"bodies\": \"full\"");
        }
        let only_reads = match (
            &*scene.method,
            scene.target().and_then(|name| self.tools.get(&name)),
        ) {
            ("tools/call", Some(&only_reads)) => only_reads,
            ("tools/call", None) => {
                return Some("the server does not list this tool, or your config hides it");
            }
            (method, _) => HARMLESS_METHODS.contains(&method),
        };
        (!only_reads && !self.allow_writes)
            .then_some("it is not marked read-only; --allow-writes sends it")
    }
}
