//! The request that is repeated, and what a good reply to it is.

use std::cell::OnceCell;

use crate::downstream::Reply;
use crate::wire::{Json, quote};

/// The gateway answers `ping` and lists by itself, and any real tool or resource may do work or
/// spend a quota. A read of a resource that does not exist reaches every server and does neither.
pub const ABSENT_URI: &str = "trunkline-bench://nothing";
const COMPARED_CHARS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    Gateway,
}

pub struct Workload {
    pub label: String,
    pub method: &'static str,
    direct_params: String,
    gateway_params: String,
    /// The first reply, which is the server's own.
    expected: OnceCell<Reply>,
}

impl Workload {
    /// `qualified_uri` is how a host names that resource of this very server.
    pub fn missing_resource(qualified_uri: &str) -> Self {
        let params = |uri: &str| format!(r#"{{"uri":{}}}"#, quote(uri));
        Self {
            label: "a read of a missing resource".to_owned(),
            method: "resources/read",
            expected: OnceCell::new(),
            direct_params: params(ABSENT_URI),
            gateway_params: params(qualified_uri),
        }
    }

    pub fn tool(exposed: &str, quoted_original: &str, arguments: &str) -> Self {
        let params = |name: &str| format!(r#"{{"name":{name},"arguments":{arguments}}}"#);
        Self {
            label: exposed.to_owned(),
            method: "tools/call",
            expected: OnceCell::new(),
            direct_params: params(quoted_original),
            gateway_params: params(&quote(exposed)),
        }
    }

    pub fn params(&self, route: Route) -> &str {
        match route {
            Route::Direct => &self.direct_params,
            Route::Gateway => &self.gateway_params,
        }
    }

    /// What is wrong with a reply, if anything. A missing resource should be refused as in the
    /// first reply, which is kept and comes by the direct route, and not by a gateway that has lost its server.
    pub fn fault(&self, reply: &Reply) -> Option<String> {
        let (is_good, text) = match (reply, self.expected.get_or_init(|| reply.clone())) {
            (Reply::Error(error), Reply::Error(expected)) if self.method == "resources/read" => {
                (same_refusal(error, expected), error)
            }
            (Reply::Error(error), _) => (false, error),
            (Reply::Result(result), _) => (member(result, "isError") != Some("true"), result),
        };
        (!is_good).then(|| summary(text))
    }
}

/// The gateway's own refusals can have the same code, and a message may end in a request's id.
fn same_refusal(error: &str, expected: &str) -> bool {
    let prefix = |error| String::from_iter(summary(error).chars().take(COMPARED_CHARS));
    error == expected
        || (member(error, "code") == member(expected, "code") && prefix(error) == prefix(expected))
}

fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    Some(Json::parse(object)?.get(key)?.raw())
}

/// The message of an error, or the text of a tool's failure.
fn summary(reply: &str) -> String {
    let message = Json::parse(reply).and_then(|reply| {
        let text = || reply.items_of("content").find_map(|part| part.get("text"));
        reply.get("message").or_else(text)?.as_str()
    });
    message.as_deref().unwrap_or(reply).to_owned()
}
