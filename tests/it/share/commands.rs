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

#[test]
fn doctor_finds_the_faults_of_a_running_copys_stdout() {
    let at_start = [
        Step::stdout("banner\n"),
        Step::FloodStderr("log\n".into(), 80),
    ];
    let spec =
        (Spec::default().on_start(at_start)).on("initialize", [Step::stdout("\x1b[0m$REPLY\n")]);
    let (sandbox, _server) = shared(spec);
    let _window = windows::<1>(&sandbox, Era::Legacy);
    assert_mentions(
        &sandbox.run(&["doctor", "a"]).stdout,
        &["the shared copy", "banner", "line of its own"],
    );
}

#[test]
fn commands_do_not_keep_a_copy_alive_that_no_window_uses() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 1000);
    let [mut window] = windows(&sandbox, Era::Legacy);
    let old = server.pid();
    window.finish();
    sandbox.set_setting("shareLingerMs", 60_000);
    wait_for("another process", || {
        let called = sandbox.run(&["call", "a_echo", "--json"]);
        server.launches().len() > 1 && called.json()["structuredContent"]["pid"] != old
    });
}

#[test]
fn bench_keeps_its_load_from_the_running_copy() {
    let (sandbox, server) = shared(Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    let info = json!({"name": "plain", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
    host.request("initialize", hello);
    host.notify("notifications/initialized", json!({}));
    let running = host.pid_behind("a_echo");
    let bench = [
        "bench",
        "a_run",
        "--allow-writes",
        "--calls",
        "2",
        "--rounds",
        "2",
    ];
    sandbox.run(&bench).exits(0);
    let is_call = |event: &Event| matches!(event, Event::Received { pid, line } if *pid == running && line.contains("tools/call"));
    assert_eq!(server.journal().into_iter().filter(is_call).count(), 1);
}

#[test]
fn a_projects_own_entry_starts_in_the_project_as_it_was_proven() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let [program, spec] = server.command_line();
    let add = [
        "add",
        "a",
        "--project",
        "--set",
        "share=true",
        "--",
        &program,
        &spec,
    ];
    sandbox.run(&add).exits(0);
    sandbox.run(&["call", "a_echo"]).exits(0);
    let folders = Vec::from_iter(server.launches().into_iter().map(|it| it.cwd));
    assert_eq!(folders, [sandbox.path("work"), sandbox.path("work")]);
}

#[cfg(unix)]
#[test]
fn add_gives_a_shared_server_the_folder_that_it_needs() {
    let sandbox = Sandbox::new();
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    sandbox.write("work/start", format!("exec '{program}' '{spec}'"));
    let add = [
        "add",
        "a",
        "--set",
        "share=true",
        "--",
        "sh",
        "-c",
        "sh start",
    ];
    assert_mentions(&sandbox.run(&add).exits(0).stderr, &["always start in"]);
    sandbox.run(&["call", "a_echo"]).exits(0);
}
