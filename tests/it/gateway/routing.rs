//! Merged lists, and requests that reach the server they are for.

use serde_json::json;

use super::plain;
use crate::support::*;

#[test]
fn a_call_reaches_its_own_server_under_its_own_name() {
    let sandbox = Sandbox::new();
    let [a, b] = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    let reply = host.echo("b_echo", "hello");
    assert_eq!(reply.text(), "hello");
    assert_eq!(reply.structured()["server"], "b");
    assert_eq!(reply.structured()["tool"], "echo");
    assert_eq!(b.received("tools/call").len(), 1);
    host.finish();
    assert!(a.received("tools/call").is_empty());
    assert_eq!(host.stderr(), "", "hosts show any stderr as an error");
}

#[test]
fn servers_start_together_and_are_listed_in_config_order() {
    let sandbox = Sandbox::new();
    let waits_for_the_last = Spec::default().on_start([Step::wait_for("last listed")]);
    sandbox.add("z", waits_for_the_last);
    sandbox.add(
        "a",
        Spec::default().on("tools/list", [Step::Reply, Step::open("last listed")]),
    );
    assert_eq!(
        sandbox.host().names("tools"),
        ["z_echo", "z_run", "a_echo", "a_run"]
    );
}

#[test]
fn every_page_of_every_list_is_served_as_one() {
    let mut spec = Spec::default().with_tools(["t0", "t1", "t2", "t1"]);
    spec.page_size = Some(1);
    for n in 0..2 {
        spec = spec
            .with_prompt(&format!("p{n}"))
            .with_resource(&format!("r{n}"), &format!("x://{n}"))
            .with_template(&format!("m{n}"), &format!("x://{n}/{{id}}"));
    }
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    assert_eq!(host.names("tools"), ["a_t0", "a_t1", "a_t2"]);
    assert_eq!(host.names("prompts"), ["a_p0", "a_p1"]);
    assert_eq!(host.names("resources"), ["a_r0", "a_r1"]);
    assert_eq!(host.names("resources/templates"), ["a_m0", "a_m1"]);
}

#[test]
fn paging_stops_at_a_repeated_cursor() {
    let spec = Spec {
        page_size: Some(1),
        endless_cursor: true,
        ..Spec::default()
    };
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    assert!(server.received("tools/list").len() <= 3);
}

