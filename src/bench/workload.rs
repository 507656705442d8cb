//! The request that is repeated, and what a good reply to it is.

use super::route::Route;
use crate::downstream::Reply;
use crate::wire::{Json, quote};

/// The gateway answers `ping` and lists by itself, and any real tool or resource may do work or
/// spend a quota. A read of a resource that does not exist reaches every server and does neither.
pub const ABSENT_URI: &str = "trunkline-bench://nothing";
const OPENING_CHARACTERS: usize = 12;

pub struct Workload {
    pub label: String,
    pub method: &'static str,
    pub is_probe: bool,
    direct_params: String,
    gateway_params: String,
}

impl Workload {
    /// `qualified_uri` is how a host names that resource of this very server.
    pub fn probe(qualified_uri: &str) -> Self {
        let params = |uri: &str| format!(r#"{{"uri":{}}}"#, quote(uri));
        Self {
            label: "a read of a missing resource".to_owned(),
            method: "resources/read",
            is_probe: true,
            direct_params: params(ABSENT_URI),
            gateway_params: params(qualified_uri),
        }
    }

    pub fn tool(exposed: &str, quoted_original: &str, arguments: &str) -> Self {
        let params = |name: &str| format!(r#"{{"name":{name},"arguments":{arguments}}}"#);
        Self {
            label: exposed.to_owned(),
            method: "tools/call",
            is_probe: false,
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

    /// What is wrong with a reply, if anything. `first` is the server's own first reply: the probe
    /// should be refused in that same way, and not by a gateway that has lost its server.
    pub fn fault(&self, reply: &Reply, first: &Reply) -> Option<String> {
        let (is_good, text) = match (reply, first) {
            (Reply::Error(error), Reply::Error(usual)) if self.is_probe => {
                (same_refusal(error, usual), error)
            }
            (Reply::Error(error), _) => (false, error),
            (Reply::Result(result), _) => (member(result, "isError") != Some("true"), result),
        };
        (!is_good).then(|| summary(text))
    }
}

/// The gateway's own refusals can have the same code, and a message may end in a request's id.
fn same_refusal(error: &str, usual: &str) -> bool {
    let opening = |error| {
        summary(error)
            .chars()
            .take(OPENING_CHARACTERS)
            .collect::<String>()
    };
    error == usual
        || (member(error, "code") == member(usual, "code") && opening(error) == opening(usual))
}

fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    Some(Json::parse(object)?.get(key)?.raw())
}

/// The message of an error, or the text of a tool's failure.
fn summary(reply: &str) -> String {
    let message = Json::parse(reply).and_then(|reply| {
        let text = || {
            reply
                .get("content")?
                .items()
                .find_map(|block| block.get("text"))
        };
        reply.get("message").or_else(text)?.as_str()
    });
    message.as_deref().unwrap_or(reply).to_owned()
}
