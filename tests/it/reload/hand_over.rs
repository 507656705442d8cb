//! A changed server starts beside the old one, and takes over only when it is ready.

use serde_json::json;

use super::{TOOLS_CHANGED, running};
use crate::support::*;

/// Points the entry `a` at another spec.
fn replace(sandbox: &Sandbox, name: &str, spec: Spec) -> TestServer {
    let server = sandbox.server(name, spec);
    sandbox.set_entry("a", server.entry());
    server
}

/// Calls without pause until `name` answers. Every call on the way must succeed.
#[track_caller]
fn wait_for_replacement(host: &mut Host, name: &str) {
    wait_for("the new process to answer", || {
        host.echo("a_echo", "who?").structured()["server"] == name
    });
}

#[track_caller]
fn wait_for_hand_over_to_begin(host: &mut Host) {
    wait_for("the hand-over", || {
        host.status().text().contains("the change waits")
    });
}

#[test]
fn the_old_one_serves_until_the_new_one_is_ready_and_then_finishes_its_calls() {
    let (sandbox, old, mut host) = running(Spec::default());
    let open = host.start("a_run", [Step::wait_for("finish")]);
    let slow = Spec::default()
        .with_tools(["echo", "new"])
        .on("tools/list", [Step::wait_for("ready")]);
    replace(&sandbox, "new", slow).wait_for("tools/list", 1);
    assert_eq!(host.echo("a_echo", "who?").structured()["server"], "a");
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);

    sandbox.open_gate("ready");
    wait_for_replacement(&mut host, "new");
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["a_echo", "a_new"]);
    assert!(is_running(old.pid()));
    sandbox.open_gate("finish");
    assert_eq!(host.reply(open).structured()["server"], "a");
    wait_for("the old one's end", || !is_running(old.pid()));
    assert_eq!(old.launches().len(), 1);
}

#[test]
fn a_call_left_on_the_old_one_can_still_be_cancelled() {
    let (sandbox, old, mut host) = running(Spec::default());
    let open = host.start("a_run", [Step::NoReply]);
    let new = replace(&sandbox, "new", Spec::default());
    wait_for_replacement(&mut host, "new");
    host.cancel(open);
    old.wait_for("notifications/cancelled", 1);
    wait_for("the old one's end", || !is_running(old.pid()));
    assert!(new.received("notifications/cancelled").is_empty());
}

#[test]
fn the_new_one_gets_the_subscriptions_and_the_log_level_even_in_another_era() {
    let (sandbox, _, mut host) = running(Spec::default().with_resource("r", "x://r"));
    host.request("resources/subscribe", json!({"uri": "x://r"}))
        .result();
    host.request("logging/setLevel", json!({"level": "error"}))
        .result();
    replace(
        &sandbox,
        "new",
        Spec::of(Era::Modern).with_resource("r", "x://r"),
    );
    wait_for_replacement(&mut host, "new");
    wait_for("an update", || {
        host.run(
            "a_run",
            [Step::updated("x://r"), Step::log("error", "heard")],
        );
        !host.take("notifications/resources/updated").is_empty()
    });
    host.expect("notifications/message");
}

#[test]
fn a_changed_variable_reaches_a_new_process() {
    let (sandbox, server, mut host) = running(Spec::default());
    let old = server.pid();
    sandbox.set_entry("a", server.entry_with(json!({"env": {"MODE": "second"}})));
    wait_for("a new process", || host.pid_behind("a_echo") != old);
    assert_eq!(server.launches()[1].env["MODE"], "second");
}

#[test]
fn if_the_new_one_fails_the_old_one_stays_and_the_failure_is_reported() {
    let (sandbox, old, mut host) = running(Spec::default());
    replace(
        &sandbox,
        "broken",
        Spec::default().on_start([Step::stderr("wrong flag"), Step::Exit(2)]),
    );
    wait_for("the report", || host.status().text().contains("wrong flag"));
    assert_eq!(host.pid_behind("a_echo"), old.launches()[0].pid);

    replace(&sandbox, "fixed", Spec::default());
    wait_for_replacement(&mut host, "fixed");
}

#[test]
fn a_later_edit_supersedes_one_that_is_still_starting() {
    let (sandbox, _, mut host) = running(Spec::default());
    let stuck = replace(
        &sandbox,
        "stuck",
        Spec::default().on("initialize", [Step::NoReply]),
    )
    .pid();
    replace(&sandbox, "newest", Spec::default());
    wait_for_replacement(&mut host, "newest");
    wait_for("the stuck one's end", || !is_running(stuck));
}

