//! The rows, from each host's documentation and source, and from runs of the real ones.

mod desktop;
mod terminal;

use std::time::Duration;

use super::{
    Client, Files, Format, Forwarding, Host, Inheritance, Quirk, Reference, Rules, Syntax, Timeout,
};

/// The first is the default.
pub static HOSTS: [Host; 13] = [
    desktop::CURSOR,
    desktop::CLAUDE_DESKTOP,
    desktop::VS_CODE,
    desktop::WINDSURF,
    desktop::ZED,
    desktop::TRAE,
    terminal::CLAUDE_CODE,
    terminal::CODEX,
    terminal::GEMINI,
    terminal::QWEN,
    terminal::OPENCODE,
    terminal::COPILOT,
    terminal::CLINE,
];

pub static OTHER: Host = USUAL;

/// What is assumed wherever a row says nothing.
const USUAL: Host = Host {
    name: "",
    title: "the host",
    aliases: &[],
    client: Client {
        names: &[],
        capabilities: "{}",
        lists_once: false,
        start_limit: None,
        instructions_limit: None,
        message_limit: None,
        inheritance: Inheritance::All,
    },
    tool_limit: None,
    files: Files {
        user: &[],
        project: &[],
        syntax: Syntax::Json,
        section: "mcpServers",
        has_lock_folder: false,
        starts_in_workspace: false,
        projects_key: None,
        older_url_key: None,
        rules: Rules {
            files: &[],
            keys: &[],
            allow_list: None,
        },
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
        ],
        stdio_type: None,
        http_type: None,
        sse_type: None,
        required: "{}",
        waiting: "{}",
        start_timeout: &[],
        call_timeout: None,
        references: &[Reference::Editor],
        forwarding: Forwarding::None,
        callback_path: None,
        host_only: &[],
        quirks: &[Quirk::ExpandsHome],
    },
};

/// The TypeScript SDK closes the connection on a larger message.
const SDK_MESSAGE_LIMIT: Option<usize> = Some(10 << 20);

const fn seconds(count: u64) -> Option<Duration> {
    Some(Duration::from_secs(count))
}

const fn in_seconds(key: &'static str) -> Timeout {
    Timeout { key, unit_ms: 1000 }
}

const fn in_milliseconds(key: &'static str) -> Timeout {
    Timeout { key, unit_ms: 1 }
}
