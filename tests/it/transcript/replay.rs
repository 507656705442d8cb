//! `transcript replay`, against a live server and as the recorded one.

use serde_json::json;

use super::*;

/// Records what `use_it` does with the server `a`, and exports that as `report.jsonl`.
fn report(sandbox: &Sandbox, use_it: impl FnOnce(&mut Host)) {
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({"elicitation": {}});
    let mut host = host.initialized();
    host.list("tools");
    use_it(&mut host);
    host.finish();
    transcript(sandbox, &["export", "--server", "a", "-o", "report.jsonl"]).exits(0);
}

fn look_and_crash(host: &mut Host) {
    host.call("a_look", json!({})).text();
    host.call("a_crash", json!({})).failure();
}

/// The verdicts on the tool calls.
#[track_caller]
fn replay(sandbox: &Sandbox, options: &[&str], code: i32) -> Vec<Value> {
    let all = transcript(
        sandbox,
        &[&["replay", "report.jsonl", "--json"], options].concat(),
    )
    .exits(code)
    .json();
    all["requests"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|verdict| verdict["method"] == "tools/call")
        .cloned()
        .collect()
}

fn results(verdicts: &[Value]) -> Vec<&str> {
    verdicts
        .iter()
        .map(|verdict| verdict["result"].as_str().unwrap())
        .collect()
}

fn mock_server(sandbox: &Sandbox, era: Era) -> Host {
    Host::spawn(
        &mut sandbox.trunkline(&["transcript", "replay", "report.jsonl", "--serve"]),
        era,
    )
    .initialized()
}

#[test]
fn a_live_server_shows_the_fault_again_until_it_is_fixed() {
    for era in [Era::Legacy, Era::Modern] {
        let sandbox = Sandbox::new();
        let server = sandbox.add("a", Spec { era, ..faulty() });
        report(&sandbox, look_and_crash);
        assert_eq!(results(&replay(&sandbox, &[], 0)), ["same", "skipped"]);
        assert_eq!(
            server.received("tools/call").len(),
            3,
            "only `look` was to be called again"
        );

        let again = replay(&sandbox, &["--allow-writes"], 0);
        assert!(
            again[1]["notes"][0]
                .as_str()
                .unwrap()
                .starts_with("no reply, as recorded"),
            "{again:?}"
        );

        let changed = json!({"content": [{"type": "text", "text": "unseen"}]});
        server.set(
            Spec { era, ..faulty() }
                .on("crash", [])
                .on("look", [Step::result(changed)]),
        );
        let fixed = replay(&sandbox, &["--allow-writes"], 1);
        assert_eq!(results(&fixed), ["different", "different"]);
        let diff = fixed[0]["diff"].as_str().unwrap();
        assert!(
            diff.contains("-      \"text\": \"seen\"")
                && diff.contains("+      \"text\": \"unseen\""),
            "{diff}"
        );
    }
}

#[test]
fn only_the_users_own_config_says_what_runs_and_what_may_be_called() {
    let sandbox = Sandbox::new();
    let recorded = sandbox.add("a", faulty());
    report(&sandbox, |host| drop(host.call("a_look", json!({}))));
    sandbox.remove_entry("a");
    let refused = transcript(&sandbox, &["replay", "report.jsonl"]).exits(1);
    assert!(
        refused
            .stderr
            .contains("your config has no server called a")
    );

    // The report says that `look` only reads, but this server does not.
    let writing = sandbox.add("writing", Spec::default().with_tools(["look"]));
    assert_eq!(
        results(&replay(&sandbox, &["--to", "writing"], 1)),
        ["skipped"]
    );
    let hiding = sandbox.add_with("hiding", faulty(), json!({"disabledTools": ["l*"]}));
    assert_eq!(
        results(&replay(&sandbox, &["--to", "hiding", "--allow-writes"], 0)),
        ["skipped"]
    );
    assert!(writing.received("tools/call").is_empty() && hiding.received("tools/call").is_empty());
    assert_eq!(recorded.launches().len(), 1);
}

