//! geek-memo, stand-alone and inside the gateway.

mod built_in;
mod files;
mod safety;
mod sdk;
mod updates;

use std::path::PathBuf;

use serde_json::json;

use crate::support::*;

/// A user's memo folder, at a path with spaces and other scripts in it.
struct Notes(Sandbox);

const FOLDER: &str = "home/my notes 笔记";

impl Notes {
    fn empty() -> Self {
        Self(Sandbox::new())
    }

    fn with_memo(contents: impl AsRef<[u8]>) -> Self {
        let notes = Self::empty();
        notes.save("memo.md", contents);
        notes
    }

    fn save(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.0.write(&format!("{FOLDER}/{name}"), contents)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(FOLDER).join(name)
    }

    fn memo(&self) -> String {
        std::fs::read_to_string(self.path("memo.md")).unwrap()
    }

    fn command(&self) -> std::process::Command {
        let mut command = self.0.trunkline(&["memo", "--dir"]);
        command.arg(self.0.path(FOLDER));
        command
    }

    fn host(&self) -> Host {
        Host::spawn(&mut self.command(), Era::Legacy).initialized()
    }
}

fn read(host: &mut Host) -> Message {
    host.call("read_memo", json!({}))
}

fn append(host: &mut Host, entry: &str) -> Message {
    host.call("append_memo", json!({ "entry": entry }))
}

fn rewrite(host: &mut Host, text: &str) -> Message {
    host.call("rewrite_memo", json!({ "new_content": text }))
}

fn resource_text(host: &mut Host, uri: &str) -> String {
    let reply = host.read(uri);
    reply.result()["contents"][0]["text"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn review(host: &mut Host) -> String {
    let reply = host.request("prompts/get", json!({ "name": "daily_review" }));
    reply.result()["messages"][0]["content"]["text"]
        .as_str()
        .unwrap()
        .to_owned()
}
