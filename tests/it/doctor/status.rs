use serde_json::json;

use crate::support::*;

#[test]
fn with_no_gateway_there_is_nothing_to_show() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["status"]).exits(0);
    assert!(ran.stdout.is_empty() && ran.stderr.contains("No gateway is running"));
    assert_eq!(
        sandbox.run(&["status", "--json"]).json()["gateways"],
        json!([])
    );
}

#[test]
fn a_row_has_the_servers_process_counts_times_and_oldest_open_call() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    sandbox.set_entry("gone", json!({"command": "no-such-program"}));
    let mut host = sandbox.host();
    host.run("a_run", [Step::Exit(1)]).failure();
    host.echo("a_echo", "hi").text();
    host.start("a_run", [Step::wait_for("end")]);

    let row = format!(
        r"(?m)^a +ready +{} +2 +1 +[23] +1 +[\d.]+ m?s +[\d.]+ m?s +a_run \(\d+s\)$",
        server.pid()
    );
    let row = regex::Regex::new(&row).unwrap();
    let printed = wait_for_some("the row", || {
        Some(sandbox.run(&["status"]).exits(0).stdout).filter(|text| row.is_match(text))
    });
    let heading = format!(
        "Trunkline {}, process {}",
        env!("CARGO_PKG_VERSION"),
        host.pid()
    );
    assert!(printed.starts_with(&heading), "{printed}");
    assert!(printed.contains(&format!("Workspace:  {}", sandbox.path("work").display())));
    assert!(
        printed.contains("gone: the program `no-such-program` was not found"),
        "{printed}"
    );
    sandbox.open_gate("end");
}

#[test]
fn each_gateway_is_shown_until_it_is_gone() {
    let sandbox = Sandbox::new();
    let pids = || {
        let status = sandbox.run(&["status", "--json"]).exits(0).json();
        let gateways = status["gateways"].as_array().unwrap().iter();
        gateways
            .map(|gateway| gateway["pid"].as_u64().unwrap() as u32)
            .collect::<Vec<_>>()
    };
    let (mut first, second) = (sandbox.host(), sandbox.host());
    wait_for("both gateways", || pids() == [first.pid(), second.pid()]);
    first.finish();
    assert_eq!(pids(), [second.pid()]);
    kill(second.pid());
    wait_for("the killed one to go", || pids().is_empty());
}
