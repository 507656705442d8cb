//! `lazy` and `idleStopMs`.

use serde_json::{Value, json};

use crate::support::*;

/// A server `a` with these keys, which one run has put in the cache.
fn cached(spec: Spec, keys: Value) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", spec, keys);
    let mut first = sandbox.host();
    assert_eq!(
        first.names("tools"),
        ["a_echo", "a_run"],
        "with no cache, it is started to be listed"
    );
    first.finish();
    let host = sandbox.host();
    (sandbox, server, host)
}

fn stops_when_idle(spec: Spec) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", spec, json!({"idleStopMs": 100}));
    let host = sandbox.host();
    (sandbox, server, host)
}

#[test]
fn a_lazy_server_is_listed_from_the_cache_and_started_once_by_its_first_calls() {
    let spec = Spec::default().with_prompt("p").with_resource("r", "x://r");
    let (_sandbox, server, mut host) = cached(spec, json!({"lazy": true}));
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    assert_eq!(host.names("prompts"), ["a_p"]);
    assert_eq!(host.names("resources"), ["a_r"]);
    host.request("logging/setLevel", json!({"level": "error"}))
        .result();
    host.notify("notifications/roots/list_changed", json!({}));
    host.status().text();
    allow_time_for_unwanted_events();
    assert_eq!(server.launches().len(), 1);

    let calls: Vec<_> = (0..20).map(|_| host.start("a_run", [])).collect();
    for call in calls {
        assert_eq!(host.reply(call).text(), "done");
    }
    assert_eq!(server.launches().len(), 2);
    assert_eq!(
        server.wait_for("logging/setLevel", 1)["params"]["level"],
        "error"
    );
}

#[test]
fn a_read_or_a_subscription_also_starts_a_lazy_server() {
    for method in ["resources/read", "resources/subscribe"] {
        let (_sandbox, server, mut host) = cached(
            Spec::default().with_resource("r", "x://r"),
            json!({"lazy": true}),
        );
        host.request(method, json!({"uri": "x://r"})).result();
        server.wait_for(method, 1);
    }
}

#[test]
fn a_lazy_server_that_cannot_start_fails_its_call_with_the_cause() {
    let (_sandbox, server, mut host) = cached(Spec::default(), json!({"lazy": true}));
    server.set(Spec::default().on_start([Step::stderr("token expired"), Step::Exit(1)]));
    assert_mentions(&host.echo("a_echo", "hi").failure(), &["token expired"]);
}

#[test]
fn an_idle_server_is_stopped_quietly_and_comes_back_for_a_call() {
    let (_sandbox, _, mut host) = stops_when_idle(Spec::default());
    host.list("tools");
    let first = host.pid_behind("a_echo");
    wait_for("the idle stop", || !is_running(first));
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    assert_ne!(host.pid_behind("a_echo"), first);
    assert!(host.take("notifications/tools/list_changed").is_empty());
    assert_eq!(host.status_of("a")["restarts"], 0);
    assert_eq!(host.stderr(), "");
}

#[test]
fn a_server_with_an_open_call_is_not_idle() {
    let (sandbox, server, mut host) = stops_when_idle(Spec::default());
    let call = host.start("a_run", [Step::wait_for("go")]);
    server.wait_for("tools/call", 1);
    allow_time_for_unwanted_events();
    sandbox.open_gate("go");
    assert_eq!(host.reply(call).text(), "done");
    wait_for("the idle stop", || !is_running(server.pid()));
}

#[test]
fn a_server_with_a_subscription_is_not_idle() {
    let (_sandbox, server, mut host) = stops_when_idle(Spec::default().with_resource("r", "x://r"));
    host.request("resources/subscribe", json!({"uri": "x://r"}))
        .result();
    let pid = server.pid();
    allow_time_for_unwanted_events();
    assert!(is_running(pid));
    host.request("resources/unsubscribe", json!({"uri": "x://r"}))
        .result();
    wait_for("the idle stop", || !is_running(pid));
}

#[test]
fn a_call_that_meets_an_idle_stop_is_not_lost() {
    let slow_to_end = Spec::default().on_end([Step::open("ending"), Step::Sleep(200)]);
    let (sandbox, _, mut host) = stops_when_idle(slow_to_end);
    host.list("tools");
    sandbox.wait_for_gate("ending");
    assert_eq!(host.echo("a_echo", "in time").text(), "in time");
}
