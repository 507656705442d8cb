//! The hosts that run in a terminal, and so start their servers in its folder.

use super::{SDK_MESSAGE_LIMIT, USUAL, in_milliseconds, in_seconds, seconds};
use crate::known_hosts::{
    Base, Client, Files, Format, Forwarding, Host, Inheritance, Quirk, Reference, Rules, Syntax,
};

pub const CLAUDE_CODE: Host = Host {
    name: "claude-code",
    title: "Claude Code",
    client: Client {
        names: &["claude-code"],
        capabilities: r#"{"roots":{"listChanged":true},"elicitation":{"form":{},"url":{}}}"#,
        start_limit: seconds(30),
        // Version 2.1.358 keeps twice as many, and earlier ones this many.
        instructions_limit: Some(2048),
        message_limit: Some(16 << 20),
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("CLAUDE_CONFIG_DIR"), ".claude.json"),
            (Base::Home, ".claude.json"),
        ],
        project: &[".mcp.json"],
        syntax: Syntax::StrictJson,
        has_lock_folder: true,
        starts_in_workspace: true,
        projects_key: Some("projects"),
        rules: Rules {
            files: &[
                ".claude/settings.json",
                ".claude/settings.local.json",
                "settings.json",
            ],
            keys: &[
                "permissions/deny",
                "permissions/ask",
                "disabledMcpjsonServers",
                "projects/*/disabledMcpServers",
                "projects/*/disabledMcpjsonServers",
            ],
            allow_list: None,
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("auth/clientId", "oauth/clientId"),
            ("auth/scopes", "oauth/scopes"),
            ("auth/callbackPort", "oauth/callbackPort"),
        ],
        stdio_type: Some("stdio"),
        http_type: Some("http"),
        sse_type: Some("sse"),
        call_timeout: Some(in_milliseconds("timeout")),
        references: &[Reference::Braced, Reference::WithDefault],
        host_only: &[("headersHelper", &[]), ("oauth/authServerMetadataUrl", &[])],
        quirks: &[Quirk::ScopesAreText, Quirk::NoCallLimit],
        ..USUAL.format
    },
    ..USUAL
};

pub const CODEX: Host = Host {
    name: "codex",
    title: "Codex",
    client: Client {
        names: &["codex"],
        capabilities: r#"{"elicitation":{"form":{},"url":{}}}"#,
        lists_once: true,
        start_limit: seconds(30),
        message_limit: Some(8 << 20),
        inheritance: Inheritance::Basics,
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("CODEX_HOME"), "config.toml"),
            (Base::Home, ".codex/config.toml"),
        ],
        project: &[".codex/config.toml"],
        syntax: Syntax::Toml,
        section: "mcp_servers",
        starts_in_workspace: true,
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "http_headers"),
            ("disabled", "enabled"),
            ("enabledTools", "enabled_tools"),
            ("disabledTools", "disabled_tools"),
            ("auth/clientId", "oauth/client_id"),
            ("auth/scopes", "scopes"),
            ("auth/callbackPort", "oauth/callback_port"),
        ],
        sse_type: Some(""),
        // Without `required`, the first turn starts after a second, with or without the tools.
        waiting: r#"{"required":true,"startup_timeout_sec":60}"#,
        start_timeout: &[
            in_seconds("startup_timeout_sec"),
            in_milliseconds("startup_timeout_ms"),
        ],
        call_timeout: Some(in_seconds("tool_timeout_sec")),
        references: &[],
        forwarding: Forwarding::ByName,
        host_only: &[
            ("default_tools_approval_mode", &["auto", "approve"]),
            ("tools/*/approval_mode", &["auto", "approve"]),
            ("tools/*/output_token_limit", &[]),
            ("omit_tools_from", &[]),
            ("environment_id", &["local"]),
            ("experimental_environment", &["local"]),
            ("env_vars/*/source", &["local"]),
            ("http_headers_helper", &[]),
            ("oauth_resource", &[]),
        ],
        quirks: &[Quirk::RefusesUnknownKeys],
        ..USUAL.format
    },
    ..USUAL
};

