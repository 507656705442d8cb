//! Names, repair, filters, URIs, search, pins and the cache, and the commands on top of them.

mod cache;
mod call;
mod filters;
mod list;
mod names;
mod pins;
mod repair;
mod schemas;
mod search;
mod uris;

use serde_json::{Value, json};

use crate::support::*;

fn described(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}

fn with_definitions(tools: impl IntoIterator<Item: ToString>) -> Spec {
    Spec {
        tools: tools.into_iter().map(|tool| tool.to_string()).collect(),
        ..Spec::default()
    }
}

fn named(tools: &[&str]) -> Spec {
    Spec::default().with_tools(tools)
}

/// The server and the tool that an exposed name reaches, as `server/tool`.
#[track_caller]
fn reached(host: &mut Host, name: &str) -> String {
    let reply = host.call(name, json!({}));
    let part = |key: &str| reply.structured()[key].as_str().unwrap();
    format!("{}/{}", part("server"), part("tool"))
}

fn call_through(host: &mut Host, name: &str, arguments: Value) -> Message {
    host.call(
        "trunkline_call",
        json!({"name": name, "arguments": arguments}),
    )
}

fn is_refused(reply: &Message) -> bool {
    reply.is_tool_error() || reply.get("error").is_some()
}

#[track_caller]
fn found(host: &mut Host, query: &str) -> Vec<String> {
    let reply = host.call("trunkline_search", json!({"query": query}));
    let tools = reply.structured()["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
/// Runs a gateway until every server's lists are in the cache.
fn warm_up(sandbox: &Sandbox) {
    let mut host = sandbox.host();
    host.list("tools");
    let config: Value = std::fs::read_to_string(sandbox.config_file())
        .unwrap()
        .parse()
        .unwrap();
    let servers = config["mcpServers"].as_object().unwrap().len();
    wait_for("the cache", || cache_files(sandbox).len() >= servers);
    host.finish();
}

fn cache_files(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let mut files = sandbox.files("trunkline/cache/catalog");
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    });
    files
}
