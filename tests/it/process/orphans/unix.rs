//! Signals, process groups and the login shell.

use std::os::unix::process::CommandExt;

use super::*;

/// The gateway leads a process group of its own.
fn assert_servers_are_killed(end: Ending) {
    let sandbox = Sandbox::new();
    let mut gateway = sandbox.trunkline(&["serve"]);
    let server = end_with_unstoppable_servers(&sandbox, gateway.process_group(0), end);
    assert_eq!(stop_requests(&server), ["end of input", "TERM"]);
}

/// Side by side, since each waits out the whole stop sequence.
#[test]
fn no_process_is_left_however_the_gateway_ends() {
    let endings: [(&str, Ending); 4] = [
        ("end of input", Host::finish),
        ("SIGTERM", |host| send_signal(host.pid(), Signal::TERM)),
        ("SIGKILL", |host| send_signal(host.pid(), Signal::KILL)),
        ("SIGKILL of its group", |host| {
            let group = rustix::process::Pid::from_raw(host.pid() as i32).unwrap();
            rustix::process::kill_process_group(group, Signal::KILL).unwrap();
        }),
    ];
    std::thread::scope(|scope| {
        for (name, end) in endings {
            let thread = std::thread::Builder::new().name(name.to_owned());
            thread
                .spawn_scoped(scope, move || assert_servers_are_killed(end))
                .unwrap();
        }
    });
}

#[test]
fn no_process_is_left_after_ctrl_c_in_doctor() {
    let sandbox = Sandbox::new();
    let steps = [Step::IgnoreSignals, Step::Grandchild, Step::Hang];
    let server = sandbox.add("a", Spec::default().on_start(steps));
    let mut doctor = sandbox.trunkline(&["doctor", "a", "--json"]);
    let mut doctor = doctor.stdout(std::process::Stdio::null()).spawn().unwrap();
    let pids = server_and_grandchild(&server);
    send_signal(doctor.id(), Signal::INT);
    doctor.wait().unwrap();
    wait_until_gone(&pids);
}

#[test]
fn a_login_shell_that_hangs_dies_with_a_killed_gateway() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.profile", "sleep 600 & echo $$ $! > ~/pids; wait");
    sandbox.set_entry("a", serde_json::json!({"command": "no-such-program"}));
    let mut host = sandbox.serve(Era::Legacy);
    host.send("tools/list", serde_json::json!({}));
    let pids: Vec<u32> = wait_for_some("the profile to run", || {
        let text = std::fs::read_to_string(sandbox.path("home/pids")).ok()?;
        let words = text.strip_suffix('\n')?.split(' ');
        Some(words.map(|pid| pid.parse().unwrap()).collect())
    });
    send_signal(host.pid(), Signal::KILL);
    wait_until_gone(&pids);
}
