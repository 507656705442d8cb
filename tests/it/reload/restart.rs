//! `trunkline restart`, against running gateways.

use serde_json::json;

use super::{TOOLS_CHANGED, broken, running};
use crate::remote::mock::{Style, one_remote};
use crate::support::*;

#[track_caller]
fn restart(sandbox: &Sandbox) -> String {
    sandbox.run(&["restart", "a"]).exits(0).stderr
}

#[test]
fn it_returns_when_each_gateway_has_a_new_process() {
    let (sandbox, server, mut first) = running(Spec::default());
    sandbox.add("b", Spec::default());
    let mut second = sandbox.host();
    first.wait_for_tool("b_echo");
    let old =
        [&mut first, &mut second].map(|host| ["a_echo", "b_echo"].map(|it| host.pid_behind(it)));
    first.take(TOOLS_CHANGED);
    server.set(Spec::default().with_tools(["echo", "new"]));
    let said = restart(&sandbox);
    let status = sandbox.run(&["status", "--json"]).json();
    for (place, (host, [a, b])) in [&mut first, &mut second].into_iter().zip(old).enumerate() {
        let new = host.pid_behind("a_new");
        assert!(new != a && host.pid_behind("b_echo") == b);
        assert_mentions(&said, &[&format!("as process {new}")]);
        let shown = &status["gateways"][place]["servers"][1];
        assert_eq!(
            (&shown["pid"], &shown["restarts"]),
            (&json!(new), &json!(1))
        );
        host.expect(TOOLS_CHANGED);
        wait_for("the old one's end", || !is_running(a));
    }
}

#[test]
fn an_open_call_may_finish_but_a_stuck_one_fails_and_frees_the_port_or_lock() {
    std::thread::scope(|threads| {
        for hold in [
            Step::Sleep(0),
            Step::HoldPort(free_port()),
            Step::HoldLock("db".into()),
        ] {
            threads.spawn(|| {
                let (sandbox, server, mut host) = running(Spec::default().on_start([hold]));
                let old = host.pid_behind("a_echo");
                let brief = host.start("a_run", [Step::wait_for("finish")]);
                let stuck = host.start("a_run", [Step::NoReply]);
                server.wait_for("tools/call", 3);
                std::thread::scope(|threads| {
                    threads.spawn(|| restart(&sandbox));
                    wait_for("a new launch", || server.launches().len() > 1);
                    sandbox.open_gate("finish");
                });
                assert_ne!(host.pid_behind("a_echo"), old);
                assert_eq!(host.reply(brief).structured()["pid"], old);
                assert_mentions(&host.reply(stuck).failure(), &["trunkline restart"]);
                wait_for("the old one's end", || !is_running(old));
            });
        }
    });
}

#[test]
fn it_stops_an_earlier_process_that_is_stuck_with_the_port() {
    let (sandbox, _, mut host) = running(Spec::default().on_start([Step::HoldPort(free_port())]));
    let old = host.pid_behind("a_echo");
    let stuck = host.start("a_run", [Step::NoReply]);
    host.sync();
    sandbox.run(&["disable", "a"]).exits(0);
    sandbox.run(&["enable", "a"]).exits(0);
    restart(&sandbox);
    host.reply(stuck).failure();
    assert_ne!(host.pid_behind("a_echo"), old);
}

#[test]
fn a_failure_shows_the_traceback_and_the_old_process_stays() {
    let (sandbox, server, mut host) = running(Spec::default());
    let old = host.pid_behind("a_echo");
    server.set(broken());
    let said = sandbox.run(&["restart", "a"]).exits(1).stderr;
    assert_mentions(&said, &["status 1", "SyntaxError", "keeps serving"]);
    assert_eq!(host.pid_behind("a_echo"), old);

    // The report lasts through other edits, until a process of the new code works.
    sandbox.add("b", Spec::default());
    host.wait_for_tool("b_echo");
    assert_mentions(&host.status().text(), &["SyntaxError"]);
    server.set(Spec::default());
    host.run("a_run", [Step::Exit(3)]).failure();
    assert_ne!(host.pid_behind("a_echo"), old);
    assert!(!host.status().text().contains("SyntaxError"));
}

