//! Commands join a running copy, and leave none behind.

use serde_json::json;

use super::*;

#[test]
fn list_call_and_doctor_join_the_copy_of_any_host() {
    for (host, era) in ERAS {
        let (sandbox, server) = shared(Spec::of(era).on_start([Step::HoldLock("db".into())]));
        let mut command = sandbox.trunkline(&["serve"]);
        let mut window = Host::spawn(command.env("NO_PROXY", "localhost"), host).initialized();
        let (pid, launches) = (window.pid_behind("a_echo"), server.launches().len());
        assert_mentions(&sandbox.run(&["list"]).exits(0).stdout, &["a_echo"]);
        let called = sandbox
            .run(&["call", "a_echo", "text=hi", "--json"])
            .exits(0);
        assert_eq!(called.json()["structuredContent"]["pid"], pid);
        let checked = sandbox.run(&["doctor", "a"]).exits(0);
        assert_mentions(
            &checked.stdout,
            &[&format!("process {pid}, the shared copy")],
        );
        assert_eq!(
            (window.pid_behind("a_echo"), server.launches().len()),
            (pid, launches)
        );
    }
}

#[test]
fn with_no_window_a_command_runs_it_as_a_broker_would_and_stops_it() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 60_000);
    run_to_end(
        sandbox
            .trunkline(&["call", "a_echo"])
            .env("OTHER_TOKEN", "x"),
        "",
    )
    .exits(0);
    let launch = &server.launches()[0];
    assert!(!launch.env.contains_key("OTHER_TOKEN") && launch.cwd == sandbox.path("home"));
    wait_for("its end", || !is_running(launch.pid));
}

#[test]
fn a_command_is_not_asked_for_a_projects_roots() {
    let spec = Spec::default().on("run", [Step::ask("roots/list", json!({}))]);
    let (sandbox, _server) = shared_with(spec, json!({"share": "workspace"}));
    let [mut window] = windows(&sandbox, Era::Legacy);
    std::thread::scope(|threads| {
        let call = threads.spawn(|| sandbox.run(&["call", "a_run", "--json"]));
        let request = window.expect("roots/list");
        window.answer(&request, json!({"roots": [{"uri": "file:///project"}]}));
        assert_mentions(&call.join().unwrap().exits(0).stdout, &["file:///project"]);
    });
}
