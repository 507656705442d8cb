//! `trunkline bench`. Times are asserted only where a server's sleep makes them certain.

mod baseline;
mod faults;
mod tour;

use serde_json::{Value, json};

use crate::support::*;

fn bench(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["bench", "--calls", "6", "--rounds", "2"], args].concat())
}

/// A server whose tool `look` is read-only and carries out these steps.
fn read_only_server(steps: impl Into<Vec<Step>>) -> Spec {
    let look = json!({ "name": "look", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
    Spec::default().with_tool(look).on("look", steps)
}

/// How many requests of this method each launch got, leaving out launches that got none.
fn requests_by_launch(server: &TestServer, method: &str) -> Vec<usize> {
    let mut counts = std::collections::BTreeMap::new();
    for event in server.journal() {
        if let Event::Received { pid, line } = event
            && Message::new(line)["method"] == method
        {
            *counts.entry(pid).or_default() += 1;
        }
    }
    counts.into_values().collect()
}

fn is_gone(server: &TestServer) -> bool {
    server
        .launches()
        .iter()
        .all(|launch| !is_running(launch.pid))
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn with_no_config_it_measures_the_echo_server_and_leaves_no_trace() {
    let sandbox = Sandbox::new();
    let ran = bench(&sandbox, &[]).exits(0);
    for part in [
        "P99",
        "START-UP",
        "direct",
        "█",
        "echo: the gateway adds",
        "±",
        "6 times on each route in 2 rounds",
    ] {
        assert!(ran.stdout.contains(part), "no {part:?} in {}", ran.stdout);
    }
    assert!(
        ran.stderr.contains("embedded echo server") && !ran.stderr.contains('\r'),
        "{}",
        ran.stderr
    );
    for folder in ["transcripts", "cache", "memo"] {
        assert_eq!(
            sandbox.files(&format!("trunkline/{folder}")),
            [] as [std::path::PathBuf; 0]
        );
    }
}

#[test]
fn the_echo_server_returns_its_text() {
    let sandbox = Sandbox::new();
    let mut host = Host::spawn(&mut sandbox.trunkline(&["echo"]), Era::Legacy).initialized();
    assert_eq!(
        host.echo("echo", "a \"quoted\"\n你好").text(),
        "a \"quoted\"\n你好"
    );
    host.finish();
}

#[test]
fn a_tool_is_called_alike_on_both_routes_and_no_other_server_starts() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with(
        "My Server",
        read_only_server([Step::Sleep(5)]),
        json!({ "prefix": "p" }),
    );
    let other = sandbox.add("other", Spec::default());
    let report = bench(
        &sandbox,
        &[
            "p_look",
            "--args",
            "{\n\"text\": \"mine\"}",
            "--concurrency",
            "4",
            "--json",
        ],
    )
    .exits(0)
    .json();
    let result = &report["results"][0];
    assert_eq!(
        (&result["server"], &result["oneCopy"]),
        (&json!("My Server"), &json!(false))
    );
    for route in ["direct", "gateway"] {
        let times = ["p50Us", "p90Us", "p99Us", "maxUs"].map(|key| number(&result[route][key]));
        assert!(times[0] >= 5000.0 && times.is_sorted(), "{result}");
        assert!(number(&result[route]["startupMs"]) >= 5.0);
        assert!(number(&result[route]["callsPerSecond"]) <= 800.0);
    }
    assert!(number(&result["overhead"]["marginUs"]) >= 0.0);
    // The first call, one to warm up, six timed, and two bursts of four.
    assert_eq!(requests_by_launch(&server, "tools/call"), [16, 16]);
    assert!(
        server
            .received("tools/call")
            .iter()
            .all(|call| call["params"]["arguments"]["text"] == "mine")
    );
    assert!(other.launches().is_empty());
    assert!(is_gone(&server));
}

#[test]
fn all_servers_are_compared_on_a_request_that_reaches_them_and_calls_no_tool() {
    let sandbox = Sandbox::new();
    let refusing =
        |era, code| Spec::of(era).on("resources/read", [Step::error(code, "no such thing")]);
    let tools_only = refusing(Era::Legacy, -32601).with_capabilities(json!({ "tools": {} }));
    let servers = [
        sandbox.add("Old", refusing(Era::Legacy, -32002)),
        sandbox.add("new", refusing(Era::Modern, -32602)),
        sandbox.add_with("bare", tools_only, json!({ "prefix": "", "lazy": true })),
    ];
    sandbox.add(
        "broken",
        Spec::default().on_start([Step::stderr("no key"), Step::Exit(3)]),
    );
    let off = sandbox.add_with("off", Spec::default(), json!({ "disabled": true }));
    let report = bench(&sandbox, &["--concurrency", "1", "--json"])
        .exits(1)
        .json();
    let measured: Vec<_> = report["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| &result["server"])
        .collect();
    assert_eq!(measured, ["Old", "new", "bare"], "{report}");
    assert_eq!(report["failures"][0]["server"], "broken");
    assert!(report["failures"][0].to_string().contains("no key"));
    for server in servers {
        assert_eq!(requests_by_launch(&server, "resources/read"), [8, 8]);
        assert!(server.received("tools/call").is_empty());
    }
    assert!(off.launches().is_empty());
}

#[test]
fn a_tool_that_may_write_is_repeated_only_when_told() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    assert!(
        bench(&sandbox, &["a_run"])
            .exits(2)
            .stderr
            .contains("--allow-writes")
    );
    assert!(server.received("tools/call").is_empty());
    bench(&sandbox, &["a_run", "--allow-writes"]).exits(0);
}

#[test]
fn renamed_searched_and_built_in_tools_are_found() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "a",
        read_only_server([]),
        json!({ "rename": { "look": "peek" } }),
    );
    sandbox.add_with(
        "b",
        read_only_server([]),
        json!({ "expose": "search", "pin": true }),
    );
    for tool in ["peek", "b_look", "geek-memo_read_memo"] {
        assert_eq!(
            bench(&sandbox, &[tool, "--json"]).exits(0).json()["results"][0]["request"],
            tool
        );
    }
}

#[test]
fn a_server_that_cannot_run_twice_is_measured_one_copy_at_a_time() {
    let sandbox = Sandbox::new();
    sandbox.add(
        "db",
        read_only_server([]).on_start([Step::HoldLock("db".into())]),
    );
    for args in [
        &["db", "--json"][..],
        &["db_look", "--json"],
        &["db", "--json", "--one-copy"],
    ] {
        assert_eq!(
            bench(&sandbox, args).exits(0).json()["results"][0]["oneCopy"],
            true
        );
    }
}

#[test]
fn a_paced_call_is_timed_from_when_it_was_due() {
    let sandbox = Sandbox::new();
    sandbox.add("slow", read_only_server([Step::Sleep(30)]));
    let report = bench(
        &sandbox,
        &[
            "slow_look",
            "--rate",
            "1000",
            "--concurrency",
            "1",
            "--json",
        ],
    )
    .exits(0)
    .json();
    // A round's third call is due after 2 ms, and cannot end before 90.
    assert!(
        number(&report["results"][0]["direct"]["maxUs"]) >= 88_000.0,
        "{report}"
    );
    let report = bench(&sandbox, &["slow", "--rate", "50", "--json"])
        .exits(0)
        .json();
    assert!(
        number(&report["results"][0]["gateway"]["callsPerSecond"]) <= 50.0,
        "{report}"
    );
}
