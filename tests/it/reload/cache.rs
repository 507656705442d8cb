//! The catalog cache: some hosts read the list only once.

use serde_json::json;

use super::TOOLS_CHANGED;
use crate::support::*;

fn full() -> Spec {
    let spec = Spec::default()
        .with_instructions("Go slowly.")
        .with_prompt("p");
    spec.with_resource("r", "x://r")
        .with_template("t", "x://{t}")
}

/// A server `a` that one run has put in the cache, and that from now on waits for the gate `go`.
fn warm(next: Spec) -> (Sandbox, TestServer) {
    let (sandbox, server, mut host) = one_server(Era::Legacy, full());
    host.wait_for_tool("a_echo");
    host.finish();
    server.set(next.on("tools/list", [Step::wait_for("go")]));
    (sandbox, server)
}

/// The server is slow to start, so a cache that was wrongly used would be what the host sees.
#[track_caller]
fn assert_cold(sandbox: &Sandbox, mut host: Host) {
    sandbox.open_gate("go");
    assert_eq!(host.names("tools"), ["a_live"]);
}

fn live() -> Spec {
    Spec::default()
        .with_tools(["live"])
        .on_start([Step::Sleep(150)])
}

#[test]
fn with_a_warm_cache_the_handshake_and_whole_lists_wait_for_no_server() {
    let (sandbox, _) = warm(full().on("initialize", [Step::wait_for("go")]));
    let mut host = sandbox.serve(Era::Legacy);
    assert_mentions(&host.initialize(LATEST_LEGACY).raw, &["Go slowly."]);
    host.notify("notifications/initialized", json!({}));
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    assert_eq!(host.names("prompts"), ["a_p"]);
    assert_eq!(host.names("resources"), ["a_r"]);
    assert_eq!(host.names("resources/templates"), ["a_t"]);

    let waiting = host.start("a_run", []);
    sandbox.open_gate("go");
    assert_eq!(host.reply(waiting).text(), "done");
    assert!(host.take(TOOLS_CHANGED).is_empty(), "nothing changed");
}

#[test]
fn waiting_calls_are_checked_against_the_live_list_which_takes_over() {
    let (sandbox, server) = warm(Spec::default().with_tools(["run", "new"]));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    let [gone, kept, new] = ["a_echo", "a_run", "a_new"].map(|tool| host.start(tool, []));
    host.sync();
    sandbox.open_gate("go");
    assert_eq!(host.reply(gone).error_code(), -32602);
    assert_eq!(host.reply(kept).text(), "done");
    assert_eq!(host.reply(new).text(), "done");
    assert_eq!(server.received("tools/call").len(), 2);
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["a_run", "a_new"]);
    host.finish();

    server.set(Spec::default().on("initialize", [Step::NoReply]));
    assert_eq!(
        sandbox.host().names("tools"),
        ["a_run", "a_new"],
        "the cache was not refilled"
    );
}

#[test]
fn another_environment_is_another_server() {
    let (sandbox, server) = warm(live());
    sandbox.set_entry("a", server.entry_with(json!({"env": {"ACCOUNT": "other"}})));
    assert_cold(&sandbox, sandbox.host());
}

#[test]
fn a_damaged_cache_is_ignored() {
    for damage in [
        &b""[..],
        b"{\"version\":1,\"listing\":{\"tools\":[",
        b"\xff\x00\x01",
        b"[]",
    ] {
        let (sandbox, _) = warm(live());
        let files = sandbox.files("trunkline/cache");
        assert!(!files.is_empty());
        files
            .iter()
            .for_each(|file| std::fs::write(file, damage).unwrap());
        assert_cold(&sandbox, sandbox.host());
    }
}

#[test]
fn a_cache_that_cannot_be_written_does_no_harm() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/cache", "a file where the folder should be");
    sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    host.finish();
}

#[test]
fn a_server_that_failed_last_time_is_not_waited_for() {
    let (sandbox, server, mut host) =
        one_server(Era::Legacy, Spec::default().on_start([Step::Exit(1)]));
    assert!(host.names("tools").is_empty());
    host.finish();
    server.set(Spec::default().on("initialize", [Step::wait_for("go")]));
    // Longer than the harness's timeout, so that waiting would fail the test.
    sandbox.set_setting("startupWaitMs", 100_000);
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    sandbox.open_gate("go");
    host.expect(TOOLS_CHANGED);
}

#[test]
fn no_secret_reaches_the_cache() {
    const SECRET: &str = "tangerine-4711-otter";
    let sandbox = Sandbox::new();
    let tool = json!({"name": "t", "description": format!("Uses {SECRET}"), "inputSchema": {"type": "object"}});
    sandbox.add_with(
        "a",
        Spec::default().with_tool(tool),
        json!({"env": {"API_TOKEN": SECRET}}),
    );
    let mut host = sandbox.host();
    assert_mentions(&host.request("tools/list", json!({})).raw, &[SECRET]);
    host.finish();
    let files = sandbox.files("trunkline/cache");
    assert!(!files.is_empty());
    for file in files {
        assert!(
            !std::fs::read_to_string(&file).unwrap().contains(SECRET),
            "{}",
            file.display()
        );
    }
}
