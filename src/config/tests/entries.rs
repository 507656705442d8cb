use super::*;
use crate::config::RemoteKind::{Sse, StreamableHttp};
use crate::redact::Redactor;

const URL: &str = "https://example.com/mcp";

#[test]
fn every_hosts_spelling_of_a_remote_server_is_read() {
    for (entry, kind) in [
        (json!({"url": URL}), None),
        (json!({"serverUrl": URL, "command": ""}), None),
        (json!({"httpUrl": URL}), Some(StreamableHttp)),
        (json!({"url": URL, "type": "http"}), Some(StreamableHttp)),
        (
            json!({"url": URL, "type": "streamable_http"}),
            Some(StreamableHttp),
        ),
        (
            json!({"url": URL, "transportType": "streamableHttp"}),
            Some(StreamableHttp),
        ),
        (
            json!({"url": URL, "transport": "SSE", "timeout": 60, "autoApprove": []}),
            Some(Sse),
        ),
    ] {
        let config = with_entry(entry);
        let Launch::Remote(remote) = &server(&config).launch else {
            panic!()
        };
        assert_eq!((remote.url.as_str(), remote.kind), (URL, kind));
        assert_eq!(config.warnings, [""; 0]);
    }
}

#[test]
fn cursors_auth_block_is_read() {
    let auth = json!({"CLIENT_ID": "id", "CLIENT_SECRET": "s", "scopes": "a b", "issuer": "i"});
    let config = with_entry(json!({"url": URL, "auth": auth}));
    let Launch::Remote(remote) = &server(&config).launch else {
        panic!()
    };
    let expected = json!({"client_id": "id", "client_secret": "s", "scopes": ["a", "b"], "extra": {"issuer": "i"}});
    assert_eq!(json!(remote.auth), expected);
}

#[test]
fn other_hosts_filters_apply() {
    let config = with_entry(
        json!({"command": "x", "includeTools": ["a"], "excludeTools": ["b"], "disabledTools": ["c"]}),
    );
    let exposure = &server(&config).exposure;
    assert_eq!(exposure.enabled_tools, Some(vec!["a".into()]));
    assert_eq!(exposure.disabled_tools, ["b", "c"]);
    let off = with_entry(json!({"command": "x", "enabled": false}));
    assert_eq!(off.entry("a").unwrap().state, EntryState::Disabled);
}

#[test]
fn numbers_and_booleans_keep_their_spelling() {
    let config = read(
        r#"{"mcpServers": {"a": {"command": "x", "args": [3.10, 8080], "startTimeoutMs": 1e3,
            "env": {"ID": 123456789012345678901234, "ON": true, "NONE": null}}}}"#,
    );
    assert_eq!(command(&config).args, ["3.10", "8080"]);
    assert_eq!(
        json!(command(&config).env),
        json!({"ID": "123456789012345678901234", "ON": "true"})
    );
    assert_eq!(server(&config).start_timeout.as_secs(), 1);
}

#[test]
fn a_near_miss_gets_a_warning() {
    for (key, meant) in [
        ("arg", "args"),
        ("arguments", "args"),
        ("Env", "env"),
        ("env_file", "envFile"),
        ("disable", "disabled"),
        ("disableTools", "disabledTools"),
        ("callTimeout", "callTimeoutMs"),
        ("prefxi", "prefix"),
    ] {
        let config = with_entry(json!({"command": "x", key: 1}));
        assert_eq!(
            config.warnings,
            [format!(
                "a: \"{key}\" is ignored; did you mean \"{meant}\"?"
            )]
        );
    }
    let theirs = [
        "timeout",
        "autoApprove",
        "alwaysAllow",
        "description",
        "name",
        "trust",
        "dev",
        "id",
        "tools",
        "enabled",
        "icon",
        "version",
    ];
    for key in theirs {
        assert_eq!(
            with_entry(json!({"command": "x", key: "${input:x}"})).warnings,
            [""; 0]
        );
    }
}

