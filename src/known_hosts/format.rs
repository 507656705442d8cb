//! How a host spells an entry, and what it makes of one. A key may be a path, such as `oauth/scope`.

#[derive(Debug, PartialEq)]
pub struct Format {
    /// The keys of ours that it acts on besides `command` and `args`, each with its spelling.
    /// `sseUrl` is for a host that has another key for the address of an SSE server.
    pub keys: &'static [(&'static str, &'static str)],
    /// The `type` that it needs for a local server.
    pub stdio_type: Option<&'static str>,
    /// The same for a remote one with Streamable HTTP.
    pub http_type: Option<&'static str>,
    /// And with SSE. `Some("")` if it cannot reach such a server.
    pub sse_type: Option<&'static str>,
    /// What every entry must have, as JSON. `args` is for local ones alone.
    pub required: &'static str,
    /// What makes it wait for the gateway's first lists, as JSON.
    pub waiting: &'static str,
    pub start_timeout: &'static [Timeout],
    pub call_timeout: Option<Timeout>,
    /// What it expands. The first is the one to write.
    pub references: &'static [Reference],
    pub forwarding: Forwarding,
    /// Set if its `callbackPort` stands for this path on 127.0.0.1, and not for what ours does.
    pub callback_path: Option<&'static str>,
    /// Keys that the gateway cannot act on, each with the values that do no harm besides `false`.
    pub host_only: &'static [(&'static str, &'static [&'static str])],
    pub quirks: &'static [Quirk],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeout {
    pub key: &'static str,
    pub unit_ms: u64,
}

/// A way to refer to a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reference {
    /// `${env:NAME}`
    Env,
    /// `${NAME}`
    Braced,
    /// `${NAME:-default}`
    WithDefault,
    /// `$NAME`
    Bare,
    /// `{env:NAME}` and `{file:PATH}`
    Opencode,
    /// `%NAME%`, in `env` and `headers` on Windows.
    Percent,
    /// `${workspaceFolder}`
    Workspace,
    /// Any other `${…}`, such as VS Code's `${userHome}` and `${input:…}`.
    Editor,
}

/// How an entry asks for variables that the host would keep from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forwarding {
    /// It has no need to, or no way.
    None,
    /// Codex's `env_vars`, and for headers `bearer_token_env_var` and `env_http_headers`.
    ByName,
    /// A reference in `env`.
    ByReference,
    /// The same, and the host keeps back only these.
    Only(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// `command` is a list, with the arguments.
    CommandIsList,
    NoSpaceInCommand,
    RefusesUnknownKeys,
    /// A leading `~` is the home folder.
    ExpandsHome,
    /// `PATH` in `env` is added to its own.
    AppendsPath,
    /// `null` in `env` removes a variable.
    NullUnsets,
    /// `"type": "http"` also reaches an SSE server.
    FallsBackToSse,
    /// OAuth scopes are one string.
    ScopesAreText,
    /// A call has no time limit unless its entry sets one.
    NoCallLimit,
    /// A rule may name a tool without its server's id.
    RulesTakeBareNames,
}

impl Format {
    /// Its spelling of one of our keys, if it acts on that.
    pub fn key(&self, ours: &str) -> Option<&'static str> {
        let pair = self.keys.iter().find(|(key, _)| *key == ours);
        pair.map(|(_, theirs)| *theirs)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
