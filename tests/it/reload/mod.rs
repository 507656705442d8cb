//! A running gateway follows its config and its servers' code, and a new one starts from the catalog cache.

mod cache;
mod edits;
mod hand_over;
mod restart;
mod saves;
mod watch;

use crate::support::{Era, Host, Sandbox, Spec, Step, TestServer, one_server};

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// Ends as Python does after a bad edit.
fn broken() -> Spec {
    Spec::default().on_start([Step::stderr("SyntaxError: invalid syntax"), Step::Exit(1)])
}

/// One server, `a`, that is ready and whose tools the host has listed.
fn running(spec: Spec) -> (Sandbox, TestServer, Host) {
    let (sandbox, server, mut host) = one_server(Era::Legacy, spec);
    host.wait_for_tool("a_echo");
    (sandbox, server, host)
}
