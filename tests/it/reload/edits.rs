//! Adding, removing and adjusting entries.

use serde_json::json;

use super::{TOOLS_CHANGED, running};
use crate::support::*;

#[test]
fn an_added_server_joins_and_the_others_keep_their_process_and_calls() {
    let (sandbox, a, mut host) = running(Spec::default());
    host.request("logging/setLevel", json!({"level": "error"}))
        .result();
    let open = host.start("a_run", [Step::wait_for("go")]);
    let b = sandbox.add("b", Spec::default());
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["a_echo", "a_run", "b_echo", "b_run"]);
    assert_eq!(
        b.received("initialize")[0]["params"]["capabilities"],
        host.capabilities
    );
    b.wait_for("logging/setLevel", 1);
    sandbox.open_gate("go");
    assert_eq!(host.reply(open).text(), "done");
    assert_eq!(a.launches().len(), 1);
}

#[test]
fn a_removed_or_disabled_server_finishes_its_calls_first() {
    for removed in [true, false] {
        let (sandbox, server, mut host) = running(Spec::default());
        let open = host.start(
            "a_run",
            [Step::wait_for("go"), Step::elicit("Still there?")],
        );
        server.wait_for("tools/call", 1);
        if removed {
            sandbox.remove_entry("a");
        } else {
            sandbox.set_entry("a", server.entry_with(json!({"disabled": true})));
        }
        host.expect(TOOLS_CHANGED);
        assert!(host.names("tools").is_empty());
        let refused = host.echo("a_echo", "too late");
        assert!(refused.is_tool_error() || refused.error_code() == -32602);
        sandbox.open_gate("go");
        let server_request = host.expect("elicitation/create");
        host.answer(&server_request, json!({"action": "accept"}));
        assert_eq!(host.reply(open).text(), "done");
        wait_for("its end", || !is_running(server.pid()));

        sandbox.set_entry("a", server.entry());
        host.wait_for_tool("a_echo");
        assert_eq!(host.echo("a_echo", "back").text(), "back");
    }
}

#[test]
fn a_change_of_names_filters_or_timeouts_needs_no_new_process() {
    let (sandbox, server, mut host) = running(Spec::default());
    let keys = json!({"prefix": "p", "disabledTools": ["echo"], "callTimeoutMs": 50});
    sandbox.set_entry("a", server.entry_with(keys));
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["p_run"]);
    assert_eq!(host.echo("p_echo", "hidden").error_code(), -32602);
    assert_mentions(
        &host.run("p_run", [Step::NoReply]).failure(),
        &["callTimeoutMs"],
    );
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn a_changed_setting_takes_effect() {
    let long = "a_tool_with_a_rather_long_name";
    let (sandbox, _, mut host) = running(Spec::default().with_tools(["echo", long]));
    sandbox.set_setting("maxNameLength", 24);
    host.expect(TOOLS_CHANGED);
    let name = host.names("tools").pop().unwrap();
    assert!(name.len() <= 24, "{name}");
    assert_eq!(host.echo(&name, "hi").structured()["tool"], long);
}

#[test]
fn a_server_that_never_started_is_tried_again_when_its_entry_is_fixed() {
    let sandbox = Sandbox::new();
    sandbox.set_entry("a", json!({"command": "no-such-program-anywhere"}));
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    sandbox.add("a", Spec::default());
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.echo("a_echo", "fixed").text(), "fixed");
}

#[test]
fn a_server_removed_while_it_starts_is_stopped_and_its_waiting_calls_end() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().on("tools/list", [Step::NoReply]));
    let mut host = sandbox.host();
    let waiting = host.start("a_run", []);
    host.sync();
    let pid = server.pid();
    sandbox.remove_entry("a");
    let reply = host.reply(waiting);
    assert!(reply.is_tool_error() || reply.error_code() == -32602);
    wait_for("its end", || !is_running(pid));
}

#[test]
fn every_gateway_of_one_home_follows_the_change() {
    let (sandbox, _, first) = running(Spec::default());
    let mut hosts = [first, sandbox.host(), sandbox.host_of(Era::Modern)];
    hosts
        .iter_mut()
        .for_each(|host| host.wait_for_tool("a_echo"));
    sandbox.add("b", Spec::default());
    for host in &mut hosts {
        host.wait_for_tool("b_echo");
    }
}