pub const GEMINI: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    client: Client {
        names: &["gemini-cli"],
        capabilities: r#"{"roots":{"listChanged":true}}"#,
        start_limit: seconds(600),
        message_limit: SDK_MESSAGE_LIMIT,
        inheritance: Inheritance::NoSecrets,
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("GEMINI_CLI_HOME"), ".gemini/settings.json"),
            (Base::Home, ".gemini/settings.json"),
        ],
        project: &[".gemini/settings.json"],
        syntax: Syntax::JsonWithComments,
        starts_in_workspace: true,
        rules: Rules {
            files: &["mcp-server-enablement.json"],
            keys: &["", "mcp/excluded", "tools/exclude"],
            allow_list: Some("mcp/allowed"),
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("enabledTools", "includeTools"),
            ("disabledTools", "excludeTools"),
            ("auth/clientId", "oauth/clientId"),
            ("auth/clientSecret", "oauth/clientSecret"),
            ("auth/scopes", "oauth/scopes"),
            ("auth/redirectUri", "oauth/redirectUri"),
        ],
        http_type: Some("http"),
        sse_type: Some("sse"),
        call_timeout: Some(in_milliseconds("timeout")),
        references: &[
            Reference::Braced,
            Reference::WithDefault,
            Reference::Bare,
            Reference::Percent,
        ],
        forwarding: Forwarding::ByReference,
        host_only: &[
            ("authProviderType", &["dynamic_discovery"]),
            ("oauth/authorizationUrl", &[]),
            ("oauth/tokenUrl", &[]),
            ("oauth/audiences", &[]),
            ("oauth/tokenParamName", &[]),
        ],
        quirks: &[Quirk::RefusesUnknownKeys, Quirk::RulesTakeBareNames],
        ..USUAL.format
    },
    ..USUAL
};

/// A fork of Gemini CLI.
pub const QWEN: Host = Host {
    name: "qwen",
    title: "Qwen Code",
    client: Client {
        names: &["qwen-cli", "qwen-code"],
        capabilities: r#"{"roots":{},"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#,
        lists_once: true,
        start_limit: seconds(30),
        message_limit: SDK_MESSAGE_LIMIT,
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("QWEN_HOME"), "settings.json"),
            (Base::Home, ".qwen/settings.json"),
        ],
        project: &[".qwen/settings.json"],
        rules: Rules {
            files: &[],
            keys: &[
                "mcp/excluded",
                "tools/exclude",
                "permissions/deny",
                "permissions/ask",
            ],
            allow_list: Some("mcp/allowed"),
        },
        ..GEMINI.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("cwd", "cwd"),
            ("url", "httpUrl"),
            ("sseUrl", "url"),
            ("headers", "headers"),
            ("enabledTools", "includeTools"),
            ("disabledTools", "excludeTools"),
            ("auth/clientId", "oauth/clientId"),
            ("auth/clientSecret", "oauth/clientSecret"),
            ("auth/scopes", "oauth/scopes"),
            ("auth/redirectUri", "oauth/redirectUri"),
        ],
        http_type: None,
        sse_type: None,
        start_timeout: &[in_milliseconds("discoveryTimeoutMs")],
        references: &[Reference::Braced, Reference::Bare],
        forwarding: Forwarding::None,
        ..GEMINI.format
    },
    ..USUAL
};

