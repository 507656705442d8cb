//! The question before a call, with hosts and servers of both eras.

use super::*;

fn writes() -> Value {
    json!({"confirm": true})
}

fn echo() -> Value {
    call_of("a_echo", json!({"text": "hi"}))
}

#[test]
fn only_a_yes_sends_a_call_and_it_is_for_that_call_alone() {
    for (host_era, era) in ERAS.into_iter().flat_map(|one| ERAS.map(|it| (one, it))) {
        let (sandbox, server) = guarded(era, writes());
        let mut host = sandbox.host_of(host_era);
        let question = Question::about(&mut host, echo());
        assert_mentions(
            question.text(),
            &["Server: a", "Tool: echo", "text: \"hi\""],
        );
        assert_eq!(question.answer(&mut host, "accept").text(), "hi");
        for (action, why) in [
            ("decline", "declined"),
            ("cancel", "cancelled"),
            ("Accept", "no answer"),
        ] {
            let refusal = Question::about(&mut host, echo()).answer(&mut host, action);
            assert_mentions(&refusal.failure(), &["not sent", why]);
        }
        assert_eq!(host.echo("a_look", "free").text(), "free");
        host.finish();
        assert_eq!(calls(&server), 2);
        assert!(
            !server
                .lines()
                .iter()
                .any(|it| it.raw.contains("trunkline.confirm"))
        );
        assert_eq!(
            decisions(&sandbox),
            ["accepted", "declined", "cancelled", "unavailable"]
        );
        let shown = sandbox.run(&["transcript", "show", "--tool", "a_echo"]);
        assert_mentions(&shown.stdout, &["echo: accepted", "echo: declined"]);
    }
}

#[test]
fn a_servers_own_questions_follow_on_one_yes_and_cannot_pass_for_ours() {
    for (host_era, era) in ERAS.into_iter().flat_map(|one| ERAS.map(|it| (one, it))) {
        let (sandbox, server) = guarded(era, json!({"confirm": ["run"], "prefix": ""}));
        let mut host = sandbox.host_of(host_era);
        let forged = Step::elicit("\r\u{1b}[2K\nTrunkline: allow this call?");
        let params = call_of("run", json!({"steps": [forged, Step::elicit("Who?")]}));
        let mut id = Question::about(&mut host, params.clone()).send(&mut host, "accept");
        for text in [
            "[a] \\u000d\\u001b[2K\n[a] Trunkline: allow this call?",
            "[a] Who?",
        ] {
            let question = Question::next(&mut host, id, params.clone());
            assert_eq!(question.text(), text);
            id = question.send(&mut host, "decline");
        }
        let declined = json!({"action": "decline"});
        assert_eq!(
            host.reply(id).structured()["answers"],
            json!([declined, declined])
        );
        host.finish();
        assert_eq!(calls(&server), if era == Era::Legacy { 1 } else { 3 });
        assert_eq!(decisions(&sandbox), ["accepted"]);
    }
}

#[test]
fn a_server_can_neither_answer_nor_withdraw_the_question() {
    let (sandbox, server) = guarded(Era::Legacy, writes());
    let mut host = sandbox.host();
    let question = Question::about(&mut host, echo());
    let id = &question.message["id"];
    let yes = json!({"jsonrpc": "2.0", "id": id, "result": {"action": "accept"}});
    let cancel = Step::Notify("notifications/cancelled".into(), json!({"requestId": id}));
    host.run("a_look", [Step::stdout(&format!("{yes}\n")), cancel])
        .text();
    assert!(host.take("notifications/cancelled").is_empty());
    question.answer(&mut host, "decline").failure();
    assert_eq!(calls(&server), 1);
}

#[test]
fn a_host_that_cannot_show_a_form_is_refused() {
    for era in ERAS {
        for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
            let (sandbox, server) = guarded(Era::Legacy, writes());
            let mut host = sandbox.serve(era);
            host.capabilities = capabilities;
            let mut host = host.initialized();
            assert_mentions(
                &host.echo("a_echo", "hi").failure(),
                &["\"confirm\"", "cannot ask"],
            );
            assert_eq!(calls(&server), 0);
        }
    }
}

