//! `transcript export`.

use serde_json::json;

use super::*;

fn export(sandbox: &Sandbox, options: &[&str]) -> (String, String) {
    let summary = transcript(
        sandbox,
        &[&["export", "-o", "report.jsonl"], options].concat(),
    )
    .exits(0)
    .stdout;
    (
        std::fs::read_to_string(sandbox.path("work/report.jsonl")).unwrap(),
        summary,
    )
}

#[test]
fn a_report_has_one_servers_records_and_nothing_private() {
    let sandbox = Sandbox::new();
    let notes = sandbox.path("home/notes.txt");
    sandbox.add_with(
        "a",
        faulty(),
        json!({"env": {"API_KEY": "open-sesame-42", "NOTES": notes}}),
    );
    sandbox.add(
        "other",
        Spec::default().with_instructions("confidential manual"),
    );
    let mut host = sandbox.host();
    host.list("tools");
    host.echo("other_echo", "confidential words");
    host.call(
        "a_look",
        json!({"path": notes, "case": "CASE-17", "fence": "```"}),
    )
    .text();
    host.call("a_crash", json!({"fence": "```"})).failure();
    host.finish();
    sandbox.set_setting("redact", json!({"patterns": ["CASE-\\d+"]}));

    let (report, summary) = export(&sandbox, &["--server", "a"]);
    for private in [
        "open-sesame",
        "confidential",
        "other_",
        "CASE-17",
        sandbox.path("home").to_str().unwrap(),
    ] {
        assert!(
            !report.contains(private) && !summary.contains(private),
            "{private} is in {report}"
        );
    }
    let records = json_lines(&report);
    assert_eq!(records[0]["export"]["summary"], summary.trim_end());
    assert!(
        of_type(&records, "config")["entry"]["env"]["NOTES"]
            .as_str()
            .unwrap()
            .starts_with('~')
    );
    assert!(
        of_type(&records, "failure")["diagnosis"]["cause"]
            .as_str()
            .unwrap()
            .contains('3')
    );
    for words in [
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        "test-host 1.0.0",
        "protocol 2025-11-25",
        "2, of which 1 failed",
        "a: crash: exit code 3",
        "````text",
        "Masked: 2 secrets",
        "may still be private",
    ] {
        assert!(summary.contains(words), "no {words} in\n{summary}");
    }
    let unknown = transcript(&sandbox, &["export", "--server", "b", "-o", "x"]).exits(1);
    assert!(
        unknown.stderr.contains("a, geek-memo, other"),
        "{unknown:?}"
    );
}

#[test]
fn the_memo_is_left_out_unless_asked_for() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["call", "geek-memo_append_memo", "entry=dear diary"])
        .exits(0);
    assert!(!export(&sandbox, &[]).0.contains("dear diary"));

    let mut host = sandbox.host();
    host.call(
        "geek-memo_append_memo",
        json!({"entry": "dear diary, again"}),
    )
    .text();
    host.call("geek-memo_misspelt", json!({"entry": "dear diary"}))
        .error_code();
    host.call("geek-memo_read_memo", json!({})).text();
    host.read("memo://memo").result();
    host.request("prompts/get", json!({"name": "geek-memo_daily_review"}))
        .result();
    host.finish();
    let (report, summary) = export(&sandbox, &[]);
    assert!(
        report.contains("geek-memo_read_memo") && !report.contains("dear diary"),
        "{report}"
    );
    assert!(summary.contains("geek-memo's content is left out"));
    assert!(
        export(&sandbox, &["--include-memo"])
            .0
            .contains("dear diary, again")
    );
}

#[test]
fn the_last_minutes_come_with_their_handshake_and_open_requests() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().on_start([Step::stdout("a banner\n")]));
    let mut host = sandbox.host();
    host.echo("a_echo", "long ago");
    let slow = host.start("a_run", [Step::wait_for("go")]);
    server.wait_for("tools/call", 2);
    host.echo("a_echo", "just now");
    sandbox.open_gate("go");
    host.reply(slow);
    host.finish();

    let mut is_recent = false;
    let backdate = |mut record: Value| {
        is_recent |= record.to_string().contains("just now");
        if !is_recent {
            record["time"] = json!("2020-01-01T00:00:00.000000Z");
        }
        format!("{record}\n")
    };
    sandbox.write(
        "work/run.jsonl",
        records(&sandbox)
            .into_iter()
            .map(backdate)
            .collect::<String>(),
    );
    let (report, summary) = export(&sandbox, &["run.jsonl", "--last", "10m", "--server", "a"]);
    assert!(!report.contains("long ago"));
    for words in [
        "just now",
        "WaitFor",
        "a banner",
        "serverInfo",
        "The echo tool",
        "\"entry\"",
        "test-host",
    ] {
        assert!(report.contains(words), "no {words} in\n{report}");
    }
    assert!(summary.contains("2, of which 0 failed"), "{summary}");
    transcript(&sandbox, &["export", "run.jsonl", "-o", "./run.jsonl"]).exits(2);
}

#[cfg(unix)]
#[test]
fn a_report_goes_into_a_pipe_and_does_not_replace_it() {
    let sandbox = Sandbox::new();
    sandbox.run(&["call", "geek-memo_read_memo"]).exits(0);
    let pipe = sandbox.path("work/pipe");
    let made = std::process::Command::new("mkfifo").arg(&pipe).status();
    assert!(made.unwrap().success());
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        move || std::fs::read_to_string(pipe).unwrap()
    });
    let exported = transcript(&sandbox, &["export", "-o", "pipe"]).exits(0);
    assert_eq!(exported.stdout, "", "the pipe may be our stdout");
    assert!(!pipe.is_file());
    assert_eq!(json_lines(&reader.join().unwrap())[0]["type"], "run");
}

#[test]
fn a_page_is_bounded_in_bytes_and_keeps_the_latest_entries() {
    let sandbox = Sandbox::new();
    let header = json!({"time": "2026-01-01T00:00:00Z", "type": "run", "version": 1});
    // Each `<` takes six bytes in the page.
    let record = |count: usize, mark: usize| {
        let text = format!("{} mark-{mark}.", "<".repeat(count));
        json!({"time": header["time"], "type": "stderr", "server": "a", "text": text}).to_string()
    };
    let records = Vec::from_iter((0..40).map(|mark| record(100_000, mark))).join("\n");
    let run = format!("{header}\n{records}\n{}\n", record(3_000_000, 40));
    sandbox.write("work/run.jsonl", run);
    transcript(&sandbox, &["export", "run.jsonl", "-o", "page.html"]).exits(0);
    let page = std::fs::read_to_string(sandbox.path("work/page.html")).unwrap();
    assert!(page.len() < 17 << 20 && !page.contains("mark-0."));
    assert_mentions(&page, &["mark-39.", "[cut for this page]"]);
}
