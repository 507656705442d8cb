//! The broker's election, and how long it and its server live.

use serde_json::json;

use super::*;

fn addresses(sandbox: &Sandbox) -> Vec<PathBuf> {
    let mut files = sandbox.files("trunkline/brokers");
    files.retain(|file| file.extension() == Some("address".as_ref()));
    files
}

#[cfg(unix)]
fn socket_of(sandbox: &Sandbox) -> PathBuf {
    let name = std::fs::read_to_string(&addresses(sandbox)[0]).unwrap();
    format!(
        "/tmp/trunkline-{}/{name}.sock",
        rustix::process::geteuid().as_raw()
    )
    .into()
}

#[test]
fn windows_that_start_together_get_one_process() {
    let (sandbox, server) = shared(Spec::default());
    let mut all = [(); 6].map(|()| sandbox.serve(Era::Modern));
    let ids = all.each_mut().map(|window| window.start("a_run", []));
    for (window, id) in all.iter_mut().zip(ids) {
        assert_eq!(window.reply(id).structured()["pid"], server.pid());
    }
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn a_window_that_comes_as_the_broker_leaves_always_gets_the_server() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut last] = windows(&sandbox, Era::Modern);
    for _ in 0..10 {
        let mut next = sandbox.serve(Era::Modern);
        next.request("ping", json!({}));
        last.close_stdin();
        assert_eq!(next.echo("a_echo", "hi").text(), "hi");
        assert_eq!(next.stderr(), "");
        last = next;
    }
    let [mut other] = windows(&sandbox, Era::Modern);
    assert_eq!(other.pid_behind("a_echo"), last.pid_behind("a_echo"));
}

#[test]
fn it_outlives_the_window_that_started_it_and_goes_with_the_last() {
    let (sandbox, server) = shared(Spec::default().on_start([Step::Grandchild]));
    let [mut first] = windows(&sandbox, Era::Legacy);
    let [mut second] = windows(&sandbox, Era::Legacy);
    let (pid, broker) = (server.pid(), broker_of(server.pid()));
    // A tree kill follows parents.
    assert_ne!(parent_of(broker), Some(first.pid()));
    kill(first.pid());
    // This waits for the end of its stdout and stderr.
    first.wait_for_exit();
    assert_eq!(second.pid_behind("a_echo"), pid);

    let grandchild = wait_for_some("a grandchild", || server.grandchildren().pop());
    kill(second.pid());
    wait_for("the end of all", || {
        ![pid, broker, grandchild].into_iter().any(is_running)
    });
    assert_eq!(addresses(&sandbox), [] as [PathBuf; 0]);
}

#[test]
fn it_lingers_for_the_next_window_and_then_stops() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 25_000);
    let [mut first] = windows(&sandbox, Era::Legacy);
    first.finish();
    sandbox.set_setting("shareLingerMs", 300);
    let [mut second] = windows(&sandbox, Era::Legacy);
    assert_eq!(server.launches().len(), 1);
    let broker = broker_of(server.pid());
    second.finish();
    wait_for("its end", || {
        !is_running(server.pid()) && !is_running(broker)
    });
}

#[test]
fn a_new_process_waits_for_the_one_that_is_exiting() {
    let (sandbox, server) =
        shared(Spec::default().on_end([Step::Open("exiting".into()), Step::Hang]));
    let [mut first] = windows(&sandbox, Era::Legacy);
    let old = server.pid();
    first.finish();
    sandbox.wait_for_gate("exiting");
    server.set(Spec::default());
    assert_ne!(sandbox.host().pid_behind("a_echo"), old);
    assert!(!is_running(old));
}

#[cfg(unix)]
#[test]
fn a_gateway_inside_a_shared_server_is_no_window_of_that_servers_broker() {
    let sandbox = Sandbox::new();
    sandbox.set_setting("shareLingerMs", 0);
    let script = format!("exec '{TRUNKLINE}' serve");
    let env = json!({"TRUNKLINE_HOME": sandbox.path("trunkline")});
    let entry = json!({"command": "sh", "args": ["-c", script], "env": env, "share": true});
    sandbox.set_entry("me", entry);
    // With one more file, the inner gateway is not refused outright.
    let files = [sandbox.config_file(), sandbox.write("more.json", "{}")];
    let mut command = sandbox.trunkline(&["serve"]);
    for file in files {
        command.arg("--config").arg(file);
    }
    let mut window = Host::spawn(&mut command, Era::Legacy).initialized();
    window.wait_for_stderr("inside itself");
    window.finish();
    wait_for("the broker's end", || addresses(&sandbox).is_empty());
}

#[test]
fn a_new_broker_removes_the_locks_that_have_long_been_unused() {
    let (sandbox, _server) = shared(Spec::default());
    let long_ago = std::time::SystemTime::UNIX_EPOCH;
    let [unused, held, recent] = ["unused", "held", "recent"]
        .map(|name| sandbox.write(&format!("trunkline/brokers/{name}.lock"), ""));
    let [_, lock] = [&unused, &held].map(|path| {
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_modified(long_ago).unwrap();
        file
    });
    lock.lock().unwrap();
    let _window = windows::<1>(&sandbox, Era::Legacy);
    assert_eq!(
        [unused, held, recent].map(|it| it.exists()),
        [false, true, true]
    );
}