#[test]
fn replies_are_not_called_the_same_for_what_masks_cover() {
    let sandbox = Sandbox::new();
    let failing = |why: &str| faulty().on("look", [Step::error(-32000, why)]);
    let server = sandbox.add("a", failing("bad password=hunter22"));
    report(&sandbox, |host| drop(host.call("a_look", json!({}))));
    server.set(failing("bad password=another33"));
    let verdicts = replay(&sandbox, &[], 0);
    assert_eq!(results(&verdicts), ["skipped"]);
    assert_eq!(verdicts[0]["unknown"], true);
    let said = transcript(&sandbox, &["replay", "report.jsonl"])
        .exits(0)
        .stdout;
    assert_mentions(&said, &["a mask hides whether", "0 skipped, 1 unknown"]);
    assert!(
        !said.contains("as recorded") && !said.contains("another33"),
        "{said}"
    );

    server.set(failing("bad password=none"));
    assert_eq!(replay(&sandbox, &[], 0)[0]["unknown"], true);
    server.set(failing("wrong password=hunter22"));
    assert_eq!(results(&replay(&sandbox, &[], 1)), ["different"]);

    // The report has this value in the clear, so it can be compared under a later pattern.
    server.set(failing("no CASE-1"));
    report(&sandbox, |host| drop(host.call("a_look", json!({}))));
    sandbox.set_setting("redact", json!({"patterns": ["CASE-\\d"]}));
    assert_eq!(results(&replay(&sandbox, &[], 0)), ["same"]);
    server.set(failing("no CASE-2"));
    assert_eq!(results(&replay(&sandbox, &[], 1)), ["different"]);
}

#[test]
fn cut_and_masked_messages_get_a_note() {
    let sandbox = Sandbox::new();
    sandbox.add("a", faulty());
    report(&sandbox, |host| {
        host.call("a_look", json!({"text": "x".repeat(20_000)}));
        host.call("a_look", json!({"password": "open-sesame"}));
        host.run("a_look", [Step::LargeReply(20_000)]);
    });
    let verdicts = replay(&sandbox, &[], 0);
    assert_eq!(results(&verdicts), ["skipped", "same", "same"]);
    for (verdict, words) in
        verdicts
            .iter()
            .zip(["request was cut", "request was masked", "reply was cut"])
    {
        assert!(
            verdict["notes"][0].as_str().unwrap().contains(words),
            "{verdict}"
        );
    }
}

#[test]
fn the_mock_server_answers_and_exits_as_the_recorded_server_did() {
    for era in [Era::Legacy, Era::Modern] {
        let sandbox = Sandbox::new();
        let server = sandbox.add("a", Spec { era, ..faulty() });
        report(&sandbox, |host| {
            host.echo("a_echo", "one");
            host.echo("a_echo", "two");
            look_and_crash(host);
        });
        let launches = server.launches().len();
        let serve = ["transcript", "replay", "report.jsonl", "--serve"];
        sandbox.set_entry("a", json!({"command": TRUNKLINE, "args": serve}));
        let mut host = sandbox.host();
        assert_eq!(
            host.names("tools"),
            ["a_echo", "a_run", "a_crash", "a_look"]
        );
        assert_eq!(host.echo("a_echo", "two").text(), "two");
        assert_eq!(host.echo("a_echo", "one").text(), "one");
        assert_eq!(host.echo("a_run", "never recorded").error_code(), -32602);
        assert_eq!(host.call("a_look", json!({})).text(), "seen");
        host.wait_for_stderr("[a] looking...");
        let failure = host.call("a_crash", json!({})).failure();
        assert!(
            failure.contains("boom") && failure.contains('3'),
            "{failure}"
        );
        assert_eq!(server.launches().len(), launches);
    }
}

