//! Each limit works up to its value and refuses clearly just past it, under a memory cap.

mod counts;
mod messages;

use crate::support::*;

/// Linux counts every private allocation against `ulimit -d`, and the gateway aborts past it.
const MEMORY_CAP: &str = "ulimit -d 524288";

fn host_under(sandbox: &Sandbox, limits: &str) -> Host {
    if cfg!(windows) {
        return sandbox.host();
    }
    let mut shell = sandbox.serve_after(limits);
    let host = Host::spawn(&mut shell, Era::Legacy).initialized();
    host.configure(|host| host.history = None);
    host
}

fn capped(spec: Spec) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", spec);
    let mut host = host_under(&sandbox, MEMORY_CAP);
    host.list("tools");
    (sandbox, server, host)
}

fn unjournalled() -> Spec {
    Spec {
        journal_lines: false,
        ..Spec::default()
    }
}
