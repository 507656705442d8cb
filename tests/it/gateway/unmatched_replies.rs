//! A reply that is not quite right still ends its call.

use serde_json::json;

use super::{plain, with_token};
use crate::support::*;

fn only(text: &str) -> [Step; 2] {
    [Step::stdout(text), Step::NoReply]
}

#[test]
fn a_reply_that_is_not_json_fails_its_call_and_is_quoted() {
    let start = r#"{"jsonrpc":"2.0","id":$ID,"result":{"mark":"#;
    let mut gbk = Vec::from(*br#"{"jsonrpc":"2.0","id":3,"result":{"mark":""#);
    gbk.extend(b"\x81\\\"}}\n");
    for broken in [
        Step::Stdout(format!("{start}NaN}}}}\n")),
        Step::Stdout(format!("{start}\"a\tb\"}}}}\n")),
        Step::Stdout(format!("{start}\"a\nb\"}}}}\n")),
        Step::Stdout(format!("{start}1}}\n")),
        Step::stdout("{\n \"jsonrpc\": \"2.0\",\n \"id\": $ID,\n \"result\": {\"mark\": NaN}\n}\n"),
        Step::stdout("{\"result\":{\"mark\":NaN},\"jsonrpc\":\"2.0\",\"id\":$ID}\n"),
        Step::stdout("{\"result\":{\"mark\":NaN},\"jsonrpc\":\"2.0\",\"id\":$ID.0}\n"),
        Step::stdout("{\"id\":$ID,\"result\":{\"mark\":NaN},\"jsonrpc\":\"2.0\"}\n"),
        Step::Bytes(gbk),
    ] {
        let spec = Spec::default().with_capabilities(json!({"tools": {}}));
        let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
        let failure = host.run("a_run", [broken, Step::NoReply]).failure();
        assert_mentions(&failure, &["not valid JSON", "may have run", "mark"]);
        assert_eq!(host.echo("a_echo", "next").text(), "next");
    }
}

#[test]
fn a_shortened_copy_in_a_log_does_not_fail_the_call_whose_reply_follows() {
    let (_sandbox, _, mut host) = plain();
    let copy = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[... (cut)"#;
    let steps = [Step::Stdout(format!("{copy}\n$REPLY\n"))];
    assert_eq!(host.run("a_run", steps).text(), "done");
}

#[test]
fn an_error_with_a_null_id_goes_to_the_only_open_call_and_to_neither_of_two() {
    let (sandbox, _, mut host) = plain();
    let error = r#"{"jsonrpc":"2.0","id":null,"error":{"code":7,"message":"quota"}}"#;
    let error = format!("{error}\n");
    assert_eq!(host.run("a_run", only(&error)).error_code(), 7);

    let first = host.start("a_run", [Step::wait_for("go")]);
    assert_eq!(host.run("a_run", [Step::stdout(&error)]).text(), "done");
    sandbox.open_gate("go");
    assert_eq!(host.reply(first).text(), "done");
}

#[test]
fn an_id_or_a_token_may_come_back_with_a_fraction_of_zero() {
    let (_sandbox, _, mut host) = plain();
    let progress = super::progress_line("$TOKEN.0");
    let reply = r#"{"jsonrpc":"2.0","id":$ID.00,"result":{"content":[]}}"#;
    let steps = only(&format!("{progress}\n{reply}\n"));
    let id = host.start_with("a_run", steps, with_token(10));
    assert_eq!(host.reply(id).text(), "");
    let token = &host.expect("notifications/progress")["params"]["progressToken"];
    assert_eq!(token, &json!(10));
}
