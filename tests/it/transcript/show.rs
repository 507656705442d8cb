//! `transcript list`, `show` and `stats`.

use std::fs;

use serde_json::json;

use super::*;

/// Two servers: `a` is used and crashes, and a call to `b` is cancelled.
fn recorded_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add("a", faulty());
    let b = sandbox.add_with("b", Spec::default(), json!({"prefix": "bee"}));
    let mut host = sandbox.host();
    host.echo("a_echo", "hello");
    host.call("a_look", json!({}));
    host.run(
        "a_run",
        [
            Step::stderr("\x1b]0;title\x07\u{9b}2J"),
            Step::error(-5, "no \x1b[2Jway"),
        ],
    );
    let hung = host.start("bee_run", [Step::wait_for("never")]);
    b.wait_for("tools/call", 1);
    host.cancel(hung);
    host.call("a_crash", json!({}));
    host.finish();
    sandbox
}

/// The server, name and outcome of each tool call that `show` prints.
fn calls(sandbox: &Sandbox, filters: &[&str]) -> Vec<String> {
    let shown = transcript(sandbox, &[&["show", "--json"], filters].concat()).exits(0);
    let calls = json_lines(&shown.stdout)
        .into_iter()
        .filter(|item| item["method"] == "tools/call");
    calls
        .map(|call| {
            ["server", "name", "outcome"]
                .map(|key| call[key].as_str().unwrap())
                .join(" ")
        })
        .collect()
}

#[test]
fn show_pairs_each_call_once_and_filters_them() {
    let sandbox = recorded_run();
    let all = [
        "a echo ok",
        "a look ok",
        "a run error",
        "b run cancelled",
        "a crash unanswered",
    ];
    assert_eq!(calls(&sandbox, &[]), all);
    assert_eq!(calls(&sandbox, &["--errors"]), [all[2], all[4]]);
    assert_eq!(calls(&sandbox, &["--server", "b"]), [all[3]]);
    assert_eq!(calls(&sandbox, &["--tool", "run"]), all[2..4]);
    assert_eq!(calls(&sandbox, &["--tool", "bee_run"]), [all[3]]);
    assert_eq!(calls(&sandbox, &["--grep", "hel+o"]), [all[0]]);
    assert_eq!(calls(&sandbox, &["--since", "1h"]), all);
    assert!(calls(&sandbox, &["--until", "2020-01-01"]).is_empty());
    assert!(
        transcript(&sandbox, &["show", "--server", "c"])
            .exits(1)
            .stderr
            .contains("no server called c")
    );
    transcript(&sandbox, &["show", "--since", "soon"]).exits(2);

    let text = transcript(&sandbox, &["show", "--full"]).exits(0).stdout;
    for words in [
        "tools/call echo  ok in",
        "← hello",
        "noise  looking...",
        "stderr  boom",
        "crash  exit code 3",
        "never answered",
    ] {
        assert!(text.contains(words), "no {words} in\n{text}");
    }
    let json = transcript(&sandbox, &["show", "--json"]).stdout;
    assert!(text.contains("]0;title") && !(text + &json).contains(['\x1b', '\x07', '\u{9b}']));
}

#[test]
fn the_default_is_this_workspaces_latest_serve_run() {
    let sandbox = Sandbox::new();
    sandbox.write("work/inner/file", "");
    sandbox.write("elsewhere/file", "");
    sandbox.host().finish();
    let mut serve_elsewhere = sandbox.trunkline(&["serve", "--workspace", "../elsewhere"]);
    Host::spawn(&mut serve_elsewhere, Era::Legacy)
        .initialized()
        .finish();
    sandbox.run(&["call", "trunkline_status"]).exits(0);

    let runs = transcript(&sandbox, &["list", "--json"]).exits(0).json()["runs"].clone();
    assert_eq!(
        json!([runs[0]["command"], runs[1]["command"]]),
        json!(["call", "serve"])
    );
    let chosen = |args: &[&str]| {
        transcript(&sandbox, &[&["stats", "--json"], args].concat())
            .exits(0)
            .json()["run"]
            .clone()
    };
    assert_eq!(chosen(&[]), runs[2]["run"]);
    assert_eq!(chosen(&["--workspace", "inner"]), runs[2]["run"]);
    assert_eq!(chosen(&["--workspace", "../elsewhere"]), runs[1]["run"]);
    assert_eq!(chosen(&["--workspace", "../servers"]), runs[0]["run"]);
    assert_eq!(
        chosen(&[&runs[1]["run"].as_str().unwrap()[16..]]),
        runs[1]["run"]
    );
    assert!(
        transcript(&sandbox, &["show", "20"])
            .exits(1)
            .stderr
            .contains("fits 3 runs")
    );
}