#[test]
fn a_list_that_fails_or_is_invalid_costs_only_that_list() {
    let sandbox = Sandbox::new();
    let partly = Spec::default()
        .on("prompts/list", [Step::error(-32603, "no prompts today")])
        .on("resources/list", [Step::result(r#"{"resources":"none"}"#)])
        .on(
            "resources/templates/list",
            [Step::error(-32601, "Method not found")],
        );
    sandbox.add("partly", partly);
    sandbox.add(
        "rubbish",
        Spec::default().on("tools/list", [Step::result("[1,null]")]),
    );
    sandbox.add(
        "good",
        Spec::default().with_tools(["echo"]).with_prompt("p"),
    );
    let mut host = sandbox.host();
    assert_eq!(
        host.names("tools"),
        ["partly_echo", "partly_run", "good_echo"]
    );
    assert_eq!(host.names("prompts"), ["good_p"]);
}

#[test]
fn prompts_reads_and_completions_are_routed() {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        let spec = Spec::default()
            .with_prompt("review")
            .with_resource("notes", &format!("x://{id}/notes"))
            .with_template("page", &format!("x://{id}/page/{{number}}"));
        sandbox.add(id, spec);
    }
    let mut host = sandbox.host();
    let prompt = host.request("prompts/get", json!({"name": "b_review"}));
    assert_eq!(
        prompt.result()["messages"][0]["content"]["text"],
        "b review"
    );
    for (id, uri) in [("b", "x://b/notes"), ("a", "x://a/page/7")] {
        assert_eq!(
            host.read(uri).result()["contents"][0]["text"],
            format!("{id} {uri}")
        );
    }
    let template = "x://a/page/{number}";
    for (reference, expected) in [
        (
            json!({"type": "ref/prompt", "name": "b_review"}),
            ["b", "review"],
        ),
        (
            json!({"type": "ref/resource", "uri": template}),
            ["a", template],
        ),
    ] {
        let params = json!({"ref": reference, "argument": {"name": "number", "value": ""}});
        let reply = host.request("completion/complete", params);
        assert_eq!(reply.result()["completion"]["values"], json!(expected));
    }
}

#[test]
fn what_no_server_has_is_refused_and_never_broadcast() {
    let sandbox = Sandbox::new();
    let [server, _other] = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    let unknown = host.call("a_ecko", json!({}));
    assert_eq!(unknown.error_code(), -32602);
    assert_mentions(&unknown.raw, &["a_ecko"]);
    assert_eq!(host.call("echo", json!({})).error_code(), -32602);
    assert_eq!(
        host.request("prompts/get", json!({"name": "a_none"}))
            .error_code(),
        -32602
    );
    for method in ["resources/read", "resources/subscribe"] {
        let reply = host.request(method, json!({"uri": "nowhere://at/all"}));
        assert_eq!(reply.error_code(), -32002);
    }
    assert_eq!(
        host.request("no/such/method", json!({})).error_code(),
        -32601
    );
    host.finish();
    for method in [
        "tools/call",
        "prompts/get",
        "resources/read",
        "no/such/method",
    ] {
        assert!(server.received(method).is_empty(), "{method} was passed on");
    }
}

#[test]
fn a_slow_call_holds_up_no_other() {
    let (sandbox, _, mut host) = plain();
    let slow = host.start("a_run", [Step::wait_for("go")]);
    assert_eq!(host.echo("a_echo", "quick").text(), "quick");
    assert!(!host.has_reply(slow));
    sandbox.open_gate("go");
    assert_eq!(host.reply(slow).text(), "done");
}

#[test]
fn many_calls_at_once_are_not_crossed() {
    let sandbox = Sandbox::new();
    let ids = ["a", "b", "c"];
    for id in ids {
        sandbox.add(id, Spec::default());
    }
    let mut host = sandbox.host();
    let send = |n: usize| {
        let arguments = json!({"text": n.to_string(), "steps": [Step::Sleep(n as u64 % 7)]});
        let name = format!("{}_echo", ids[n % 3]);
        host.send("tools/call", json!({"name": name, "arguments": arguments}))
    };
    let calls: Vec<u64> = (0..300).map(send).collect();
    for (n, call) in calls.into_iter().enumerate() {
        let reply = host.reply(call);
        assert_eq!(reply.text(), n.to_string());
        assert_eq!(reply.structured()["server"], ids[n % 3]);
    }
    host.finish();
}

#[test]
fn a_second_reply_and_a_reply_to_nothing_are_dropped() {
    let (_sandbox, _, mut host) = plain();
    let stray = Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":987654,\"result\":{}}\n");
    assert_eq!(
        host.run("a_run", [stray, Step::Reply, Step::Reply]).text(),
        "done"
    );
    assert_eq!(host.echo("a_echo", "next").text(), "next");
    host.finish();
}

#[test]
fn a_server_cannot_answer_another_servers_call() {
    let sandbox = Sandbox::new();
    let [a, _] = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    let call = host.start("a_run", [Step::wait_for("go")]);
    let id = a.wait_for("tools/call", 1)["id"].clone();
    let wrong = json!({"jsonrpc": "2.0", "id": id, "result": {"content": []}});
    host.run("b_run", [Step::Reply, Step::Stdout(format!("{wrong}\n"))]);
    host.echo("b_echo", "after the wrong reply");
    sandbox.open_gate("go");
    assert_eq!(host.reply(call).structured()["server"], "a");
}

#[test]
fn with_no_config_geek_memo_is_served_alone() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    assert_mentions(
        &host
            .call("geek-memo_append_memo", json!({"entry": "x"}))
            .text(),
        &["memo.md"],
    );
    host.finish();
}

#[test]
#[cfg(unix)]
fn stdio_may_be_sockets() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = Host::spawn_on_sockets(sandbox.trunkline(&["serve"]), Era::Legacy).initialized();
    let large = "é".repeat(300_000);
    assert!(host.echo("a_echo", &large).text() == large);
    host.finish();
}