#[test]
fn a_bad_entry_names_its_fault_but_no_value() {
    for (entry, words) in [
        (json!("hunter2"), "not an object"),
        (json!({}), "neither"),
        (
            json!({"Command": "hunter2"}),
            "change \"Command\" to \"command\"",
        ),
        (json!({"mcpServers": {}}), "one level too deep"),
        (json!({"command": "x", "url": URL}), "both"),
        (
            json!({"command": "x", "args": "--key hunter2"}),
            "\"args\" must be a list",
        ),
        (
            json!({"command": "x", "env": ["KEY=hunter2"]}),
            "\"env\" must be an object",
        ),
        (
            json!({"command": "x", "env": {"KEY=hunter2": ""}}),
            "= sign",
        ),
        (json!({"command": "x", "args": ["hunter2\0"]}), "NUL"),
        (
            json!({"command": "x", "disabled": "hunter2"}),
            "true or false",
        ),
        (json!({"command": "x", "callTimeoutMs": -1}), "whole number"),
        (
            json!({"command": "x", "protocol": "hunter2"}),
            "\"legacy\", \"modern\"",
        ),
        (
            json!({"command": "x", "envFile": "gone.env"}),
            "gone.env does not exist",
        ),
        (json!({"command": "C:\tools\node.exe"}), "backslash"),
        (
            json!({"command": "x", "args": ["${input:key}"]}),
            "only the host",
        ),
        (
            json!({"url": "example.com/?key=hunter2"}),
            "http:// or https://",
        ),
        (json!({"url": "https://hunter2:x@/"}), "not a valid address"),
        (
            json!({"url": URL, "headers": {"Key": "hunter2\nx"}}),
            "line break",
        ),
        (
            json!({"url": URL, "headers": {"Key: hunter2": ""}}),
            "HTTP forbids",
        ),
    ] {
        let config = with_entry(entry);
        let message = format!("{} {}", problem(&config).cause, problem(&config).hint);
        assert!(
            message.contains(words) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn a_likely_mistake_in_a_value_gets_a_warning() {
    assert_warns(
        &with_entry(json!({"command": "x", "args": ["D:\notes"]})),
        "backslash in \"args\"",
    );
    assert_warns(
        &with_entry(json!({"command": "x", "env": {"K": "$API_KEY"}})),
        "written ${NAME}",
    );
}

#[test]
fn an_entry_may_not_serve_its_own_file() {
    let folder = Folder::new();
    let own = folder.0.path().join("config.json");
    let read = |entry| folder.read(json!({"mcpServers": {"a": entry}}).to_string());
    for entry in [
        json!({"command": "trunkline serve"}),
        json!({"command": "C:\\bin\\Trunkline.exe", "args": ["serve"]}),
        json!({"command": "env", "args": ["/bin/trunkline", "serve", "--config", own]}),
        json!({"command": "trunkline", "args": ["serve", "--config=config.json"], "cwd": "."}),
    ] {
        assert_eq!(problem(&read(entry)).code, "self-launch");
    }
    for args in [json!(["memo"]), json!(["serve", "--config", "other.json"])] {
        assert_eq!(
            command(&read(json!({"command": "trunkline", "args": args}))).program,
            "trunkline"
        );
    }
}

#[test]
fn secrets_are_registered_from_entries_that_never_start() {
    let folder = Folder::new();
    folder.write("keys.env", "ANY=first-Pa55-x9");
    let entries = json!({
        "off": {"disabled": true, "command": "x --token second-Pa55-x9", "envFile": "keys.env"},
        "bad": {"args": "--key third-Pa55-x9", "Env": {"K": "fourth-Pa55-x9"}},
        "far": {"disabled": true, "serverUrl": "https://h/?key=${K:-fifth-Pa55-x9}",
            "headers": {"X": "sixth-Pa55-x9"}, "auth": {"CLIENT_SECRET": "seventh-Pa55-x9"}},
    });
    let redactor = Redactor::default();
    folder
        .read(json!({"mcpServers": entries}).to_string())
        .register_secrets(&redactor);
    for word in [
        "first", "second", "third", "fourth", "fifth", "sixth", "seventh",
    ] {
        let line = format!("saw {word}-Pa55-x9 here");
        assert!(!redactor.text(&line).contains("Pa55"), "{line}");
    }
}
