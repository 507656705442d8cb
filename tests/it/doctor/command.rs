//! `doctor` as a command: its JSON, its exit code and what it leaves behind.

use serde_json::json;

use crate::support::*;

#[test]
fn json_has_each_server_in_config_order() {
    let sandbox = Sandbox::new();
    sandbox.add("good", Spec::default());
    sandbox.add("noisy", Spec::default().on_start([Step::stdout("hello\n")]));
    sandbox.add("broken", Spec::default().on_start([Step::Exit(3)]));
    let report = sandbox.run(&["doctor", "--json"]).exits(1).json();

    let servers = report["servers"].as_array().unwrap();
    let states: Vec<_> = servers
        .iter()
        .map(|server| json!([server["id"], server["state"]]))
        .collect();
    let expected = json!([
        ["geek-memo", "ok"],
        ["good", "ok"],
        ["noisy", "warning"],
        ["broken", "failed"]
    ]);
    assert_eq!(json!(states), expected);
    assert_eq!(servers[1]["steps"].as_array().unwrap().len(), 6);
    assert_eq!(servers[2]["warnings"][0]["code"], "stdout-noise");
    assert_eq!(servers[3]["failure"]["code"], "exited-early");
}

#[test]
fn servers_are_checked_at_once_and_then_stopped() {
    let sandbox = Sandbox::new();
    let meeting = |own, other| Spec::default().on_start([Step::open(own), Step::wait_for(other)]);
    let servers = [
        sandbox.add("a", meeting("a", "b")),
        sandbox.add("b", meeting("b", "a")),
    ];
    sandbox.run(&["doctor"]).exits(0);
    assert!(servers.iter().all(|server| !is_running(server.pid())));
}

#[test]
fn an_id_launches_that_server_alone() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let other = sandbox.add("b", Spec::default());
    sandbox.run(&["doctor", "a"]).exits(0);
    assert!(
        sandbox
            .run(&["doctor", "c"])
            .exits(2)
            .stderr
            .contains("a, b")
    );
    assert!(other.launches().is_empty());
}

#[test]
fn a_servers_output_is_masked_and_cannot_control_the_terminal() {
    let sandbox = Sandbox::new();
    let steps = [
        Step::stderr("bad key hunter2hunter2 \x1b]0;title\x07\u{9b}2J"),
        Step::Exit(1),
    ];
    sandbox.add_with(
        "a",
        Spec::default().on_start(steps),
        json!({"env": {"KEY": "hunter2hunter2"}}),
    );
    for args in [&["doctor"][..], &["doctor", "--json"]] {
        let printed = sandbox.run(args).exits(1).stdout;
        assert!(
            printed.contains("bad key") && !printed.contains("hunter2"),
            "{printed}"
        );
        assert!(!printed.contains(['\x1b', '\x07', '\u{9b}']), "{printed}");
    }
}

#[test]
fn the_lists_are_cached_for_a_gateway_in_the_home_folder() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    sandbox.host().wait_for_tool("a_echo");
    server.set(Spec::default().with_tools(["seen_by_doctor"]));
    sandbox.run(&["doctor"]).exits(0);

    server.set(Spec::default().on_start([Step::Hang]));
    let mut gateway = sandbox.trunkline(&["serve"]);
    let mut host =
        Host::spawn(gateway.current_dir(sandbox.path("home")), Era::Legacy).initialized();
    assert_eq!(host.names("tools"), ["a_seen_by_doctor"]);
}