#[test]
fn a_failed_paused_or_hung_start_is_replaced() {
    let hung = Spec::default().on_start([Step::Hang]);
    for (spec, state) in [
        (broken(), "failed"),
        (broken(), "paused"),
        (hung, "starting"),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.add("a", spec);
        let mut host = sandbox.host();
        server.pid();
        wait_for(state, || host.status_of("a")["state"] == state);
        if state == "failed" {
            let said = sandbox.run(&["restart", "a"]).exits(1).stderr;
            assert!(
                said.contains("SyntaxError") && !said.contains("keeps serving"),
                "{said}"
            );
        }
        server.set(Spec::default());
        restart(&sandbox);
        assert_eq!(host.echo("a_echo", "back").text(), "back");
        assert!(host.status_of("a")["lastFailure"].is_null());
    }
}

#[test]
fn a_sleeping_server_lists_anew_and_sleeps_again() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", Spec::default(), json!({"lazy": true}));
    sandbox.run(&["list"]).exits(0);
    let mut host = sandbox.host();
    wait_for("its sleep", || host.status_of("a")["state"] == "asleep");
    server.set(Spec::default().with_tools(["new"]));
    restart(&sandbox);
    assert_eq!(host.names("tools"), ["a_new"]);
    wait_for("its sleep", || host.status_of("a")["state"] == "asleep");
}

#[test]
fn a_remote_or_built_in_server_is_connected_anew() {
    let (sandbox, mock, mut host) = one_remote(Style::Json);
    sandbox.run(&["restart", "r"]).exits(0);
    mock.wait_for("notifications/initialized", 2);
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
    sandbox.run(&["restart", "geek-memo"]).exits(0);
    assert_eq!(host.status_of("geek-memo")["restarts"], 1);
    host.call("geek-memo_read_memo", json!({})).text();
}

#[test]
fn restarts_that_race_are_all_answered() {
    let (sandbox, server, mut host) = running(Spec::default());
    sandbox.add("b", Spec::default());
    std::thread::scope(|threads| {
        for id in ["a", "b"].repeat(5) {
            let sandbox = &sandbox;
            threads.spawn(move || sandbox.run(&["restart", id]).exits(0));
        }
    });
    let current = host.pid_behind("a_echo");
    assert_ne!(current, server.launches()[0].pid);
    wait_for("the others' end", || {
        (server.launches().iter()).all(|launch| launch.pid == current || !is_running(launch.pid))
    });
}

#[test]
fn an_edit_of_the_entry_does_not_lose_a_restart_but_disabling_it_ends_one() {
    for (keys, code) in [
        (json!({"disabledTools": ["run"]}), 0),
        (json!({"disabled": true}), 1),
    ] {
        let (sandbox, server, mut host) = running(Spec::default());
        server.set(Spec::default().on_start([Step::Open("began".into()), Step::wait_for("go")]));
        std::thread::scope(|threads| {
            threads.spawn(|| sandbox.run(&["restart", "a"]).exits(code));
            sandbox.wait_for_gate("began");
            sandbox.set_entry("a", server.entry_with(keys));
            host.expect(TOOLS_CHANGED);
            sandbox.open_gate("go");
        });
        assert!(code == 1 || host.pid_behind("a_echo") != server.launches()[0].pid);
    }
}

#[test]
fn it_says_why_there_is_nothing_to_restart() {
    let sandbox = Sandbox::new();
    let refusal = |args: &[&str]| sandbox.run(&[&["restart"], args].concat()).exits(1).stderr;
    sandbox.add("a", Spec::default());
    sandbox.add_with("off", Spec::default(), json!({"disabled": true}));
    sandbox.add_with("bad", Spec::default(), json!({"lazy": "very"}));
    assert_mentions(&refusal(&["a"]), &["no gateway is running"]);
    let host = sandbox.serve(Era::Legacy);
    wait_for("the gateway", || {
        !sandbox.run(&["status"]).stdout.is_empty()
    });
    assert_mentions(&restart(&sandbox), &["has not started yet"]);
    let _host = host.initialized();
    assert_mentions(&refusal(&["b"]), &["named b", "a, bad"]);
    assert_mentions(&refusal(&["off"]), &["trunkline enable off"]);
    assert_mentions(&refusal(&["bad"]), &["\"lazy\""]);
    assert_mentions(&refusal(&["a", "--config", "other.json"]), &["that config"]);
}

