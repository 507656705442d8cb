//! There is one watchdog while servers run, and none otherwise.

use serde_json::json;

use crate::support::*;

fn watchdogs(host: &Host) -> Vec<u32> {
    let parent = Some(host.pid().to_string());
    let is_watchdog = |&pid: &u32| {
        let command_line = || std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        proc_status(pid, "PPid") == parent && command_line() == b"trunkline\0watchdog\0"
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(is_watchdog).collect()
}

#[test]
fn one_watchdog_serves_all_servers_and_exits_with_the_last() {
    let sandbox = Sandbox::new();
    sandbox.set_entry("geek-memo", json!({}));
    let mut host = sandbox.host();
    host.wait_for_tool("geek-memo_read_memo");
    assert!(watchdogs(&host).is_empty());

    sandbox.add("a", Spec::default());
    sandbox.add("b", Spec::default());
    host.wait_for_tool("a_echo");
    host.wait_for_tool("b_echo");
    assert_eq!(watchdogs(&host).len(), 1);

    sandbox.remove_entry("a");
    sandbox.remove_entry("b");
    wait_for("the watchdog to go", || watchdogs(&host).is_empty());
}

#[test]
fn a_killed_watchdog_is_replaced_and_told_of_the_running_servers() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().on_end([Step::Hang]));
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    let first = watchdogs(&host)[0];
    send_signal(first, Signal::KILL);
    wait_for("the watchdog to die", || !is_running(first));

    sandbox.add("b", Spec::default());
    host.wait_for_tool("b_echo");
    let second = watchdogs(&host)[0];
    send_signal(host.pid(), Signal::KILL);
    wait_for("both to end", || {
        !is_running(server.pid()) && !is_running(second)
    });
}

#[test]
fn it_survives_a_sigterm_to_every_descendant_and_ends_a_stubborn_server() {
    let stubborn = Spec::default().on_start([Step::IgnoreSignals]);
    let (_sandbox, _, mut host) = one_server(Era::Legacy, stubborn.on_end([Step::Hang]));
    let (server, watchdog) = (host.pid_behind("a_echo"), watchdogs(&host)[0]);
    wait_for("its handler", || {
        let caught = u64::from_str_radix(&proc_status(watchdog, "SigCgt").unwrap(), 16);
        caught.unwrap() & 1 << (Signal::TERM.as_raw() - 1) != 0
    });
    send_signal(server, Signal::TERM);
    send_signal(watchdog, Signal::TERM);
    send_signal(host.pid(), Signal::KILL);
    wait_for("both to end", || {
        !is_running(server) && !is_running(watchdog)
    });
}
