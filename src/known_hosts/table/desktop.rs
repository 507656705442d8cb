//! The hosts that have a window.

use super::{SDK_MESSAGE_LIMIT, USUAL, in_milliseconds, in_seconds, seconds};
use crate::known_hosts::{
    Base, Client, Files, Format, Host, Inheritance, Quirk, Reference, Rules, Syntax,
};

pub const CURSOR: Host = Host {
    name: "cursor",
    title: "Cursor",
    client: Client {
        names: &["cursor"],
        capabilities: r#"{"roots":{"listChanged":false},"elicitation":{}}"#,
        start_limit: seconds(60),
        message_limit: SDK_MESSAGE_LIMIT,
        ..USUAL.client
    },
    files: Files {
        user: &[(Base::Home, ".cursor/mcp.json")],
        project: &[".cursor/mcp.json"],
        syntax: Syntax::Jsonc,
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("envFile", "envFile"),
            ("url", "url"),
            ("headers", "headers"),
            ("auth/clientId", "auth/CLIENT_ID"),
            ("auth/clientSecret", "auth/CLIENT_SECRET"),
            ("auth/scopes", "auth/scopes"),
        ],
        references: &[Reference::Env, Reference::Editor],
        ..USUAL.format
    },
    ..USUAL
};

pub const CLAUDE_DESKTOP: Host = Host {
    name: "claude-desktop",
    title: "Claude Desktop",
    client: Client {
        names: &["claude-ai"],
        message_limit: SDK_MESSAGE_LIMIT,
        inheritance: Inheritance::Basics,
        ..USUAL.client
    },
    files: Files {
        user: &[
            (
                Base::Package("Claude_"),
                "Claude/claude_desktop_config.json",
            ),
            (Base::Applications, "Claude/claude_desktop_config.json"),
        ],
        syntax: Syntax::StrictJson,
        ..USUAL.files
    },
    format: Format {
        keys: &[("env", "env")],
        references: &[],
        quirks: &[],
        ..USUAL.format
    },
    ..USUAL
};

pub const VS_CODE: Host = Host {
    name: "vscode",
    title: "VS Code",
    client: Client {
        names: &["Visual Studio Code", "Code - OSS", "code-server"],
        capabilities: r#"{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}}}"#,
        ..USUAL.client
    },
    tool_limit: Some(128),
    files: Files {
        user: &[(Base::Applications, "Code/User/mcp.json")],
        project: &[".vscode/mcp.json"],
        syntax: Syntax::Jsonc,
        section: "servers",
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("envFile", "envFile"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("watch", "dev/watch"),
            ("sandboxEnabled", "sandboxEnabled"),
            ("auth/clientId", "oauth/clientId"),
        ],
        stdio_type: Some("stdio"),
        http_type: Some("http"),
        sse_type: Some("sse"),
        references: &[Reference::Env, Reference::Editor],
        quirks: &[
            Quirk::ExpandsHome,
            Quirk::AppendsPath,
            Quirk::NullUnsets,
            Quirk::FallsBackToSse,
        ],
        ..USUAL.format
    },
    ..USUAL
};

pub const WINDSURF: Host = Host {
    name: "windsurf",
    title: "Windsurf",
    aliases: &["devin", "devin-desktop"],
    client: Client {
        names: &["windsurf"],
        ..USUAL.client
    },
    tool_limit: Some(100),
    files: Files {
        user: &[
            (Base::Config, "devin/mcp_config.json"),
            (Base::Home, ".codeium/windsurf/mcp_config.json"),
        ],
        project: &[".devin/mcp_config.json"],
        older_url_key: Some(("windsurf/mcp_config.json", "serverUrl")),
        rules: Rules {
            files: &["config.json", "config.local.json"],
            keys: &["permissions/deny", "permissions/ask"],
            allow_list: None,
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "transport"),
            ("disabled", "disabled"),
            ("disabledTools", "disabledTools"),
            ("auth/clientId", "oauthClientId"),
            ("auth/clientSecret", "oauthClientSecret"),
        ],
        sse_type: Some("sse"),
        references: &[Reference::Env, Reference::Editor],
        host_only: &[("oauthResource", &[])],
        ..USUAL.format
    },
};

pub const ZED: Host = Host {
    name: "zed",
    title: "Zed",
    client: Client {
        names: &["zed"],
        ..USUAL.client
    },
    files: Files {
        user: &[(
            Base::Config,
            if cfg!(windows) {
                "Zed/settings.json"
            } else {
                "zed/settings.json"
            },
        )],
        project: &[".zed/settings.json"],
        syntax: Syntax::Jsonc,
        section: "context_servers",
        starts_in_workspace: true,
        rules: Rules {
            keys: &[
                "agent/profiles/*/context_servers",
                "agent/tool_permissions/tools",
            ],
            ..USUAL.files.rules
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("url", "url"),
            ("headers", "headers"),
            ("disabled", "enabled"),
            ("auth/clientId", "oauth/client_id"),
            ("auth/clientSecret", "oauth/client_secret"),
        ],
        sse_type: Some(""),
        required: r#"{"args":[]}"#,
        call_timeout: Some(in_seconds("timeout")),
        references: &[],
        host_only: &[("remote", &[])],
        quirks: &[],
        ..USUAL.format
    },
    ..USUAL
};

pub const TRAE: Host = Host {
    name: "trae",
    title: "Trae",
    client: Client {
        names: &["trae"],
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Applications, "Trae/User/mcp.json"),
            (Base::Applications, "Trae CN/User/mcp.json"),
        ],
        project: &[".trae/mcp.json"],
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("url", "url"),
            ("headers", "headers"),
            ("disabled", "disabled"),
        ],
        waiting: r#"{"env":{"START_MCP_TIMEOUT_MS":"60000"}}"#,
        start_timeout: &[in_milliseconds("env/START_MCP_TIMEOUT_MS")],
        call_timeout: Some(in_milliseconds("env/RUN_MCP_TIMEOUT_MS")),
        references: &[Reference::Workspace],
        quirks: &[Quirk::NoSpaceInCommand],
        ..USUAL.format
    },
    ..USUAL
};
