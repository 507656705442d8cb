//! Progress, and the barrier that keeps a result from overtaking it in the host.

use serde_json::json;

use super::{plain, progress_line, with_token};
use crate::support::*;

const PROGRESS: &str = "notifications/progress";

#[test]
fn progress_arrives_in_order_under_the_hosts_token() {
    let (_sandbox, _, mut host) = plain();
    for token in [json!(7), json!("7"), json!("令牌")] {
        let call = host.start_with("a_run", [Step::Progress(3)], with_token(token.clone()));
        host.reply(call).text();
        let seen: Vec<_> = host
            .take(PROGRESS)
            .iter()
            .map(|note| note["params"].clone())
            .collect();
        let expected =
            [1, 2, 3].map(|n| json!({"progressToken": token, "progress": n, "total": 3}));
        assert_eq!(seen, expected);
    }
}

#[test]
fn progress_that_the_host_does_not_expect_is_dropped() {
    let (_sandbox, _, mut host) = plain();
    let unknown = Step::Stdout(progress_line("\"made up\"") + "\n");
    let call = host.start_with(
        "a_run",
        [unknown, Step::Reply, Step::Progress(2)],
        with_token("t"),
    );
    host.reply(call).text();
    host.echo("a_echo", "after the late progress");
    assert!(host.take(PROGRESS).is_empty());
}

#[test]
fn a_server_cannot_report_on_another_servers_call() {
    let sandbox = Sandbox::new();
    let [a, _] = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    host.start_with("a_run", [Step::NoReply], with_token("t"));
    let token = a.wait_for("tools/call", 1)["params"]["_meta"]["progressToken"].to_string();
    host.run("b_run", [Step::Stdout(progress_line(&token) + "\n")]);
    assert!(host.take(PROGRESS).is_empty());
}

#[test]
fn a_result_waits_until_the_host_has_handled_its_progress() {
    let (_sandbox, _, mut host) = plain();
    host.list("tools");
    host.configure(|host| host.answers_pings = false);
    let together = Step::Stdout(progress_line("$TOKEN") + "\n$REPLY\n");
    // On a loaded machine the barrier's short timeout can win a round.
    wait_for("a result to be held", || {
        let call = host.start_with("a_run", [together.clone()], with_token("t"));
        let ping = host.expect("ping");
        assert_eq!(
            host.take(PROGRESS).len(),
            1,
            "the ping came before the progress"
        );
        let other = host.echo("a_echo", "not held");
        let was_held = !host.has_reply(call);
        host.answer(&ping, json!({}));
        assert_eq!(host.reply(call).text(), "done");
        was_held && other.text() == "not held"
    });
}

#[test]
fn a_host_that_ignores_pings_still_gets_its_result() {
    let (_sandbox, _, mut host) = plain();
    host.configure(|host| host.answers_pings = false);
    let call = host.start_with("a_run", [Step::Progress(1)], with_token("t"));
    assert_eq!(host.reply(call).text(), "done");
}

#[test]
fn a_call_without_progress_meets_no_barrier() {
    let (_sandbox, _, mut host) = plain();
    host.configure(|host| host.answers_pings = false);
    let call = host.start_with("a_run", [], with_token("unused"));
    host.reply(call).text();
    assert!(host.take("ping").is_empty());
}

#[test]
fn a_result_behind_the_barrier_can_still_be_cancelled() {
    let (_sandbox, _, mut host) = plain();
    host.configure(|host| host.answers_pings = false);
    let call = host.start_with("a_run", [Step::Progress(1)], with_token("t"));
    let ping = host.expect("ping");
    host.cancel(call);
    host.answer(&ping, json!({}));
    host.finish();
}
