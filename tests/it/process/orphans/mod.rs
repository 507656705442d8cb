//! No process outlives the gateway.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::process::Command;

use crate::support::*;

/// Ignores the end of its input and every signal that it can, and so does its child.
fn unstoppable() -> Spec {
    Spec::default()
        .on_start([Step::IgnoreSignals, Step::Grandchild])
        .on_end([Step::Hang])
}

fn server_and_grandchild(server: &TestServer) -> [u32; 2] {
    let grandchild = wait_for_some("a grandchild", || server.grandchildren().pop());
    [server.pid(), grandchild]
}

#[track_caller]
fn wait_until_gone(pids: &[u32]) {
    wait_for("every process to end", || {
        !pids.iter().copied().any(is_running)
    });
}

/// How the server learnt that it should stop, in order.
fn stop_requests(server: &TestServer) -> Vec<String> {
    let leader = server.pid();
    let request = |event| match event {
        Event::InputEnded { .. } => Some("end of input".to_owned()),
        Event::Signalled { pid, signal } if pid == leader => Some(signal),
        _ => None,
    };
    server.journal().into_iter().filter_map(request).collect()
}

type Ending = fn(&mut Host);

/// Waits until all of them are gone, and returns one.
fn end_with_unstoppable_servers(
    sandbox: &Sandbox,
    gateway: &mut Command,
    end: Ending,
) -> TestServer {
    let servers = ["a", "b"].map(|id| sandbox.add(id, unstoppable()));
    let mut host = Host::spawn(gateway, Era::Legacy).initialized();
    host.wait_for_tool("a_echo");
    host.wait_for_tool("b_echo");
    let pids = servers.each_ref().map(server_and_grandchild).concat();
    assert!(pids.iter().copied().all(is_running));

    end(&mut host);
    host.wait_for_exit();
    wait_until_gone(&pids);
    servers[0].clone()
}

#[test]
fn no_process_is_left_after_a_kill_in_the_middle_of_launching() {
    let sandbox = Sandbox::new();
    let hanging = || Spec::default().on_start([Step::Hang]);
    let servers: Vec<_> = (0..20)
        .map(|n| sandbox.add(&format!("s{n}"), hanging()))
        .collect();
    let mut host = sandbox.serve(Era::Legacy);
    host.send("tools/list", serde_json::json!({}));
    wait_for("a launch", || {
        servers.iter().any(|server| !server.launches().is_empty())
    });
    kill(host.pid());
    wait_for("every process to end", || {
        let mut launches = servers.iter().flat_map(TestServer::launches);
        !launches.any(|launch| is_running(launch.pid))
    });
}

#[test]
fn a_crash_fails_the_call_and_takes_the_grandchild_that_holds_the_pipes() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    host.run("a_run", [Step::Grandchild]).text();
    let pids = server_and_grandchild(&server);

    let failure = host
        .run("a_run", [Step::stderr("last words"), Step::Exit(3)])
        .failure();
    assert!(
        failure.contains("status 3") && failure.contains("last words"),
        "{failure}"
    );
    wait_until_gone(&pids);
    assert!(is_running(host.pid()));
}

#[test]
fn a_server_that_exits_at_the_end_of_input_gets_no_signal() {
    let sandbox = Sandbox::new();
    let graceful = Spec::default().on_start([Step::IgnoreSignals]);
    let server = sandbox.add("a", graceful.on_end([Step::open("saved")]));
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    host.finish();
    assert!(sandbox.is_open("saved") && !is_running(server.pid()));
    assert_eq!(stop_requests(&server), ["end of input"]);
}
