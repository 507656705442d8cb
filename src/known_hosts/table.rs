//! The rows, from each host's documentation and source, and from runs of the real ones.

use std::time::Duration;

use super::{Base, Client, Host, Inheritance};

/// The TypeScript SDK closes the connection on a larger message.
const SDK_MESSAGE_LIMIT: Option<usize> = Some(10 << 20);

const fn seconds(count: u64) -> Option<Duration> {
    Some(Duration::from_secs(count))
}

const UNKNOWN_CLIENT: Client = Client {
    names: &[],
    capabilities: "{}",
    lists_once: false,
    start_limit: None,
    instructions_limit: None,
    message_limit: None,
    inheritance: Inheritance::All,
};

const USUAL: Host = Host {
    name: "",
    title: "",
    client: UNKNOWN_CLIENT,
    tool_limit: None,
    user_file: None,
    project_file: None,
    section: "mcpServers",
    needs_type: false,
    url_key: Some("url"),
    auth_keys: &[("clientId", "CLIENT_ID"), ("clientSecret", "CLIENT_SECRET")],
    supported_keys: &[],
    has_variables: true,
    starts_in_workspace: false,
};

/// The first is the default.
pub static HOSTS: [Host; 13] = [
    Host {
        name: "cursor",
        title: "Cursor",
        client: Client {
            names: &["cursor"],
            capabilities: r#"{"roots":{"listChanged":false},"elicitation":{}}"#,
            start_limit: seconds(60),
            message_limit: SDK_MESSAGE_LIMIT,
            inheritance: Inheritance::All,
            ..UNKNOWN_CLIENT
        },
        user_file: Some((Base::Home, ".cursor/mcp.json")),
        project_file: Some(".cursor/mcp.json"),
        supported_keys: &["envFile", "auth"],
        ..USUAL
    },
    Host {
        name: "claude-desktop",
        title: "Claude Desktop",
        client: Client {
            names: &["claude-ai"],
            start_limit: seconds(60),
            message_limit: SDK_MESSAGE_LIMIT,
            inheritance: Inheritance::Basics,
            ..UNKNOWN_CLIENT
        },
        user_file: Some((Base::Applications, "Claude/claude_desktop_config.json")),
        url_key: None,
        has_variables: false,
        ..USUAL
    },
    Host {
        name: "vscode",
        title: "VS Code",
        client: Client {
            names: &["Visual Studio Code", "Code - OSS", "code-server"],
            capabilities: r#"{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}}}"#,
            ..UNKNOWN_CLIENT
        },
        user_file: Some((Base::Applications, "Code/User/mcp.json")),
        project_file: Some(".vscode/mcp.json"),
        section: "servers",
        needs_type: true,
        supported_keys: &["envFile", "cwd"],
        tool_limit: Some(128),
        starts_in_workspace: true,
        ..USUAL
    },
    Host {
        name: "windsurf",
        title: "Windsurf",
        client: Client {
            names: &["windsurf"],
            ..UNKNOWN_CLIENT
        },
        user_file: Some((Base::Home, ".codeium/windsurf/mcp_config.json")),
        url_key: Some("serverUrl"),
        supported_keys: &["disabledTools", "disabled"],
        tool_limit: Some(100),
        ..USUAL
    },
    Host {
        name: "claude-code",
        title: "Claude Code",
        client: Client {
            names: &["claude-code"],
            capabilities: r#"{"roots":{},"elicitation":{}}"#,
            start_limit: seconds(30),
            instructions_limit: Some(2048),
            message_limit: SDK_MESSAGE_LIMIT,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "codex",
        title: "Codex",
        client: Client {
            names: &["codex"],
            capabilities: r#"{"elicitation":{"form":{},"url":{}}}"#,
            lists_once: true,
            start_limit: seconds(10),
            inheritance: Inheritance::Basics,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "gemini",
        title: "Gemini CLI",
        client: Client {
            names: &["gemini-cli"],
            capabilities: r#"{"roots":{"listChanged":true}}"#,
            start_limit: seconds(600),
            message_limit: SDK_MESSAGE_LIMIT,
            inheritance: Inheritance::NoSecrets,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "qwen",
        title: "Qwen Code",
        client: Client {
            names: &["qwen-cli", "qwen-code"],
            capabilities: r#"{"roots":{}}"#,
            lists_once: true,
            start_limit: seconds(30),
            message_limit: SDK_MESSAGE_LIMIT,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "opencode",
        title: "opencode",
        client: Client {
            names: &["opencode"],
            capabilities: r#"{"roots":{}}"#,
            start_limit: seconds(30),
            message_limit: SDK_MESSAGE_LIMIT,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "copilot",
        title: "Copilot CLI",
        client: Client {
            names: &["copilot-cli"],
            capabilities: r#"{"sampling":{},"elicitation":{"form":{},"url":{}}}"#,
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "cline",
        title: "Cline",
        client: Client {
            names: &["@cline/", "cline"],
            lists_once: true,
            start_limit: seconds(3),
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "zed",
        title: "Zed",
        client: Client {
            names: &["zed"],
            start_limit: seconds(60),
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
    Host {
        name: "trae",
        title: "Trae",
        client: Client {
            names: &["trae"],
            ..UNKNOWN_CLIENT
        },
        ..USUAL
    },
];
