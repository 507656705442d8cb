//! `restart`, `watch` and edits, when several windows have the process.

use serde_json::json;

use super::*;

fn holding_a_port() -> Spec {
    Spec::default().on_start([Step::HoldPort(free_port())])
}

/// Waits until all the windows have moved from `old` to one process, and returns that.
#[track_caller]
fn wait_for_move(all: &mut [Host], old: u32) -> u32 {
    let mut pids = Vec::from_iter(all.iter_mut().map(|window| {
        wait_for_some("another process", || {
            Some(window.pid_behind("a_echo")).filter(|pid| *pid != old)
        })
    }));
    pids.dedup();
    assert_eq!(pids.len(), 1, "{pids:?}");
    wait_for("the old one's end", || !is_running(old));
    pids[0]
}

#[test]
fn a_restart_of_three_windows_makes_one_process_each_time() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 2000);
    let mut all = windows::<3>(&sandbox, Era::Legacy);
    for launches in 2..5 {
        let old = server.pid();
        sandbox.run(&["restart", "a"]).exits(0);
        assert_eq!(wait_for_move(&mut all, old), server.pid());
        assert_eq!(server.launches().len(), launches);
    }
}

#[test]
fn a_window_that_was_not_asked_finishes_its_call_and_follows() {
    for spec in [Spec::default(), holding_a_port()] {
        let (sandbox, server) = shared(spec);
        let project = sandbox.write("other/file", "").parent().unwrap().to_owned();
        let mut command = sandbox.trunkline(&["serve"]);
        let asked = Host::spawn(command.current_dir(&project), Era::Legacy).initialized();
        let mut all = [asked, sandbox.host()];
        let (old, open) = (
            all[0].pid_behind("a_echo"),
            open_call(&sandbox, &mut all[1], "go"),
        );
        std::thread::scope(|threads| {
            let restart = threads
                .spawn(|| sandbox.run(&["restart", "a", "--workspace", project.to_str().unwrap()]));
            wait_for("a second launch", || server.launches().len() > 1);
            allow_time_for_unwanted_events();
            sandbox.open_gate("go");
            assert_eq!(all[1].reply(open).structured()["pid"], old);
            restart.join().unwrap().exits(0);
        });
        wait_for_move(&mut all, old);
    }
}

#[test]
fn a_restart_frees_the_port_of_a_stuck_server() {
    let (sandbox, server) = shared(holding_a_port());
    let mut all = windows::<2>(&sandbox, Era::Legacy);
    let (old, stuck) = (server.pid(), open_call(&sandbox, &mut all[0], "never"));
    let said = sandbox.run(&["restart", "a"]).exits(0).stderr;
    assert_mentions(&all[0].reply(stuck).failure(), &["restart"]);
    let new = wait_for_move(&mut all, old);
    assert_eq!(
        said.matches(&format!("as process {new}")).count(),
        2,
        "{said}"
    );
}

#[test]
fn a_restart_that_fails_leaves_all_on_the_old_process() {
    let (sandbox, server) = shared(Spec::default());
    let mut all = windows::<2>(&sandbox, Era::Legacy);
    let old = server.pid();
    server.set(Spec::default().on_start([Step::stderr("SyntaxError: oops"), Step::Exit(1)]));
    assert_mentions(
        &sandbox.run(&["restart", "a"]).exits(1).stderr,
        &["SyntaxError", "keeps serving"],
    );
    assert_eq!(
        all.each_mut().map(|window| window.pid_behind("a_echo")),
        [old; 2]
    );
    assert_eq!(sandbox.host().pid_behind("a_echo"), old);
}

#[test]
fn a_watched_file_restarts_it_for_all() {
    let (sandbox, server) = shared(Spec::default());
    let keys = json!({"share": true, "watch": "*.py", "cwd": sandbox.path("work")});
    sandbox.set_entry("a", server.entry_with(keys));
    let source = sandbox.write("work/tool.py", "1");
    let mut all = windows::<3>(&sandbox, Era::Legacy);
    let old = server.pid();
    save_by_rename(&source, "22");
    wait_for("one new process for all", || {
        let pids = all.each_mut().map(|window| window.pid_behind("a_echo"));
        pids[0] != old && pids == [pids[0]; 3] && !is_running(old)
    });
}

#[test]
fn an_edit_moves_all_to_the_new_entry_even_if_it_needs_the_port() {
    for spec in [Spec::default(), holding_a_port()] {
        let (sandbox, server) = shared(spec);
        sandbox.set_setting("shareLingerMs", 60_000);
        let mut all = windows::<3>(&sandbox, Era::Legacy);
        let (old, open) = (server.pid(), open_call(&sandbox, &mut all[2], "go"));
        sandbox.set_entry(
            "a",
            server.entry_with(json!({"share": true, "env": {"EDITION": "2"}})),
        );
        wait_for("a second launch", || server.launches().len() > 1);
        allow_time_for_unwanted_events();
        sandbox.open_gate("go");
        assert_eq!(all[2].reply(open).structured()["pid"], old);
        let new = wait_for_move(&mut all, old);
        assert!(
            all.iter()
                .all(|window| !window.stderr().contains("does not work"))
        );

        sandbox.run(&["disable", "a"]).exits(0);
        wait_for("its end, with no linger", || !is_running(new));
    }
}

#[test]
fn turning_share_on_and_off_applies_to_running_windows() {
    let (sandbox, server) = shared_with(Spec::default(), json!({"share": false}));
    let mut all = [sandbox.host(), sandbox.host()];
    for (value, is_shared) in [("true", true), ("false", false), ("workspace", true)] {
        sandbox
            .run(&["set", "a", &format!("share={value}")])
            .exits(0);
        wait_for("the change", || {
            let [one, two] = all.each_mut().map(|window| window.pid_behind("a_echo"));
            (one == two) == is_shared
        });
    }
    wait_for("one process", || {
        server
            .launches()
            .iter()
            .filter(|it| is_running(it.pid))
            .count()
            == 1
    });
}

#[test]
fn a_lingering_copy_gives_its_port_to_a_changed_entry() {
    let (sandbox, server) = shared(holding_a_port());
    sandbox.set_setting("shareLingerMs", 60_000);
    let [mut first] = windows(&sandbox, Era::Legacy);
    let old = server.pid();
    first.finish();
    sandbox.set_entry("a", server.entry());
    assert_ne!(sandbox.host().pid_behind("a_echo"), old);
    assert!(!is_running(old));
}

#[test]
fn a_restart_with_no_window_stops_the_lingering_copy() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 60_000);
    let [mut window] = windows(&sandbox, Era::Legacy);
    window.finish();
    let said = sandbox.run(&["restart", "a"]).exits(0).stderr;
    assert_mentions(&said, &["Stopped the shared copy"]);
    assert!(!is_running(server.pid()));
    sandbox.run(&["restart", "a"]).exits(1);
}

#[test]
fn a_watched_server_does_not_linger_while_nobody_sees_its_edits() {
    let (sandbox, server) = shared_with(Spec::default(), json!({"watch": "*.py"}));
    sandbox.set_setting("shareLingerMs", 600_000);
    let [mut window] = windows(&sandbox, Era::Legacy);
    window.finish();
    wait_for("its end", || !is_running(server.pid()));
}
