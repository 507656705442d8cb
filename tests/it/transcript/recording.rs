//! What a transcript contains.

use serde_json::json;

use super::*;

/// The records of the first call whose host request names this tool.
fn call_of(records: &[Value], tool: &str) -> Vec<Value> {
    let request = records
        .iter()
        .find(|record| record["msg"]["params"]["name"] == tool)
        .unwrap();
    assert!(request["call"].is_u64(), "{request}");
    records
        .iter()
        .filter(|record| record["call"] == request["call"])
        .cloned()
        .collect()
}

#[test]
fn a_run_is_recorded_from_its_header_to_its_end() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", faulty());
    let mut host = sandbox.host();
    host.call("a_look", json!({"at": "it"})).text();
    host.call("a_crash", json!({})).failure();
    wait_for_record(&sandbox, r#""type":"restart""#);
    host.finish();

    let all = records(&sandbox);
    let header = &all[0];
    assert_eq!(
        json!([header["type"], header["version"], header["command"]]),
        json!(["run", 1, "serve"])
    );
    assert_eq!(header["workspace"], json!(sandbox.path("work")));
    assert_eq!(all.last().unwrap()["type"], "end");
    let call = call_of(&all, "a_look");
    let route: Vec<_> = call
        .iter()
        .map(|record| json!([record["type"], record["server"]]))
        .collect();
    assert_eq!(
        json!(route),
        json!([["in", null], ["out", "a"], ["in", "a"], ["out", null]])
    );
    assert_eq!(call[1]["msg"], server.received("tools/call")[0].json);
    assert!(call[0]["time"].as_str() < call[2]["time"].as_str());
    assert_eq!(call[2]["time"], call[3]["time"]);
    assert!(call[3]["ms"].as_f64().unwrap() > 0.0);

    let own: Vec<_> = all
        .into_iter()
        .filter(|record| record["server"] == "a")
        .collect();
    assert_eq!(of_type(&own, "config")["entry"], server.entry());
    assert_eq!(of_type(&own, "start")["pid"], server.launches()[0].pid);
    assert_eq!(of_type(&own, "noise")["text"], "looking...");
    assert_eq!(of_type(&own, "stderr")["text"], "boom");
    assert_eq!(of_type(&own, "exit")["code"], 3);
    assert!(of_type(&own, "failure")["diagnosis"]["hint"].is_string());
}

/// It fills several batches, and stays under what may wait for the disk.
#[test]
fn a_burst_is_recorded_whole_and_masked_while_the_gateway_runs() {
    let sandbox = Sandbox::new();
    sandbox.add("a", faulty());
    let mut host = sandbox.host();
    host.call("a_look", json!({})).text();
    let token = format!("ghp_{}", "aB3".repeat(12));
    let mut send = |number: usize| {
        let note = if number.is_multiple_of(7) { &token } else { "" };
        let arguments = json!({"text": "x".repeat(number * 10), "note": note});
        host.send(
            "tools/call",
            json!({"name": "a_echo", "arguments": arguments}),
        )
    };
    let ids = Vec::from_iter((0..400).map(&mut send));
    ids.iter().for_each(|id| drop(host.reply(id)));

    let text = wait_for_some("the last reply's record", || {
        let text = std::fs::read_to_string(&transcript_files(&sandbox)[0]).ok()?;
        let is_whole = text.ends_with('\n') && text.matches(r#","ms":"#).count() >= 402;
        is_whole.then_some(text)
    });
    assert!(!text.contains(&token));
    let all = json_lines(&text);
    let first = call_of(&all, "a_echo")[0]["call"].as_u64().unwrap();
    let mut counts = [0; 400];
    for call in all
        .iter()
        .filter_map(|it| it["call"].as_u64()?.checked_sub(first))
    {
        counts[call as usize] += 1;
    }
    assert_eq!(counts, [4; 400]);
}

#[test]
fn a_cut_reply_keeps_its_length_beginning_and_id() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    let reply = host.run("a_run", [Step::LargeReply(300_000)]);
    assert_eq!(reply.text().len(), 300_000);
    host.finish();

    let call = call_of(&records(&sandbox), "a_run");
    assert_eq!(call[2]["msg"]["id"], call[1]["msg"]["id"]);
    assert_eq!(
        json!([call[3]["cut"], call[3]["bytes"]]),
        json!([true, reply.raw.len()])
    );
    assert_eq!(call[3]["head"], reply.raw[..8192]);
    let outline = json!({"jsonrpc": "2.0", "id": call[0]["msg"]["id"], "result": {}});
    assert_eq!(call[3]["msg"], outline);
}

#[test]
fn bodies_can_be_kept_whole_or_left_out() {
    let words = "private words ".repeat(2000);
    for bodies in ["full", "none"] {
        let sandbox = Sandbox::new();
        sandbox.add("a", Spec::default());
        sandbox.set_setting("transcript", json!({"bodies": bodies}));
        let mut host = sandbox.host();
        let failure = json!({"content": [{"type": "text", "text": words}], "isError": true});
        host.run("a_run", [Step::result(&failure)]).failure();
        host.finish();

        let all = records(&sandbox);
        let expected = if bodies == "full" {
            failure
        } else {
            json!({"isError": true})
        };
        assert_eq!(call_of(&all, "a_run")[3]["msg"]["result"], expected);
        assert_eq!(json!(all).to_string().contains("private"), bodies == "full");
        let stats = transcript(&sandbox, &["stats", "--json"]).exits(0).json();
        assert_eq!(
            json!([stats["tools"][0]["tool"], stats["tools"][0]["errors"]]),
            json!(["run", 1])
        );
    }
}

#[test]
fn a_message_of_several_lines_is_one_record() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    let pretty =
        "{\n  \"jsonrpc\": \"2.0\",\r\n  \"id\": $ID,\n  \"result\": {\"content\": []}\n}\n";
    host.run("a_run", [Step::stdout(pretty), Step::NoReply])
        .result();
    host.finish();
    assert_eq!(
        call_of(&records(&sandbox), "a_run")[2]["msg"]["result"],
        json!({"content": []})
    );
}

#[test]
fn recording_can_be_turned_off() {
    let sandbox = Sandbox::new();
    sandbox.set_setting("transcript", json!({"enabled": false}));
    sandbox.host().finish();
    assert!(transcript_files(&sandbox).is_empty());
    assert!(
        transcript(&sandbox, &["show"])
            .exits(1)
            .stderr
            .contains("no run has been recorded")
    );
}

#[cfg(unix)]
#[test]
fn transcripts_and_logs_are_owner_only() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    sandbox.add("a", faulty());
    let mut host = sandbox.host();
    host.call("a_crash", json!({})).failure();
    host.finish();
    let logs = sandbox.files("trunkline/logs");
    assert!(
        std::fs::read_to_string(&logs[0])
            .unwrap()
            .contains("[a] boom")
    );
    for file in [logs, transcript_files(&sandbox)].concat() {
        assert_eq!(
            file.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{file:?}"
        );
    }
}
