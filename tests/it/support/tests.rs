//! The harness's own tests: a check that cannot fail would prove nothing.

use serde_json::json;

use super::protocol_checker::ProtocolChecker;
use super::{Era, Host, Sandbox, Spec, Step};

const CALL: &str = r#"{"id":1,"method":"tools/call","params":{"_meta":{"progressToken":"t"}}}"#;
const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const PROGRESS: &str =
    r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"t"}}"#;

fn violations(sent: &[&str], read: &[&str]) -> usize {
    let mut checker = ProtocolChecker::new(Era::Legacy);
    sent.iter().for_each(|line| checker.note_sent(line));
    read.iter().for_each(|line| drop(checker.note_read(line)));
    checker.violations.len()
}

fn direct(sandbox: &Sandbox, spec: Spec) -> Host {
    let era = spec.era;
    let [program, argument] = sandbox.server("direct", spec).command_line();
    Host::spawn(sandbox.command(program).arg(argument), era).initialized()
}

#[test]
fn the_checker_finds_each_kind_of_violation() {
    assert_eq!(violations(&[CALL], &[PROGRESS, REPLY]), 0);
    assert_eq!(violations(&[CALL], &[REPLY, PROGRESS]), 1);
    assert_eq!(violations(&[CALL], &[REPLY, REPLY]), 1);
    assert_eq!(violations(&[CALL], &[&REPLY.replace('1', "1.0")]), 1);
    assert_eq!(
        violations(&[], &["", "banner", "[]", r#"{"level":"info"}"#]),
        4
    );
}

#[test]
fn a_cancellation_counts_once_the_gateway_has_read_it() {
    let cancel = r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#;
    let sent = [CALL, cancel, r#"{"id":2,"method":"ping"}"#];
    let pong = REPLY.replace('1', "2");
    assert_eq!(violations(&sent, &[REPLY, &pong]), 0);
    assert_eq!(violations(&sent, &[&pong, PROGRESS, REPLY]), 2);
}

#[test]
#[should_panic(expected = "a promise was broken")]
fn a_host_fails_its_test_on_noise() {
    let sandbox = Sandbox::new();
    direct(&sandbox, Spec::default()).run("run", [Step::stdout("banner\n")]);
}

#[test]
fn the_test_server_asks_the_way_its_era_does() {
    let sandbox = Sandbox::new();
    let answer = json!({"action": "decline"});

    let mut host = direct(&sandbox, Spec::default());
    let call = host.start("run", [Step::elicit("Who?")]);
    let server_request = host.expect("elicitation/create");
    host.answer(&server_request, answer.clone());
    assert_eq!(host.reply(call).structured()["answers"], json!([answer]));
    host.finish();

    let mut host = direct(&sandbox, Spec::of(Era::Modern));
    assert_eq!(host.names("tools"), ["echo", "run"]);
    let state = host.run("run", [Step::elicit("Who?")]).result()["requestState"].clone();
    let retry = json!({"requestState": state, "inputResponses": {"q0": answer}});
    let call = host.start_with("run", [Step::elicit("Who?")], retry);
    assert_eq!(host.reply(call).structured()["answers"], json!([answer]));
    host.finish();
}