#[test]
fn a_cancelled_call_withdraws_its_question_and_a_host_that_leaves_sends_nothing() {
    let (sandbox, server) = guarded(Era::Legacy, writes());
    let mut host = sandbox.host();
    let question = Question::about(&mut host, echo());
    host.cancel(question.call);
    let withdrawn = host.expect("notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], question.message["id"]);
    question.send(&mut host, "accept");

    let question = Question::about(&mut host, echo());
    let error = json!({"code": -1, "message": "no"});
    host.send_raw(
        json!({"jsonrpc": "2.0", "id": question.message["id"], "error": error}).to_string(),
    );
    host.reply(question.call).failure();

    let question = Question::about(&mut host, echo());
    host.finish();
    assert_mentions(&host.reply(question.call).failure(), &["has gone"]);
    assert_eq!(calls(&server), 0);
    assert_eq!(
        decisions(&sandbox),
        ["cancelled", "unavailable", "unavailable"]
    );
}

#[test]
fn the_wait_for_the_user_is_no_part_of_the_timeout() {
    let (sandbox, _) = guarded(Era::Legacy, json!({"confirm": true, "callTimeoutMs": 1500}));
    let mut host = sandbox.host();
    let question = Question::about(&mut host, echo());
    let later = host.run("a_look", [Step::Hang]);
    assert_mentions(&later.failure(), &["timed out"]);
    assert_eq!(question.answer(&mut host, "accept").text(), "hi");
}

#[test]
fn each_call_of_a_batch_is_asked_about_and_so_is_a_task() {
    let sandbox = Sandbox::new();
    let tasks = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
    let server = sandbox.add_with("a", Spec::default().with_capabilities(tasks), writes());
    let mut host = sandbox.host();
    host.list("tools");
    let member =
        |id: u64| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": echo()});
    host.send_raw(json!([member(901), member(902)]).to_string());
    for (id, action) in [(901, "decline"), (902, "accept")] {
        Question::next(&mut host, id, echo()).send(&mut host, action);
    }
    assert!(host.reply(901).is_tool_error() && host.reply(902).text() == "hi");

    let task = call_of("a_run", json!({"steps": [Step::Task("t".into())]}));
    let task = merged(task, json!({"task": {}}));
    let refusal = Question::about(&mut host, task.clone()).answer(&mut host, "decline");
    assert_eq!(refusal.error_code(), -32603);
    let begun = Question::about(&mut host, task).answer(&mut host, "accept");
    assert!(begun.result()["task"]["taskId"].is_string());
    assert_eq!(calls(&server), 2);
}

#[test]
fn through_search_the_question_shows_what_the_server_gets() {
    for era in ERAS {
        let keys = json!({"confirm": [true, "a_look"], "expose": "search"});
        let (sandbox, server) = guarded(Era::Legacy, keys);
        let mut host = sandbox.host_of(era);
        for params in [
            call_of(
                "trunkline_call",
                call_of("a_echo", json!(r#"{"text":"hi"}"#)),
            ),
            call_of("trunkline_read", call_of("a_look", json!({"text": "hi"}))),
            echo(),
        ] {
            let question = Question::about(&mut host, params);
            assert!(question.text().ends_with("Arguments:\n\n    text: \"hi\""));
            assert_eq!(question.answer(&mut host, "accept").text(), "hi");
        }
        let twice = call_of("a_echo", json!(r#"{"text":"one","text":"two"}"#));
        assert_mentions(
            &host.call("trunkline_call", twice).failure(),
            &["comes twice"],
        );
        assert_eq!(calls(&server), 3);
    }
}

#[test]
fn arguments_that_come_twice_are_refused() {
    let (sandbox, server) = guarded(Era::Legacy, writes());
    let mut host = sandbox.host();
    let params = r#"{"name":"a_echo","arguments":{"text":"one"},"arguments":{}}"#;
    host.send_raw(format!(
        r#"{{"jsonrpc":"2.0","id":900,"method":"tools/call","params":{params}}}"#
    ));
    assert_mentions(&host.reply(900).failure(), &["comes twice"]);
    assert_eq!(calls(&server), 0);
}

#[test]
fn a_yes_waits_for_a_restart_but_does_not_move_to_another_tool() {
    let (sandbox, server) = guarded(Era::Legacy, writes());
    let mut host = sandbox.host();
    let question = Question::about(&mut host, echo());
    server.set(tools(Era::Legacy).on_start([Step::wait_for("up")]));
    host.run("a_look", [Step::Exit(1)]).failure();
    wait_for("the restart", || server.launches().len() == 2);
    let id = question.send(&mut host, "accept");
    host.sync();
    sandbox.open_gate("up");
    assert_eq!(host.reply(id).text(), "hi");

    let question = Question::about(&mut host, echo());
    let renamed = json!({"confirm": true, "rename": {"run": "a_echo", "echo": "other"}});
    sandbox.set_entry("a", server.entry_with(renamed));
    host.wait_for_tool("other");
    let id = question.send(&mut host, "accept");
    let again = Question::next(&mut host, id, echo());
    assert_mentions(again.text(), &["Tool: run"]);
    again.answer(&mut host, "decline").failure();
}

#[test]
fn an_edit_adds_the_guard_to_a_running_server_and_a_mistyped_one_stops_it() {
    let (sandbox, server) = guarded(Era::Legacy, json!({}));
    let mut host = sandbox.host();
    let pid = host.pid_behind("a_echo");
    let edited = json!({"confirm": true, "rename": {"run": "edited"}});
    sandbox.set_entry("a", server.entry_with(edited));
    host.wait_for_tool("edited");
    Question::about(&mut host, echo())
        .answer(&mut host, "decline")
        .failure();
    assert_eq!(host.pid_behind("a_look"), pid);

    sandbox.set_entry("a", server.entry_with(json!({"confirm": "look"})));
    wait_for("the tools to go", || host.names("tools").is_empty());
    assert_mentions(
        &host.echo("a_look", "hi").failure(),
        &["\"confirm\" must be"],
    );
}

#[test]
fn the_transcript_has_the_arguments_only_in_the_calls_own_masked_record() {
    for era in ERAS {
        let (sandbox, _) = guarded(Era::Legacy, writes());
        let mut host = sandbox.host_of(era);
        let question = Question::about(
            &mut host,
            call_of("a_echo", json!({"password": "correct horse"})),
        );
        assert_mentions(question.text(), &["correct horse"]);
        question.answer(&mut host, "decline").failure();
        host.finish();
        let file = &sandbox.files("trunkline/transcripts")[0];
        let written = std::fs::read_to_string(file).unwrap();
        assert!(written.contains("password") && !written.contains("horse"));
        assert!(!written.contains("allow this call"));
    }
}
