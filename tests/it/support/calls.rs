//! The MCP requests that tests make through a `Host`.

use serde_json::{Value, json};

use super::{Era, Host, LATEST_LEGACY, Message, Step, wait_for};

impl Host {
    /// Makes the handshake, if the era has one.
    #[track_caller]
    pub fn initialized(mut self) -> Self {
        if self.era == Era::Legacy {
            self.initialize(LATEST_LEGACY).result();
            self.notify("notifications/initialized", json!({}));
        }
        self
    }

    /// Only the first half of the handshake.
    #[track_caller]
    pub fn initialize(&mut self, version: &str) -> Message {
        let params = json!({
            "protocolVersion": version,
            "capabilities": self.capabilities,
            "clientInfo": {"name": "test-host", "version": "1.0.0"},
        });
        self.request("initialize", params)
    }

    /// Sends a request and waits for its reply.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Message {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// Returns once the gateway has read all that was sent before.
    #[track_caller]
    pub fn sync(&mut self) {
        let method = if self.era == Era::Legacy {
            "ping"
        } else {
            "server/discover"
        };
        self.request(method, json!({})).result();
    }

    /// From here on, a reply or progress for that request fails the test.
    #[track_caller]
    pub fn cancel(&mut self, id: u64) {
        self.notify(
            "notifications/cancelled",
            json!({"requestId": id, "reason": "a test"}),
        );
        self.sync();
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Message {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Any tool of a test server replies with this text.
    #[track_caller]
    pub fn echo(&mut self, tool: &str, text: &str) -> Message {
        self.call(tool, json!({"text": text}))
    }

    /// Has any tool of a test server carry out these steps, and returns the request's id.
    pub fn start(&mut self, tool: &str, steps: impl Into<Vec<Step>>) -> u64 {
        self.start_with(tool, steps, json!({}))
    }

    /// The same with more params, such as `_meta`.
    pub fn start_with(&mut self, tool: &str, steps: impl Into<Vec<Step>>, params: Value) -> u64 {
        let call = json!({"name": tool, "arguments": {"steps": steps.into()}});
        self.send("tools/call", super::merged(call, params))
    }

    /// Has any tool of a test server carry out these steps, and waits for the reply.
    #[track_caller]
    pub fn run(&mut self, tool: &str, steps: impl Into<Vec<Step>>) -> Message {
        let id = self.start(tool, steps);
        self.reply(id)
    }

    /// The definitions of `tools`, `prompts`, `resources` or `resources/templates`, from one page.
    #[track_caller]
    pub fn list(&mut self, kind: &str) -> Vec<Value> {
        let reply = self.request(&format!("{kind}/list"), json!({}));
        assert!(
            reply.result().get("nextCursor").is_none(),
            "a list in pages: {reply:?}"
        );
        let field = if kind == "resources/templates" {
            "resourceTemplates"
        } else {
            kind
        };
        reply.result()[field].as_array().expect("a list").clone()
    }

    /// The names in a list, without those of the gateway's own tools and geek-memo.
    #[track_caller]
    pub fn names(&mut self, kind: &str) -> Vec<String> {
        let definitions = self.list(kind);
        let names = definitions
            .iter()
            .map(|item| item["name"].as_str().expect("a name"));
        let built_in =
            |name: &&str| name.starts_with("trunkline_") || name.starts_with("geek-memo_");
        names
            .filter(|name| !built_in(name))
            .map(str::to_owned)
            .collect()
    }

    /// Lists tools until this one is among them.
    #[track_caller]
    pub fn wait_for_tool(&mut self, name: &str) {
        wait_for(&format!("the tool {name}"), || {
            self.list("tools").iter().any(|tool| tool["name"] == name)
        });
    }

    #[track_caller]
    pub fn read(&mut self, uri: &str) -> Message {
        self.request("resources/read", json!({"uri": uri}))
    }

    /// The reply of `trunkline_status`.
    #[track_caller]
    pub fn status(&mut self) -> Message {
        self.call("trunkline_status", json!({}))
    }

    /// What `trunkline_status` says of one server, or null.
    #[track_caller]
    pub fn status_of(&mut self, id: &str) -> Value {
        let status = self.status();
        let servers = status.structured()["servers"].as_array().expect("servers");
        let server = servers.iter().find(|server| server["id"] == id);
        server.cloned().unwrap_or_default()
    }

    /// The process id of the test server that answers this tool now.
    #[track_caller]
    pub fn pid_behind(&mut self, tool: &str) -> u32 {
        let pid = self.echo(tool, "which process?").structured()["pid"].as_u64();
        pid.expect("a test server's reply") as u32
    }
}
