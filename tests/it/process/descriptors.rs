//! The limit on open files, which is 256 on macOS.

use serde_json::json;

use crate::support::*;

fn gateway_under(limit: &str, servers: usize, sandbox: &Sandbox) -> Host {
    let entry = sandbox
        .server("all", Spec::default().with_tools(["echo"]))
        .entry();
    sandbox.edit_config(|config| {
        (0..servers).for_each(|n| config["mcpServers"][format!("s{n}")] = entry.clone());
    });
    let mut shell = sandbox.command("sh");
    shell.args([
        "-c",
        &format!("ulimit {limit} && exec \"$0\" serve"),
        TRUNKLINE,
    ]);
    Host::spawn(&mut shell, Era::Legacy).initialized()
}

#[test]
fn a_hundred_servers_run_under_a_soft_limit_of_256() {
    let sandbox = Sandbox::new();
    let mut host = gateway_under("-S -n 256", 100, &sandbox);
    wait_for("every server's tool", || host.names("tools").len() == 100);
    for n in 0..100 {
        assert_eq!(host.echo(&format!("s{n}_echo"), "hi").text(), "hi");
    }
    host.finish();
}

#[test]
fn at_the_hard_limit_the_extra_servers_are_refused_and_all_else_works() {
    let sandbox = Sandbox::new();
    let mut host = gateway_under("-n 96", 30, &sandbox);
    host.wait_for_stderr("the limit of 96 open files");
    let tools = host.names("tools");
    assert!((1..30).contains(&tools.len()), "{tools:?}");
    assert_eq!(host.echo(&tools[0], "hi").text(), "hi");
    assert!(host.status().text().contains("ulimit -Hn"));
    host.call(
        "geek-memo_append_memo",
        json!({"entry": "files still open"}),
    )
    .text();
}
