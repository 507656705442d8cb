//! A host that ends by signalling every descendant, deepest first.

use super::*;

fn has_crash(sandbox: &Sandbox) -> bool {
    sandbox.files("trunkline/transcripts").iter().any(|file| {
        let records = std::fs::read_to_string(file).unwrap();
        records.contains(r#""expected":false"#) || records.contains(r#""type":"failure""#)
    })
}

#[test]
fn servers_that_are_signalled_just_before_the_gateway_have_not_crashed() {
    let sandbox = Sandbox::new();
    let ready = sandbox.add("ready", Spec::default());
    let starting = sandbox.add("starting", gated(Spec::default()));
    let mut host = sandbox.host();
    host.echo("ready_echo", "hi").text();
    for pid in [ready.pid(), starting.pid(), host.pid()] {
        send_signal(pid, Signal::TERM);
    }
    host.wait_for_exit();
    assert!(!has_crash(&sandbox));
}

#[test]
fn a_server_that_is_signalled_alone_has_crashed_and_is_restarted() {
    let (sandbox, server, mut host) = one_server(Era::Legacy, Spec::default());
    send_signal(host.pid_behind("a_echo"), Signal::TERM);
    wait_for("a restart", || server.launches().len() == 2);
    host.finish();
    assert!(has_crash(&sandbox));
}