pub const OPENCODE: Host = Host {
    name: "opencode",
    title: "opencode",
    client: Client {
        names: &["opencode"],
        capabilities: r#"{"roots":{}}"#,
        start_limit: seconds(30),
        ..USUAL.client
    },
    files: Files {
        // It reads them all, and has these places on every system.
        user: &[
            (Base::Variable("XDG_CONFIG_HOME"), "opencode/opencode.json"),
            (Base::Variable("XDG_CONFIG_HOME"), "opencode/opencode.jsonc"),
            (Base::Variable("XDG_CONFIG_HOME"), "opencode/config.json"),
            (Base::Home, ".config/opencode/opencode.json"),
            (Base::Home, ".config/opencode/opencode.jsonc"),
            (Base::Home, ".config/opencode/config.json"),
        ],
        project: &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        syntax: Syntax::Jsonc,
        section: "mcp",
        starts_in_workspace: true,
        rules: Rules {
            keys: &["tools", "permission", "agent/*/tools", "agent/*/permission"],
            ..USUAL.files.rules
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "environment"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("disabled", "enabled"),
            ("auth/clientId", "oauth/clientId"),
            ("auth/clientSecret", "oauth/clientSecret"),
            ("auth/scopes", "oauth/scope"),
            ("auth/callbackPort", "oauth/callbackPort"),
            ("auth/redirectUri", "oauth/redirectUri"),
        ],
        stdio_type: Some("local"),
        http_type: Some("remote"),
        sse_type: Some("remote"),
        call_timeout: Some(in_milliseconds("timeout")),
        references: &[Reference::Opencode],
        callback_path: Some("/mcp/oauth/callback"),
        quirks: &[
            Quirk::CommandIsList,
            Quirk::ScopesAreText,
            Quirk::RefusesUnknownKeys,
        ],
        ..USUAL.format
    },
    ..USUAL
};

pub const COPILOT: Host = Host {
    name: "copilot",
    title: "Copilot CLI",
    client: Client {
        names: &["copilot-cli"],
        capabilities: r#"{"sampling":{},"elicitation":{"form":{},"url":{}}}"#,
        start_limit: seconds(60),
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("COPILOT_HOME"), "mcp-config.json"),
            (Base::Home, ".copilot/mcp-config.json"),
        ],
        project: &[".mcp.json", ".github/mcp.json"],
        starts_in_workspace: true,
        rules: Rules {
            files: &["settings.json", "config.json"],
            keys: &["disabledMcpServers"],
            allow_list: None,
        },
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("enabledTools", "tools"),
            ("auth/clientId", "oauthClientId"),
        ],
        // Not its own `local`, which Claude Code would refuse in the `.mcp.json` that they share.
        stdio_type: Some("stdio"),
        http_type: Some("http"),
        sse_type: Some("sse"),
        required: r#"{"args":[],"tools":["*"]}"#,
        call_timeout: Some(in_milliseconds("timeout")),
        references: &[Reference::Braced, Reference::WithDefault, Reference::Bare],
        forwarding: Forwarding::Only(&["GITHUB_TOKEN"]),
        host_only: &[("oidc", &[]), ("oauthGrantType", &["authorization_code"])],
        quirks: &[],
        ..USUAL.format
    },
    ..USUAL
};

/// Its editor extension reads the same file.
pub const CLINE: Host = Host {
    name: "cline",
    title: "Cline",
    client: Client {
        names: &["@cline/", "cline"],
        lists_once: true,
        // For its list. The handshake gets 10 s, which is more than the gateway takes.
        start_limit: seconds(60),
        ..USUAL.client
    },
    files: Files {
        user: &[
            (Base::Variable("CLINE_MCP_SETTINGS_PATH"), ""),
            (
                Base::Variable("CLINE_DATA_DIR"),
                "settings/cline_mcp_settings.json",
            ),
            (
                Base::Variable("CLINE_DIR"),
                "data/settings/cline_mcp_settings.json",
            ),
            (Base::Home, ".cline/data/settings/cline_mcp_settings.json"),
        ],
        syntax: Syntax::StrictJson,
        starts_in_workspace: true,
        ..USUAL.files
    },
    format: Format {
        keys: &[
            ("env", "env"),
            ("cwd", "cwd"),
            ("url", "url"),
            ("headers", "headers"),
            ("type", "type"),
            ("disabled", "disabled"),
            ("auth/clientId", "oauthClient/clientId"),
            ("auth/clientSecret", "oauthClient/clientSecret"),
        ],
        http_type: Some("streamableHttp"),
        sse_type: Some("sse"),
        // Its usual limit for a request, which a handshake gets only if the entry states it.
        waiting: r#"{"timeout":60}"#,
        call_timeout: Some(in_seconds("timeout")),
        // Only the extension expands them.
        references: &[Reference::Env],
        host_only: &[("oauth/tokens", &[])],
        quirks: &[],
        ..USUAL.format
    },
    ..USUAL
};
