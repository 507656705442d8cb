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