#[test]
fn undoing_an_edit_that_is_still_starting_keeps_the_old_process() {
    let (sandbox, old, mut host) = running(Spec::default());
    let stuck = replace(
        &sandbox,
        "stuck",
        Spec::default().on("initialize", [Step::NoReply]),
    )
    .pid();
    sandbox.set_entry("a", old.entry());
    wait_for("the stuck one's end", || !is_running(stuck));
    assert_eq!(host.pid_behind("a_echo"), old.launches()[0].pid);
    assert_eq!(old.launches().len(), 1);
}

#[test]
fn for_a_port_or_lock_in_use_the_old_one_finishes_its_calls_and_goes_first() {
    for holding in [
        Step::HoldPort(free_port()),
        Step::HoldLock("database".into()),
    ] {
        let spec = Spec::default().on_start([holding]);
        let (sandbox, old, mut host) = running(spec.clone());
        let open = host.start("a_run", [Step::wait_for("finish")]);
        let blocked = replace(&sandbox, "new", spec).pid();
        wait_for("the first try's end", || !is_running(blocked));
        sandbox.open_gate("finish");
        assert_eq!(host.reply(open).structured()["server"], "a");
        wait_for_replacement(&mut host, "new");
        assert!(!is_running(old.pid()));
    }
}

#[test]
fn if_the_new_one_fails_with_the_lock_free_the_old_one_comes_back() {
    let hold = Step::HoldLock("database".into());
    let (sandbox, old, mut host) = running(Spec::default().on_start([hold.clone()]));
    replace(
        &sandbox,
        "new",
        Spec::default().on_start([hold, Step::stderr("wrong flag"), Step::Exit(2)]),
    );
    wait_for("the way back", || old.launches().len() == 2);
    assert_eq!(host.echo("a_echo", "who?").structured()["server"], "a");
    assert_mentions(&host.status().text(), &["wrong flag"]);
}

#[test]
fn a_call_that_keeps_the_old_one_on_its_port_does_not_block_other_calls() {
    let spec = Spec::default().on_start([Step::HoldPort(free_port())]);
    let (sandbox, _, mut host) = running(spec.clone());
    let hung = host.start("a_run", [Step::NoReply]);
    replace(&sandbox, "new", spec);
    wait_for_hand_over_to_begin(&mut host);
    assert_eq!(host.echo("a_echo", "who?").structured()["server"], "a");
    host.cancel(hung);
    wait_for_replacement(&mut host, "new");
}

#[test]
fn an_edit_during_a_hand_over_waits_for_the_port_too() {
    let spec = Spec::default().on_start([Step::HoldPort(free_port())]);
    let (sandbox, old, mut host) = running(spec.clone());
    let hung = host.start("a_run", [Step::NoReply]);
    replace(&sandbox, "new", spec.clone());
    wait_for_hand_over_to_begin(&mut host);
    let newest = sandbox.server("newest", spec);
    sandbox.set_entry("a", newest.entry_with(json!({"disabledTools": ["run"]})));
    wait_for("the edit", || host.names("tools") == ["a_echo"]);
    assert_eq!(host.pid_behind("a_echo"), old.pid());
    assert!(newest.launches().is_empty());
    host.cancel(hung);
    wait_for_replacement(&mut host, "newest");
}

#[test]
fn keys_that_need_no_new_process_apply_to_the_old_one_if_the_new_one_fails() {
    let (sandbox, _, mut host) = running(Spec::default());
    let broken = sandbox.server("broken", Spec::default().on_start([Step::Exit(2)]));
    let keys = json!({"pin": true, "disabledTools": ["run"]});
    sandbox.set_entry("a", broken.entry_with(keys));
    host.wait_for_stderr("its changed entry does not work");
    wait_for("the pinned list", || host.names("tools") == ["a_echo"]);
    assert_eq!(host.echo("a_echo", "who?").structured()["server"], "a");
    assert_eq!(sandbox.files("trunkline/pins").len(), 1);
}

#[test]
fn a_removed_server_is_in_the_status_until_its_calls_end() {
    let (sandbox, old, mut host) = running(Spec::default());
    let open = host.start("a_run", [Step::wait_for("finish")]);
    old.wait_for("tools/call", 1);
    sandbox.remove_entry("a");
    host.expect(TOOLS_CHANGED);
    let status = host.status();
    let draining = &status.structured()["draining"][0];
    assert_eq!(
        (&draining["id"], &draining["pid"]),
        (&json!("a"), &json!(old.pid()))
    );
    assert_eq!(draining["oldestOpenCall"]["name"], "a_run");
    assert_mentions(&status.text(), &["a: draining", "ten minutes"]);
    wait_for("the status file", || {
        sandbox.run(&["status"]).stdout.contains("draining")
    });
    sandbox.open_gate("finish");
    assert_eq!(host.reply(open).text(), "done");
    wait_for("the old one's end", || !is_running(old.pid()));
}
