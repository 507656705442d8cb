//! The size and depth of one message.

use serde_json::json;

use super::{MEMORY_CAP, capped, host_under, unjournalled};
use crate::support::*;

const MESSAGE_BYTES: usize = 64 << 20;

fn request_of(bytes: usize, id: u64) -> String {
    let head = r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a_echo","padding":""#;
    let tail = format!(r#""}},"id":{id}}}"#);
    format!(
        "{head}{}{tail}",
        "x".repeat(bytes - head.len() - tail.len())
    )
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn a_reply_may_be_64_mib() {
    let (_sandbox, _, mut host) = capped(unjournalled());
    let size = MESSAGE_BYTES - 100;
    assert_eq!(
        host.run("a_run", [Step::LargeReply(size)]).text().len(),
        size
    );
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn a_longer_reply_fails_its_call_alone_though_its_id_comes_last() {
    let (sandbox, server, mut host) = capped(unjournalled());
    let other = host.start("a_run", [Step::wait_for("go")]);
    assert_mentions(
        &host
            .run("a_run", [Step::LargeReply(MESSAGE_BYTES)])
            .failure(),
        &["64 MiB"],
    );
    sandbox.open_gate("go");
    assert_eq!(host.reply(other).text(), "done");
    assert_eq!(server.launches().len(), 1);
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn a_request_may_be_64_mib_and_a_longer_one_is_refused() {
    let (_sandbox, _, mut host) = capped(unjournalled());
    host.send_raw(request_of(MESSAGE_BYTES, 100));
    assert_eq!(host.reply(100).text(), "done");
    host.send_raw(request_of(MESSAGE_BYTES + 1, 101));
    assert_mentions(&host.reply(101).raw, &["64 MiB"]);
    assert_eq!(host.echo("a_echo", "next").text(), "next");
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn an_endless_line_is_not_kept() {
    let sandbox = Sandbox::new();
    sandbox.add("a", unjournalled());
    let mut host = host_under(&sandbox, "ulimit -d 131072");
    let piece = "x".repeat(1024);
    let steps = [
        Step::Flood(piece.clone(), 150 << 10),
        Step::FloodStderr(piece, 150 << 10),
        Step::stdout("\n"),
    ];
    assert_eq!(host.run("a_run", steps).text(), "done");
}

#[test]
fn a_million_open_braces_are_noise() {
    let (_sandbox, _, mut host) = capped(unjournalled());
    for (opening, times) in [
        ("{", 1_000_000),
        ("[", 1_000_000),
        ("{\"a\":", 200_000),
        ("{\"a\":[\n", 100_000),
    ] {
        let steps = [Step::Flood(opening.into(), times), Step::stdout("\n")];
        assert_eq!(host.run("a_run", steps).text(), "done", "after {opening}");
    }
    host.send_raw("{".repeat(1_000_000));
    assert_eq!(host.reply("null").error_code(), -32700);
}

#[test]
fn deep_nesting_passes_both_ways_and_in_a_definition() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let result = format!(r#"{{"content":[],"deep":{deep}}}"#);
    let spec = Spec::default()
        .with_tool(format!(
            r#"{{"name":"deep","inputSchema":{{"type":"object","default":{deep}}}}}"#
        ))
        .on("tools/call", [Step::result(&result)]);
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", spec);
    let mut host = host_under(&sandbox, MEMORY_CAP);
    assert_mentions(&host.request("tools/list", json!({})).raw, &["a_echo"]);
    let params = format!(r#"{{"name":"a_echo","arguments":{{"deep":{deep}}}}}"#);
    host.send_raw(format!(
        r#"{{"jsonrpc":"2.0","id":100,"method":"tools/call","params":{params}}}"#
    ));
    assert!(host.reply(100).raw.contains(&result));
    assert!(server.lines().pop().unwrap().raw.contains(&deep));
    host.finish();
}
