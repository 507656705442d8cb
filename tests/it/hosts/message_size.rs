//! A message that is too large for the host would cost it the connection, and so every server.

use super::*;

const LIMIT: usize = 20_000;

fn limited(era: Era, spec: Spec) -> (Sandbox, Host) {
    let sandbox = Sandbox::new();
    sandbox.add("a", spec);
    sandbox.set_setting("maxHostMessageBytes", LIMIT);
    let host = sandbox.host_of(era);
    (sandbox, host)
}

#[track_caller]
fn assert_all_fit(host: &mut Host) {
    assert_eq!(host.echo("a_echo", "next").text(), "next");
    assert!(host.history().iter().all(|line| line.raw.len() <= LIMIT));
}

#[test]
fn a_reply_passes_up_to_the_last_byte_and_a_longer_one_fails_its_call_alone() {
    for era in [Era::Legacy, Era::Modern] {
        let (sandbox, mut host) = limited(era, Spec::default());
        let envelope = host.run("a_run", [Step::LargeReply(1)]).raw.len() - 1;
        let mut run = |bytes: usize| host.run("a_run", [Step::LargeReply(bytes - envelope)]);
        assert_eq!(run(LIMIT).raw.len(), LIMIT);
        let parts = ["carried out", "20001 bytes", "maxHostMessageBytes"];
        assert_mentions(&run(LIMIT + 1).failure(), &parts);
        assert_all_fit(&mut host);

        sandbox.set_setting("maxHostMessageBytes", 2 * LIMIT);
        wait_for("the new limit", || {
            !host.run("a_run", [Step::LargeReply(LIMIT)]).is_tool_error()
        });
    }
}

#[test]
fn a_known_hosts_limit_needs_no_setting() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    for (name, fails) in [("gemini-cli-mcp-client", true), ("any", false)] {
        let (mut host, _) = host_named(&sandbox, name);
        let reply = host.run("a_run", [Step::LargeReply(10 << 20)]);
        assert_eq!(reply.is_tool_error(), fails, "{name}");
    }
}

#[test]
fn a_large_notification_is_dropped() {
    let logs = [&*"x".repeat(LIMIT), "small"].map(|text| Step::log("error", text));
    let (_sandbox, mut host) = limited(Era::Legacy, Spec::default().on("run", logs));
    host.call("a_run", json!({})).text();
    assert_mentions(&host.expect("notifications/message").raw, &["small"]);
    host.wait_for_stderr("too large for the host");
    assert_all_fit(&mut host);
}

#[test]
fn a_large_request_of_a_server_is_refused_between_any_eras() {
    let eras = [Era::Legacy, Era::Modern];
    for (host_era, server_era) in eras.into_iter().flat_map(|own| eras.map(|it| (own, it))) {
        let (_sandbox, mut host) = limited(
            host_era,
            Spec::of(server_era).on("run", [Step::elicit(&"x".repeat(LIMIT))]),
        );
        assert_mentions(&host.call("a_run", json!({})).raw, &["takes at most 20000"]);
        assert_all_fit(&mut host);
    }
}

#[test]
fn a_batchs_replies_are_split_to_fit() {
    let (_sandbox, mut host) = limited(Era::Legacy, Spec::default());
    let call = |id: u64| {
        let arguments = json!({"steps": [Step::LargeReply(LIMIT * 2 / 3)]});
        let params = json!({"name": "a_run", "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    host.send_raw(json!([call(100), call(101)]).to_string());
    for id in [100, 101] {
        assert_eq!(host.reply(id).text().len(), LIMIT * 2 / 3);
    }
    assert_all_fit(&mut host);
}
