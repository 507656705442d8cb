//! The stderr of a failed call, and calls that have not failed yet, in every command that shows them.

use serde_json::json;

use super::*;

const CAUSE: &str = "ZeroDivisionError: division by zero";

fn failure() -> Step {
    Step::result(json!({"content": [{"type": "text", "text": "Error executing"}], "isError": true}))
}

/// What each view of the latest run prints.
fn views(sandbox: &Sandbox) -> [String; 4] {
    let printed = |args: &[&str]| transcript(sandbox, args).exits(0).stdout;
    [
        printed(&["show", "--errors"]),
        printed(&["show", "--tool", "run"]),
        printed(&["export", "--server", "a", "-o", "report.jsonl"]),
        printed(&["show", "report.jsonl", "--errors", "--grep", "Zero"]),
    ]
}

#[test]
fn a_long_traceback_is_cut_around_its_cause_masked_and_inert() {
    let sandbox = Sandbox::new();
    let frames = Step::FloodStderr("  File \"sdk.py\", line 1\n".into(), 200);
    let cause = Step::stderr(&format!("{CAUSE} hunter2hunter2 \x1b]0;title\x07"));
    let steps = [frames.clone(), cause, frames, failure()];
    let spec = Spec::default().on("run", steps);
    sandbox.add_with("a", spec, json!({"env": {"KEY": "hunter2hunter2"}}));
    let called = sandbox.run(&["call", "a_run"]).exits(1);
    assert_eq!(called.stdout, "Error executing\n");
    for printed in views(&sandbox).into_iter().chain([called.stderr]) {
        assert_mentions(&printed, &[CAUSE, "lines left out"]);
        assert!(!printed.contains("hunter2") && !printed.contains(['\x1b', '\x07']));
        assert!(printed.matches("sdk.py").count() < 30, "{printed}");
    }
    let page = transcript(&sandbox, &["export", "--html", "-o", "-"]).stdout;
    assert!(page.contains(&format!("stderr: {CAUSE}")));
}

#[test]
fn call_shows_stderr_after_an_error_reply_with_no_transcript_and_behind_search() {
    let sandbox = Sandbox::new();
    let spec = Spec::default()
        .on("run", [Step::error(-32603, "oops"), Step::stderr(CAUSE)])
        .on("echo", [Step::stderr("all is well")]);
    sandbox.add_with("a", spec, json!({"expose": "search"}));
    sandbox.set_setting("transcript", json!({"enabled": false}));
    for args in [
        &["call", "a_run"][..],
        &["call", "trunkline_call", "name=a_run"],
    ] {
        let said = sandbox.run(args).exits(1).stderr;
        assert_mentions(&said, &["oops", "a wrote to stderr", CAUSE]);
    }
    assert_eq!(sandbox.run(&["call", "a_echo"]).exits(0).stderr, "");
}

#[test]
fn only_the_failed_calls_own_stderr_is_shown_and_the_host_gets_none() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.add("b", Spec::default());
    let mut host = sandbox.host();
    let chatter = |host: &mut Host, tool, line: &str| {
        let steps = [Step::stderr(line), Step::wait_for(line)];
        let id = host.start(tool, steps);
        host.wait_for_stderr(line);
        sandbox.open_gate(line);
        host.reply(id);
    };
    chatter(&mut host, "a_echo", "unrelated-before");
    let steps = [Step::wait_for("go"), failure(), Step::stderr(CAUSE)];
    let id = host.start("a_run", steps);
    chatter(&mut host, "b_echo", "unrelated-server");
    sandbox.open_gate("go");
    assert_eq!(host.reply(id).failure(), "Error executing");
    host.wait_for_stderr(CAUSE);
    chatter(&mut host, "a_echo", "unrelated-after");
    host.finish();

    for printed in views(&sandbox) {
        assert!(printed.contains(&format!("stderr: {CAUSE}")), "{printed}");
        assert!(!printed.contains("unrelated"), "{printed}");
    }
    let calls = json_lines(&transcript(&sandbox, &["show", "--errors", "--json"]).stdout);
    assert_eq!(of_type(&calls, "call")["stderr"], json!([CAUSE]));
    let whole = transcript(&sandbox, &["show"]).stdout;
    assert!(!whole.contains("stderr: "), "it has each line already");
}

#[test]
fn a_narrowed_report_keeps_the_stderr_of_a_call_that_began_before_it() {
    let sandbox = Sandbox::new();
    let request =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run"}});
    let reply = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "oops"}});
    let records = [
        ("00:00", json!({"type": "in", "call": 1, "msg": request})),
        (
            "00:00",
            json!({"type": "out", "server": "a", "call": 1, "msg": request}),
        ),
        (
            "01:00",
            json!({"type": "stderr", "server": "a", "text": CAUSE}),
        ),
        (
            "30:00",
            json!({"type": "in", "server": "a", "call": 1, "msg": reply}),
        ),
        ("30:00", json!({"type": "out", "call": 1, "msg": reply})),
        (
            "30:05",
            json!({"type": "stderr", "server": "a", "text": "much later"}),
        ),
    ];
    let lines = records.map(|(at, record)| {
        format!(
            "{}\n",
            merged(
                json!({"time": format!("2026-12-25T09:{at}.000000Z")}),
                record
            )
        )
    });
    sandbox.write("work/run.jsonl", lines.concat());
    let args = ["export", "run.jsonl", "--last", "1m", "-o", "report.jsonl"];
    let summary = transcript(&sandbox, &args).exits(0).stdout;
    assert!(
        summary.contains(CAUSE) && !summary.contains("much later"),
        "{summary}"
    );
}

#[test]
fn a_call_that_is_still_running_has_not_failed() {
    let (sandbox, _server, mut host) = one_server(Era::Legacy, Spec::default());
    let id = host.start("a_run", [Step::stderr("working"), Step::wait_for("done")]);
    wait_for_record(&sandbox, r#""text":"working""#);
    let summary = transcript(&sandbox, &["export", "-o", "report.jsonl"]).stdout;
    assert_mentions(
        &summary,
        &["0 failed; 1 still running", "a: tools/call run, since"],
    );
    assert!(!summary.contains("went wrong"), "{summary}");
    let page = transcript(&sandbox, &["export", "--html", "-o", "-"]).stdout;
    assert!(page.contains("still waiting") && !page.contains(r#""problem":true"#));
    let has_no_failure = |run: &[&str]| {
        let ran = |args: &[&str]| transcript(&sandbox, &[args, run].concat()).exits(0);
        assert_eq!(ran(&["show", "--errors", "--json"]).stdout, "");
        let row = &ran(&["stats", "--json"]).json()["tools"][0];
        assert_eq!([&row["calls"], &row["errors"]], [1, 0]);
    };
    has_no_failure(&[]);
    sandbox.open_gate("done");
    host.reply(id);
    host.finish();
    has_no_failure(&["report.jsonl"]);
    transcript(&sandbox, &["export", "report.jsonl", "-o", "again.jsonl"]).exits(0);
    has_no_failure(&["again.jsonl"]);
}
