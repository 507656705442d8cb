//! What the gateway does about the habits of particular hosts.

#[cfg(unix)]
mod exit;
mod first_list;
mod identity;
mod instructions;
mod message_size;
mod workspace;

use serde_json::{Value, json};

use crate::support::*;

const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
const CODEX: &str = "codex-mcp-client";

fn info(name: &str) -> Value {
    json!({"name": name, "version": "7.1"})
}

/// Sends the era's first request under this name, and returns its id.
fn introduce(host: &mut Host, name: &str) -> u64 {
    match host.era {
        Era::Legacy => {
            let params = json!({
                "protocolVersion": LATEST_LEGACY,
                "capabilities": host.capabilities,
                "clientInfo": info(name),
            });
            host.send("initialize", params)
        }
        Era::Modern => host.send(
            "server/discover",
            json!({"_meta": {CLIENT_INFO: info(name)}}),
        ),
    }
}

/// A legacy host of this name after its handshake, and the instructions that it was given.
#[track_caller]
fn host_named(sandbox: &Sandbox, name: &str) -> (Host, String) {
    let mut host = sandbox.serve(Era::Legacy);
    let id = introduce(&mut host, name);
    let instructions = instructions_in(&host.reply(id));
    host.notify("notifications/initialized", json!({}));
    (host, instructions)
}

#[track_caller]
fn instructions_in(reply: &Message) -> String {
    reply.result()["instructions"].as_str().unwrap_or("").into()
}

fn serve_in(sandbox: &Sandbox, folder: &str, era: Era) -> Host {
    std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    let mut command = sandbox.trunkline(&["serve"]);
    Host::spawn(command.current_dir(sandbox.path(folder)), era)
}

/// Starts only once the gate `start` is open.
fn gated(spec: Spec) -> Spec {
    spec.on_start([Step::wait_for("start")])
}
