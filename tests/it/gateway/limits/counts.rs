//! How many calls, items and servers there may be, and how large a config.

use serde_json::json;

use super::{MEMORY_CAP, capped, host_under, unjournalled};
use crate::support::*;

const CALLS_IN_FLIGHT: usize = 4096;
const ITEMS_IN_A_LIST: usize = 10_000;
const SERVERS: usize = 500;
const CONFIG_BYTES: usize = 4 << 20;

#[test]
fn a_server_may_have_4096_open_calls() {
    let (_sandbox, _, mut host) = capped(unjournalled().on("run", [Step::NoReply]));
    let open: Vec<_> = (1..CALLS_IN_FLIGHT)
        .map(|_| host.send("tools/call", json!({"name": "a_run"})))
        .collect();
    assert_eq!(
        host.echo("a_echo", "the last that fits").text(),
        "the last that fits"
    );
    host.send("tools/call", json!({"name": "a_run"}));
    let refusal = host.echo("a_echo", "one too many").failure();
    assert_mentions(&refusal.replace(',', ""), &["4096"]);
    host.call("geek-memo_read_memo", json!({})).text();
    host.cancel(open[0]);
    assert_eq!(host.echo("a_echo", "room again").text(), "room again");
}

#[test]
fn a_list_may_have_10000_items() {
    let sandbox = Sandbox::new();
    for (id, count) in [("full", ITEMS_IN_A_LIST), ("over", ITEMS_IN_A_LIST + 1)] {
        let spec = Spec {
            page_size: Some(5000),
            ..unjournalled()
        };
        sandbox.add(id, spec.with_tools((0..count).map(|n| format!("t{n}"))));
    }
    let mut host = host_under(&sandbox, MEMORY_CAP);
    let names = host.names("tools");
    assert_eq!(
        names
            .iter()
            .filter(|name| name.starts_with("full_"))
            .count(),
        ITEMS_IN_A_LIST
    );
    assert!(!names.contains(&"over_t10000".to_owned()));
    assert_eq!(host.echo("full_t9999", "hi").text(), "hi");
    assert_mentions(
        &host.status_of("over").to_string().replace(',', ""),
        &["10000"],
    );
}

#[test]
fn a_burst_of_list_changes_is_coalesced() {
    let (_sandbox, server, mut host) = capped(Spec::default());
    server.set(Spec::default().with_tools(["run", "new"]));
    let change = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n";
    host.run("a_run", [Step::Flood(change.into(), 20_000)])
        .text();
    host.wait_for_tool("a_new");
    let lists = server.received("tools/list").len();
    assert!(lists < 200, "the server was listed {lists} times");
    assert_eq!(host.take("notifications/tools/list_changed").len(), 1);
}

#[test]
#[cfg(unix)]
fn a_hundred_servers_run_under_the_descriptor_limit_of_macos() {
    let sandbox = Sandbox::new();
    let entry = sandbox
        .server("shared", unjournalled().with_tools(["echo"]))
        .entry();
    sandbox.edit_config(|config| {
        (0..100).for_each(|n| config["mcpServers"][format!("s{n}")] = entry.clone())
    });
    let mut host = host_under(&sandbox, "ulimit -S -n 256");
    assert_eq!(host.names("tools").len(), 100);
    for n in 0..100 {
        assert_eq!(host.echo(&format!("s{n}_echo"), "hi").text(), "hi");
    }
    host.finish();
}

#[test]
#[cfg(unix)]
fn when_descriptors_do_run_out_the_cause_is_named_and_the_rest_work() {
    let sandbox = Sandbox::new();
    let entry = sandbox
        .server("shared", unjournalled().with_tools(["echo"]))
        .entry();
    sandbox.edit_config(|config| {
        (0..30).for_each(|n| config["mcpServers"][format!("s{n}")] = entry.clone())
    });
    let mut host = host_under(&sandbox, "ulimit -n 64");
    let names = host.names("tools");
    assert!((1..30).contains(&names.len()), "{names:?}");
    assert_eq!(host.echo(&names[0], "hi").text(), "hi");
    assert_mentions(&host.status().text(), &["open files"]);
}

#[test]
fn a_config_may_have_500_servers() {
    let sandbox = Sandbox::new();
    // The entries share one place in the cache, so one launch lists them all.
    let entry = sandbox
        .add_with(
            "s0",
            unjournalled().with_tools(["echo"]),
            json!({"lazy": true}),
        )
        .entry_with(json!({"lazy": true}));
    let mut first = sandbox.host();
    first.list("tools");
    first.finish();
    sandbox.edit_config(|config| {
        (0..=SERVERS).for_each(|n| config["mcpServers"][format!("s{n}")] = entry.clone())
    });
    let mut host = host_under(&sandbox, MEMORY_CAP);
    assert_eq!(host.names("tools").len(), SERVERS);
    assert_eq!(host.echo("s499_echo", "hi").text(), "hi");
    assert_mentions(&host.status_of("s500")["lastFailure"].to_string(), &["500"]);
}

#[test]
fn a_config_may_be_4_mib() {
    for (size, fits) in [(CONFIG_BYTES, true), (CONFIG_BYTES + 1, false)] {
        let sandbox = Sandbox::new();
        sandbox.add("a", Spec::default());
        let mut config = std::fs::read(sandbox.config_file()).unwrap();
        config.resize(size, b' ');
        sandbox.write("trunkline/config.json", config);
        let mut host = host_under(&sandbox, MEMORY_CAP);
        assert_eq!(host.names("tools").len(), if fits { 2 } else { 0 });
        assert_eq!(host.status().text().contains("4 MiB"), !fits);
    }
}