#[test]
fn the_mock_server_sends_progress_and_waits_for_answers() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let ask = |host: &mut Host, tool: &str, token: &str| {
        let steps = [Step::Progress(1), Step::elicit("Who?")];
        let call = host.start_with(tool, steps, json!({"_meta": {"progressToken": token}}));
        assert_eq!(
            host.expect("notifications/progress")["params"]["progressToken"],
            token
        );
        let request = host.expect("elicitation/create");
        host.sync();
        assert!(!host.has_reply(call));
        host.answer(&request, json!({"action": "decline"}));
        assert_eq!(
            host.reply(call).structured()["answers"][0]["action"],
            "decline"
        );
    };
    report(&sandbox, |host| ask(host, "a_run", "then"));
    ask(&mut mock_server(&sandbox, Era::Legacy), "run", "now");
}

#[test]
fn the_mock_server_works_without_bodies() {
    let sandbox = Sandbox::new();
    sandbox.add("a", faulty());
    sandbox.set_setting("transcript", json!({"bodies": "none"}));
    report(&sandbox, |host| drop(host.call("a_crash", json!({}))));
    let mut host = mock_server(&sandbox, Era::Legacy);
    assert_eq!(host.names("tools"), ["crash"]);
    host.start("crash", []);
    assert_eq!(host.wait_for_exit().code(), Some(3));
}

#[test]
fn a_reply_with_no_result_is_reproduced_by_both_kinds_of_replay() {
    let sandbox = Sandbox::new();
    let bare = Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":$ID}\n");
    sandbox.add("a", faulty().on("run", [bare, Step::NoReply]));
    report(&sandbox, |host| {
        host.call("a_look", json!({})).text();
        host.call("a_run", json!({})).failure();
    });
    let verdicts = replay(&sandbox, &["--allow-writes"], 0);
    assert_eq!(verdicts[1]["result"], "same");
    let args = json!([
        "transcript",
        "replay",
        sandbox.path("work/report.jsonl"),
        "--serve"
    ]);
    sandbox.set_entry("a", json!({"command": trunkline_program(), "args": args}));
    let failure = sandbox.host().call("a_run", json!({})).failure();
    assert_mentions(&failure, &["not valid MCP"]);
}

#[test]
fn expect_fixed_passes_only_when_every_recorded_failure_is_gone() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", faulty());
    report(&sandbox, look_and_crash);
    let faults = |options: &[&str], code| {
        let verdicts = replay(&sandbox, &[&["--expect-fixed"], options].concat(), code);
        Value::from_iter(verdicts.iter().map(|verdict| verdict["fault"].clone()))
    };
    let writes = ["--allow-writes"];
    assert_eq!(faults(&writes, 1), json!([null, "remains"]));
    server.set(faulty().on("crash", [Step::error(-32603, "another way")]));
    assert_eq!(faults(&writes, 1), json!([null, "remains"]));

    let fixed = faulty().on("crash", []);
    server.set(fixed.clone().on("look", [Step::error(-32603, "broken")]));
    assert_eq!(faults(&writes, 1), json!(["new", "gone"]));
    // A reply that only differs, as one with the time does, is no failure.
    server.set(fixed.on("look", []));
    assert_eq!(faults(&[], 1), json!([null, "untested"]));
    assert_eq!(faults(&writes, 0), json!([null, "gone"]));
    replay(&sandbox, &writes, 1);
}

#[test]
fn expect_fixed_takes_noise_or_a_failed_start_as_the_fault_and_needs_one() {
    let sandbox = Sandbox::new();
    let check = |code| {
        let args = ["replay", "report.jsonl", "--expect-fixed"];
        transcript(&sandbox, &args).exits(code).stderr
    };
    let look = |host: &mut Host| drop(host.call("a_look", json!({})));
    let server = sandbox.add("a", faulty());
    report(&sandbox, look);
    assert_mentions(&check(1), &["noise: still fails"]);
    let quiet = faulty().on("look", []);
    server.set(quiet.clone());
    check(0);

    report(&sandbox, look);
    assert_mentions(&check(1), &["records no failure"]);

    server.set(faulty().on("initialize", [Step::Exit(1)]));
    report(&sandbox, look);
    assert_mentions(&check(1), &["start: still fails"]);
    server.set(quiet);
    check(0);
}
