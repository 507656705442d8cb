//! The guards in `list`, `call`, `bench`, `transcript replay` and `set`.

use super::*;

#[test]
fn set_writes_a_flag_or_globs_and_list_shows_which_tools_ask() {
    let (sandbox, _) = guarded(Era::Legacy, json!({}));
    let asking = |change: &str| {
        sandbox.run(&["set", "a", change]).exits(0);
        let listed = sandbox.run(&["list", "a", "--json"]).exits(0).json();
        let tools = listed["tools"].as_array().unwrap().iter();
        let asking = tools.filter(|tool| tool["confirm"] == true);
        Value::from_iter(asking.map(|tool| tool["original"].clone()))
    };
    assert_eq!(asking("confirm=false"), json!([]));
    assert_eq!(asking("confirm=true"), json!(["echo", "run"]));
    assert_eq!(asking("confirm=true,look"), json!(["echo", "run", "look"]));
    assert_eq!(asking("confirm=e*,lok"), json!(["echo"]));
    let listed = sandbox.run(&["list"]).exits(0);
    assert_mentions(&listed.stdout, &["(asks first) The echo tool"]);
    assert_mentions(&listed.stderr, &["confirm: ", "did you mean"]);
}

#[test]
fn call_takes_no_yes_from_a_pipe() {
    let (sandbox, server) = guarded(Era::Legacy, json!({"confirm": true}));
    let ran = run_to_end(&mut sandbox.trunkline(&["call", "a_echo"]), "y\n").exits(1);
    assert_mentions(&ran.stdout, &["\"confirm\"", "no terminal"]);
    assert_eq!(
        (calls(&server), decisions(&sandbox)),
        (0, vec!["unavailable".to_owned()])
    );
    sandbox.run(&["call", "a_look"]).exits(0);
}

#[cfg(unix)]
#[test]
fn call_asks_on_the_terminal() {
    use std::io::{BufRead, BufReader, Write};
    for (typed, decision, sent) in [("\n", "declined", 0), ("y\n", "accepted", 1)] {
        let (sandbox, server) = guarded(Era::Modern, json!({"confirm": true}));
        let (mut screen, program) = terminal();
        let mut call = sandbox.trunkline(&["call", "a_echo", "text=\u{1b}[2Khi"]);
        call.stdin(program.try_clone().unwrap()).stderr(program);
        let mut running = Running(call.stdout(std::process::Stdio::null()).spawn().unwrap());
        screen.write_all(typed.as_bytes()).unwrap();
        let status = wait_for_some("the exit", || running.0.try_wait().unwrap());
        assert_eq!((status.success(), calls(&server)), (sent == 1, sent));
        assert_eq!(decisions(&sandbox), [decision]);
        drop(call);
        let mut lines = BufReader::new(screen).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains(r#"text: "\u{1b}[2Khi""#)));
    }
}

/// `setsid` makes the terminal the one behind /dev/tty.
#[cfg(target_os = "linux")]
#[test]
fn with_its_arguments_piped_in_call_still_asks_on_the_terminal() {
    use std::io::Write;
    for (typed, decision, sent) in [("n\n", "declined", 0), ("yes\n", "accepted", 1)] {
        let (sandbox, server) = guarded(Era::Legacy, json!({"confirm": true}));
        let (mut screen, program) = terminal();
        let script = r#"echo '{"text": "hi"}' | "$0" call a_echo -"#;
        let mut call = sandbox.command("setsid");
        call.args(["--ctty", "--wait", "sh", "-c", script]);
        call.arg(trunkline_program());
        call.stdin(program.try_clone().unwrap()).stderr(program);
        let mut running = Running(call.stdout(std::process::Stdio::null()).spawn().unwrap());
        screen.write_all(typed.as_bytes()).unwrap();
        let status = wait_for_some("the exit", || running.0.try_wait().unwrap());
        assert_eq!((status.success(), calls(&server)), (sent == 1, sent));
        assert_eq!(decisions(&sandbox), [decision]);
    }
}

#[test]
fn bench_and_replay_send_no_guarded_call_even_with_allow_writes() {
    let (sandbox, server) = guarded(Era::Legacy, json!({}));
    sandbox.run(&["call", "a_echo"]).exits(0);
    sandbox
        .run(&["transcript", "export", "-o", "report.jsonl"])
        .exits(0);
    for (key, skipped) in [("confirm", "\"confirm\" asks"), ("readOnly", "hides it")] {
        sandbox.set_entry("a", server.entry_with(json!({key: true})));
        let bench = sandbox.run(&["bench", "a_echo", "--allow-writes"]).exits(2);
        assert_mentions(&bench.stderr, &[key]);
        let replay = sandbox.run(&["transcript", "replay", "report.jsonl", "--allow-writes"]);
        assert_mentions(&replay.stdout, &[skipped]);
    }
    assert_eq!(calls(&server), 1);
}
