//! Recording, masking, showing, exporting and replaying.

mod export;
mod failed_calls;
mod files;
mod recording;
mod replay;
mod secrets;
mod show;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

fn transcript(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["transcript"], args].concat())
}

fn transcript_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    sandbox.files("trunkline/transcripts")
}

/// Every line must be JSON.
#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line: &str| {
        line.parse()
            .unwrap_or_else(|error| panic!("{error}: {line}"))
    };
    text.lines().map(parse).collect()
}

/// The records of all the runs, once their gateways have ended.
#[track_caller]
fn records(sandbox: &Sandbox) -> Vec<Value> {
    let read = |file| json_lines(&std::fs::read_to_string(file).unwrap());
    transcript_files(sandbox)
        .into_iter()
        .flat_map(read)
        .collect()
}

fn wait_for_record(sandbox: &Sandbox, text: &str) {
    let has_it = |file| std::fs::read_to_string(file).is_ok_and(|all| all.contains(text));
    wait_for(&format!("a record with {text}"), || {
        transcript_files(sandbox).into_iter().any(has_it)
    });
}

#[track_caller]
fn of_type<'a>(records: &'a [Value], kind: &str) -> &'a Value {
    let found = records.iter().find(|record| record["type"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {records:#?}"))
}

/// A server whose read-only `look` prints a stray line, and whose `crash` exits with code 3.
fn faulty() -> Spec {
    let look = serde_json::json!({
        "name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true},
    });
    let seen = serde_json::json!({"content": [{"type": "text", "text": "seen"}]});
    Spec::default()
        .with_tools(["echo", "run", "crash"])
        .with_tool(look)
        .on("look", [Step::stdout("looking...\n"), Step::result(seen)])
        .on("crash", [Step::stderr("boom"), Step::Exit(3)])
}
