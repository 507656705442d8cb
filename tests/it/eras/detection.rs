//! Finding out a stdio server's era, and keeping a modern server's lists fresh.

use serde_json::json;

use crate::support::*;

fn first_methods(server: &TestServer) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    let first_line = |event| match event {
        Event::Received { pid, line } if seen.insert(pid) => Some(Message::new(line)),
        _ => None,
    };
    let lines = server.journal().into_iter().filter_map(first_line);
    lines
        .map(|line| line["method"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_legacy_server_is_never_probed() {
    let exits_on_discover = Spec::default().on("server/discover", [Step::Exit(1)]);
    let (_sandbox, server, mut host) = one_server(Era::Modern, exits_on_discover);
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    assert_eq!(first_methods(&server), ["initialize"]);
}

#[test]
fn a_server_that_refuses_initialize_in_any_way_is_relaunched_and_probed() {
    for refusal in [
        vec![],
        vec![Step::error(-32601, "Method not found")],
        vec![Step::error(-32602, "No _meta")],
    ] {
        let (_sandbox, server, mut host) =
            one_server(Era::Legacy, Spec::of(Era::Modern).on("initialize", refusal));
        assert_eq!(host.echo("a_echo", "hi").text(), "hi");
        assert_eq!(first_methods(&server), ["initialize", "server/discover"]);
        wait_for("the first process's end", || {
            !is_running(server.launches()[0].pid)
        });
        assert_eq!(host.stderr(), "");
    }
}

#[test]
fn the_era_is_remembered_across_restarts_and_runs_until_it_is_wrong() {
    let (sandbox, server, mut host) = one_server(Era::Legacy, Spec::of(Era::Modern));
    host.run("a_run", [Step::Exit(1)]).failure();
    host.echo("a_echo", "restarted").text();
    host.finish();
    let mut host = sandbox.host();
    host.echo("a_echo", "next run").text();
    host.finish();
    assert_eq!(first_methods(&server)[1..], ["server/discover"; 3]);

    server.set(Spec::of(Era::Legacy));
    assert_eq!(
        sandbox.host().echo("a_echo", "downgraded").text(),
        "downgraded"
    );
}

#[test]
fn the_protocol_key_overrides_detection() {
    let sandbox = Sandbox::new();
    let modern = sandbox.add_with(
        "modern",
        Spec::of(Era::Modern),
        json!({"protocol": "modern"}),
    );
    let wrong = sandbox.add_with(
        "wrong",
        Spec::of(Era::Modern),
        json!({"protocol": "legacy"}),
    );
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["modern_echo", "modern_run"]);
    assert_eq!(first_methods(&modern), ["server/discover"]);
    assert!(wrong.received("server/discover").is_empty());
    assert_mentions(
        &host.status_of("wrong")["lastFailure"].to_string(),
        &["Unsupported protocol version"],
    );
}

#[test]
fn a_legacy_servers_own_refusal_is_what_gets_reported() {
    let spec = Spec::default().on("initialize", [Step::error(-32000, "licence expired")]);
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    assert!(host.names("tools").is_empty());
    assert_mentions(&host.status().text(), &["licence expired"]);
}

#[test]
fn a_stale_list_is_fetched_again_when_someone_asks_without_making_them_wait() {
    let brief = Spec {
        ttl_ms: 50,
        ..Spec::of(Era::Modern)
    };
    let (sandbox, server, mut host) = one_server(Era::Legacy, brief.clone());
    host.echo("a_echo", "started").text();
    server.set(
        brief
            .with_tools(["new"])
            .on("tools/list", [Step::wait_for("go")]),
    );
    allow_time_for_unwanted_events();
    assert_eq!(server.received("tools/list").len(), 1, "it was polled");
    wait_for("the list to be asked for again", || {
        assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
        server.received("tools/list").len() == 2
    });
    sandbox.open_gate("go");
    host.expect("notifications/tools/list_changed");
    assert_eq!(host.names("tools"), ["a_new"]);
}

#[test]
fn a_fresh_list_is_not_fetched_again() {
    let (_sandbox, server, mut host) = one_server(Era::Legacy, Spec::of(Era::Modern));
    for _ in 0..3 {
        host.list("tools");
    }
    host.echo("a_echo", "last").text();
    assert_eq!(server.received("tools/list").len(), 1);
}