#[test]
fn follow_crosses_rotations_and_ends_with_the_run() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.set_setting("transcript", json!({"maxFileBytes": 65_536}));
    let mut host = sandbox.host();
    host.echo("a_echo", "the first");
    wait_for_record(&sandbox, "the first");
    let output = sandbox.path("followed");
    let mut follow =
        sandbox.trunkline(&["transcript", "show", "--follow", "--json", "--tool", "echo"]);
    let mut follower = Running(
        follow
            .stdout(fs::File::create(&output).unwrap())
            .spawn()
            .unwrap(),
    );
    wait_for("the first call", || {
        fs::read_to_string(&output).unwrap().contains("the first")
    });
    (0..20).for_each(|_| drop(host.echo("a_echo", &"x".repeat(2000))));
    host.finish();
    assert!(wait_for_some("the follower's end", || follower.0.try_wait().unwrap()).success());
    assert!(transcript_files(&sandbox).len() > 2);
    let shown = json_lines(&fs::read_to_string(output).unwrap());
    assert_eq!(
        shown.iter().filter(|call| call["outcome"] == "ok").count(),
        21
    );
}

/// A hundred calls that took 1 to 100 ms, of which every tenth failed.
fn hundred_calls() -> String {
    let time = "2026-01-01T00:00:00.000000Z";
    let mut lines = vec![json!({"time": time, "type": "run", "version": 1, "run": "r"})];
    for n in 1..=100 {
        let request =
            json!({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": {"name": "好"}});
        let reply = json!({"jsonrpc": "2.0", "id": n, "result": {"isError": n % 10 == 0}});
        lines.push(json!({"time": time, "type": "in", "call": n, "bytes": 10, "msg": request}));
        lines.push(
            json!({"time": time, "type": "out", "call": n, "ms": n, "bytes": 30, "msg": reply}),
        );
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn stats_are_the_same_however_the_file_was_saved() {
    let (sandbox, plain) = (Sandbox::new(), hundred_calls());
    for saved in [
        plain.clone(),
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("\n{}", plain.replace('\n', "\n\n")),
        format!("```json\n{plain}```\n"),
        plain.trim_end().to_owned(),
        plain.split_once('\n').unwrap().1.to_owned(),
        format!("{plain}{{\"time\":\"2026"),
    ] {
        sandbox.write("work/saved.jsonl", saved);
        let ran = transcript(&sandbox, &["stats", "saved.jsonl", "--json"]).exits(0);
        let row = &ran.json()["tools"][0];
        let counts = ["tool", "calls", "errors", "bytesSent", "bytesReceived"].map(|key| &row[key]);
        assert_eq!(json!(counts), json!(["好", 100, 10, 1000, 3000]));
        for (key, ms) in [("p50Ms", 50.0), ("p95Ms", 95.0), ("p99Ms", 99.0)] {
            assert!(
                (row[key].as_f64().unwrap() / ms - 1.0).abs() < 0.01,
                "{row}"
            );
        }
        assert_eq!(ran.stderr, "");
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let (sandbox, plain) = (Sandbox::new(), hundred_calls());
    let utf_16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (saved, code, message) in [
        (Vec::new(), 1, "it is empty"),
        (utf_16, 1, "not UTF-8"),
        ("<!doctype html>\n".into(), 1, "a web page"),
        (
            plain.replace(',', ",\n").into(),
            1,
            "each line must be one JSON object",
        ),
        (
            plain.replace("\"version\":1", "\"version\":2").into(),
            1,
            "newer Trunkline",
        ),
        (
            format!("{plain}rubbish\n").into(),
            0,
            "skipped 1 damaged line",
        ),
    ] {
        sandbox.write("work/saved.jsonl", saved);
        let ran = transcript(&sandbox, &["stats", "saved.jsonl"]).exits(code);
        assert!(ran.stderr.contains(message), "{ran:?}");
    }
}

#[test]
fn a_request_from_a_server_that_is_being_stopped_is_no_error() {
    let late = Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"roots/list\"}\n");
    let (sandbox, _, mut host) = one_server(Era::Legacy, Spec::default().on_end([late]));
    host.echo("a_echo", "hi").text();
    host.finish();
    let shown = |args: &[&str]| transcript(&sandbox, args).exits(0).stdout;
    assert_mentions(&shown(&["show"]), &["roots/list"]);
    assert!(!shown(&["show", "--errors"]).contains("roots/list"));
}
