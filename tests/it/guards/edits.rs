//! No mistake in the config leaves a server taking calls without a guard that it asks for.

use super::*;

/// No platform can enforce it.
fn unenforceable() -> Value {
    let rules = json!({"filesystem": {"allowWrite": ["${TRUNKLINE_HOME}/tokens"]}});
    json!({"sandboxEnabled": true, "sandbox": rules})
}

/// The config, with a comma too many before these keys of `a`.
fn save_broken(sandbox: &Sandbox, server: &TestServer, keys: Value) {
    let text = json!({"mcpServers": {"a": server.entry_with(keys)}}).to_string();
    save_by_rename(&sandbox.config_file(), text.replacen('{', "{,,", 1));
}

#[test]
fn an_edit_that_asks_for_a_guard_and_does_not_work_stops_the_server() {
    for (keys, said) in [
        (unenforceable(), "it is not started"),
        (json!({"sandboxEnabled": "yes"}), "sandboxEnabled"),
        (
            json!({"sandbox": {"network": {"deniedDomains": ["*"]}}}),
            "would do nothing",
        ),
        (json!({"inheritEnv": false, "lazy": 7}), "lazy"),
        (
            json!({"inheritEnv": false, "command": "no-such-program"}),
            "no-such-program",
        ),
        (json!({"readOnly": true, "lazy": 7}), "lazy"),
    ] {
        let (sandbox, server) = guarded(Era::Legacy, json!({}));
        let mut host = sandbox.host();
        let pid = host.pid_behind("a_echo");
        sandbox.set_entry("a", server.entry_with(keys));
        wait_for("the old process to end", || !is_running(pid));
        assert_mentions(&host.echo("a_echo", "hi").failure(), &[said]);
        assert_eq!(server.launches().len(), 1);

        sandbox.set_entry("a", server.entry());
        wait_for("a new process", || server.launches().len() == 2);
        assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    }
}

#[test]
fn new_calls_wait_for_the_process_that_has_the_guard() {
    let (sandbox, old) = guarded(Era::Legacy, json!({}));
    let mut host = sandbox.host();
    let open = host.start("a_run", [Step::open("begun"), Step::wait_for("done")]);
    sandbox.wait_for_gate("begun");
    let slow = Spec::default().on_start([Step::open("starting"), Step::wait_for("up")]);
    let new = sandbox.server("new", slow);
    sandbox.set_entry("a", new.entry_with(json!({"inheritEnv": false})));
    sandbox.wait_for_gate("starting");
    let later = host.send("tools/call", call_of("a_echo", json!({"text": "hi"})));
    host.request("ping", json!({}));
    sandbox.open_gate("up");
    assert_eq!(host.reply(later).text(), "hi");
    sandbox.open_gate("done");
    assert!(!host.reply(open).is_tool_error());
    assert_eq!((calls(&old), calls(&new)), (1, 1));
}

#[test]
fn a_mistake_beside_an_unchanged_guard_leaves_the_server_running() {
    let keys = json!({"confirm": true, "inheritEnv": false});
    let (sandbox, server) = guarded(Era::Legacy, keys.clone());
    let mut host = sandbox.host();
    let pid = host.pid_behind("a_look");
    let invalid = merged(keys.clone(), json!({"lazy": 7}));
    sandbox.set_entry("a", server.entry_with(invalid));
    host.wait_for_stderr("keeps running as it was");
    save_broken(&sandbox, &server, keys);
    host.wait_for_stderr("left as they are");
    assert_eq!(host.pid_behind("a_look"), pid);
}

#[test]
fn a_file_that_gains_a_guard_and_does_not_parse_stops_its_servers() {
    let (sandbox, server) = guarded(Era::Legacy, json!({}));
    let (mut host, keys) = (sandbox.host(), json!({"readOnly": true}));
    let pid = host.pid_behind("a_echo");
    save_broken(&sandbox, &server, keys.clone());
    wait_for("the process to end", || !is_running(pid));
    assert_mentions(&host.status().raw, &["config-syntax"]);

    let mended = json!({"mcpServers": {"a": server.entry_with(keys)}});
    save_by_rename(&sandbox.config_file(), mended.to_string());
    host.wait_for_tool("a_look");
    assert_eq!(host.names("tools"), ["a_look"]);
}

#[test]
fn a_broken_file_with_a_guard_keeps_another_files_servers_from_running() {
    for (text, running) in [
        (r#"{"mcpServers": {"a": {"confirm": true,,}}}"#, &["b"][..]),
        (r#"{"trunkline": {"defaults": {"readOnly": true,,}}}"#, &[]),
    ] {
        let (sandbox, server) = guarded(Era::Legacy, json!({}));
        sandbox.add("b", Spec::default());
        let files = [sandbox.config_file(), sandbox.write("more.json", "{}")];
        let flags = files
            .each_ref()
            .map(|it| format!("--config={}", it.display()));
        let serve = || {
            let mut serve = sandbox.trunkline(&["serve", &flags[0], &flags[1]]);
            Host::spawn(&mut serve, Era::Legacy).initialized()
        };
        let mut earlier = serve();
        let pid = earlier.pid_behind("a_echo");
        save_by_rename(&files[1], text);
        wait_for("the process to end", || !is_running(pid));
        for mut host in [earlier, serve()] {
            assert_mentions(&host.echo("a_echo", "hi").failure(), &["more.json"]);
            let names = host.names("tools");
            let echoes = names.iter().filter_map(|name| name.strip_suffix("_echo"));
            assert_eq!(Vec::from_iter(echoes), running);
        }
        assert_eq!(server.launches().len(), 1);
    }
}