#[test]
fn it_says_what_keeps_a_server_off_and_when_the_saved_config_is_not_in_use() {
    let sandbox = Sandbox::new();
    for id in ["a", "local", "other"] {
        sandbox.add(id, Spec::default());
    }
    sandbox.run(&["disable", "local", "--project"]).exits(0);
    let mut command = sandbox.trunkline(&["serve", "--only", "a,local"]);
    let mut host = Host::spawn(&mut command, Era::Legacy).initialized();
    host.wait_for_tool("a_echo");
    let refusal = |id| sandbox.run(&["restart", id]).exits(1).stderr;
    assert_mentions(&refusal("local"), &["trunkline enable local --project"]);
    assert_mentions(&refusal("other"), &["--only"]);
    assert!(!restart(&sandbox).contains("warning"));
    save_by_rename(&sandbox.config_file(), "{broken");
    assert_mentions(&restart(&sandbox), &["Restarted a", "not valid JSON"]);
}

#[test]
fn a_config_or_project_picks_its_gateways() {
    let (sandbox, server, mut usual) = running(Spec::default());
    let config = json!({"mcpServers": {"a": server.entry()}});
    sandbox.write("home/other/servers.json", config.to_string());
    let mut command = sandbox.trunkline(&["serve", "--config", "servers.json"]);
    command.current_dir(sandbox.path("home/other"));
    let mut other = Host::spawn(&mut command, Era::Legacy).initialized();
    let mut pids = || [usual.pid_behind("a_echo"), other.pid_behind("a_echo")];
    for (flags, chosen) in [
        (&["--config", "../home/other/servers.json"][..], 1),
        (&["--project"], 0),
    ] {
        let before = pids();
        sandbox.run(&[&["restart", "a"], flags].concat()).exits(0);
        let after = pids();
        assert!(after[chosen] != before[chosen] && after[1 - chosen] == before[1 - chosen]);
    }
}

#[test]
fn a_gateway_that_is_too_old_or_silent_is_named() {
    let sandbox = Sandbox::new();
    // All that 0.1.0 leaves in `run/`.
    let snapshot = json!({"gatewayVersion": "0.1.0", "pid": 7, "servers": [{"id": "a"}]});
    sandbox.write("trunkline/run/7.json", snapshot.to_string());
    let lock = std::fs::File::open(sandbox.write("trunkline/run/7.lock", "")).unwrap();
    lock.lock().unwrap();
    let refusal = || sandbox.run(&["restart", "a"]).exits(1).stderr;
    assert_mentions(&refusal(), &["gateway 7", "0.1.0"]);
    std::fs::create_dir(sandbox.path("trunkline/run/7.inbox")).unwrap();
    assert_mentions(&refusal(), &["gateway 7", "does not answer"]);
    assert_eq!(sandbox.files("trunkline/run").len(), 2);
}

#[test]
fn disable_then_enable_restarts_however_quick() {
    let (sandbox, _, mut host) = running(Spec::default());
    let old = host.pid_behind("a_echo");
    sandbox.run(&["disable", "a"]).exits(0);
    assert_eq!(host.status_of("a")["state"], "disabled");
    sandbox.run(&["enable", "a"]).exits(0);
    host.wait_for_tool("a_echo");
    assert_ne!(host.pid_behind("a_echo"), old);
}

/// Windows keeps a folder that has open files.
#[test]
#[cfg(unix)]
fn an_idle_gateway_comes_back_when_its_files_are_deleted() {
    let (sandbox, _, mut host) = running(Spec::default());
    let run = sandbox.path("trunkline/run");
    let losses: [&dyn Fn() -> std::io::Result<()>; 3] = [
        &|| std::fs::remove_dir_all(&run),
        &|| std::fs::rename(&run, sandbox.path("home/trash")),
        &|| {
            sandbox
                .files("trunkline/run")
                .iter()
                .try_for_each(std::fs::remove_file)
        },
    ];
    for lose in losses {
        allow_time_for_unwanted_events();
        allow_time_for_unwanted_events();
        wait_for("the loss", || lose().is_ok());
        wait_for("its return", || !sandbox.run(&["status"]).stdout.is_empty());
        restart(&sandbox);
    }
    host.finish();
    assert_eq!(std::fs::read_dir(&run).unwrap().count(), 0);
}