#[test]
fn a_killed_broker_is_a_crash_that_leaves_no_process() {
    let (sandbox, server) = shared(Spec::default().on_end([Step::Hang]));
    let [mut one, mut two] = windows(&sandbox, Era::Legacy);
    let (old, open) = (server.pid(), open_call(&sandbox, &mut one, "never"));
    server.set(Spec::default());
    kill(broker_of(old));
    assert_mentions(
        &one.reply(open).failure(),
        &["`a`", "broker", "may have run"],
    );
    two.wait_for_stderr("broker");
    assert_eq!(one.pid_behind("a_echo"), two.pid_behind("a_echo"));
    wait_for("the old server's end", || !is_running(old));
    assert_eq!(
        server
            .received("tools/call")
            .iter()
            .filter(|call| call.to_string().contains("never"))
            .count(),
        1
    );
}

#[test]
fn a_lazy_or_idle_window_leaves_and_joins_again() {
    let (sandbox, server) = shared_with(Spec::default(), json!({"lazy": true, "idleStopMs": 200}));
    let mut busy = sandbox.host();
    let open = open_call(&sandbox, &mut busy, "go");
    let (pid, mut idle) = (server.pid(), sandbox.host());
    for _ in 0..2 {
        assert_eq!(idle.pid_behind("a_echo"), pid);
        wait_for("its sleep", || idle.status_of("a")["state"] == "asleep");
    }
    sandbox.open_gate("go");
    busy.reply(open);
    wait_for("the server's end", || !is_running(pid));
    assert_ne!(idle.pid_behind("a_echo"), pid);
}

#[test]
fn where_no_broker_can_be_had_it_runs_privately_with_a_warning() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.write("trunkline/brokers", "a file in the folder's place");
    let mut window = sandbox.host();
    let pid = window.pid_behind("a_echo");
    window.wait_for_stderr("cannot be shared");
    assert_eq!(
        (parent_of(pid), &server.launches()[0].cwd),
        (Some(window.pid()), &sandbox.path("home"))
    );
}

#[test]
fn a_slow_broker_is_waited_for_and_not_replaced() {
    let (sandbox, server) = shared(Spec::default());
    let _first = windows::<1>(&sandbox, Era::Modern);
    let broker = broker_of(server.pid());
    suspend(broker);
    let mut second = sandbox.serve(Era::Modern);
    let id = second.start("a_run", []);
    second.wait_for_stderr("has not answered");
    resume(broker);
    assert_eq!(second.reply(id).structured()["pid"], server.pid());
    assert_eq!(server.launches().len(), 1);
}

#[cfg(unix)]
#[test]
fn the_socket_is_private_and_is_made_again_if_a_cleaner_deletes_it() {
    use std::os::unix::fs::PermissionsExt;

    let (sandbox, server) = shared(Spec::default());
    let _first = windows::<1>(&sandbox, Era::Legacy);
    let socket = socket_of(&sandbox);
    assert_eq!(
        socket
            .parent()
            .unwrap()
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    std::fs::remove_file(socket).unwrap();
    assert_eq!(sandbox.host().pid_behind("a_echo"), server.pid());
    assert_eq!(server.launches().len(), 1);
}

#[cfg(unix)]
#[test]
fn the_broker_holds_no_pipe_that_the_host_left_open_and_is_in_no_group_of_its() {
    use rustix::process::{Pid, getpgid, getsid};

    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 25_000);
    let mut first =
        Host::spawn(&mut sandbox.serve_after("exec 7>&1 8>&2"), Era::Legacy).initialized();
    let broker = broker_of(first.pid_behind("a_echo"));
    let own = Pid::from_raw(broker as i32);
    assert_eq!((getsid(own).ok(), getpgid(own).ok()), (own, own));
    // This waits for the end of its stdout and stderr.
    first.finish();
    assert!(is_running(server.pid()));
    send_signal(broker, Signal::TERM);
    wait_for("their end", || {
        !is_running(broker) && !is_running(server.pid())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_broker_that_cannot_accept_does_not_spin_and_recovers() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let (sandbox, server) = shared(Spec::default());
    let [mut first] = windows(&sandbox, Era::Legacy);
    let broker = broker_of(server.pid());
    let (pid, maximum) = (
        Pid::from_raw(broker as i32),
        rustix::process::getrlimit(Resource::Nofile).maximum,
    );
    let usual = prlimit(
        pid,
        Resource::Nofile,
        Rlimit {
            current: Some(3),
            maximum,
        },
    )
    .unwrap();
    let _unaccepted = std::os::unix::net::UnixStream::connect(socket_of(&sandbox)).unwrap();
    assert_eq!(
        first.echo("a_echo", "served meanwhile").text(),
        "served meanwhile"
    );
    wait_for("it to sleep", || {
        proc_status(broker, "State").unwrap().starts_with('S')
    });
    prlimit(pid, Resource::Nofile, usual).unwrap();
    assert_eq!(sandbox.host().pid_behind("a_echo"), server.pid());
}
