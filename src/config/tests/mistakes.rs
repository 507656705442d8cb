//! Entries that would fail open, or fail far from their cause.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::*;
use crate::config::parse_link;

#[test]
fn only_a_key_that_asks_for_a_restriction_is_said_to_do_nothing() {
    for (key, value, warns) in [
        ("requireApproval", json!(true), true),
        ("require_confirmation", json!(["delete"]), true),
        ("blockedTools", json!(["delete"]), true),
        ("allowedTools", json!([]), true),
        ("allowWrite", json!(false), true),
        ("permissions", json!({"write": false}), true),
        ("requireApproval", json!("never"), false),
        ("requireApproval", json!(false), false),
        ("autoApprove", json!(["read"]), false),
        ("alwaysAllow", json!(["read"]), false),
        ("_safety", json!("a note"), false),
    ] {
        let warnings = with_entry(json!({"command": "x", key: value})).warnings;
        let says = |text: &String| text.contains(&format!("\"{key}\" does nothing"));
        assert_eq!(warnings.iter().any(says), warns, "{key}: {value}");
    }
}

#[test]
fn a_placeholder_is_found_in_any_place() {
    let folder = Folder::new();
    folder.write(".env", "KEY=your_key_here");
    for (keys, warning) in [
        (
            json!({"env": {"K": "YOUR_API_KEY_HERE"}}),
            "\"K\" in \"env\" holds YOUR_API_KEY_HERE,",
        ),
        (
            json!({"args": ["-y", "--token=<token>"]}),
            "item 2 of \"args\" holds <token>,",
        ),
        (json!({"args": ["/path/to/files"]}), "holds /path/to/files,"),
        (
            json!({"headers": {"A": "Bearer <your api key>"}}),
            "holds <your api key>,",
        ),
        (
            json!({"args": ["https://a.example/?key=YOUR_KEY&b=1"]}),
            "holds YOUR_KEY,",
        ),
        (
            json!({"args": ["postgres://me:your-password@db/x"]}),
            "holds your-password,",
        ),
        (
            json!({"envFile": ".env"}),
            "KEY in its \"envFile\" holds your_key_here,",
        ),
    ] {
        let mut entry = keys;
        entry["command"] = json!("x");
        assert_warns(
            &folder.read(json!({"mcpServers": {"a": entry}}).to_string()),
            warning,
        );
    }
}

#[test]
fn a_reference_of_an_unknown_kind_stops_its_entry() {
    for (text, named) in [
        ("${vault:prod/db-key}", "${vault:prod/db-key}"),
        ("Bearer ${op://team/item}", "${op://team/item}"),
        ("${localEnv:TOKEN}", "${localEnv:TOKEN}"),
        ("${ENV:TOKEN}", "${ENV:TOKEN}"),
        ("${keyring:get hunter2}", "${keyring:…}"),
    ] {
        let config = with_entry(json!({"command": "x", "env": {"K": text}}));
        let cause = &problem(&config).cause;
        assert!(
            cause.starts_with(&format!("\"K\" in \"env\" has {named},")),
            "{cause}"
        );
    }
}

#[test]
fn what_the_servers_own_program_expands_stays_text() {
    let text = "${a:+bcd} ${a:=bcd} ${a:?bcd} ${a:0:3} ${a: -1} ${a:i:1} ${a:t:r} ${global:name} ${HOST:localhost} ${a.b:cde}";
    let config = with_entry(
        json!({"command": "x", "args": [text, "$${vault:key}", "${env:UNSET_HERE:-x}"]}),
    );
    assert_eq!(command(&config).args, [text, "${vault:key}", "x"]);
    let script = ["-c", "echo ${text:start:length}"];
    assert_eq!(
        command(&with_entry(json!({"command": "bash", "args": script}))).args,
        script
    );
}

#[test]
fn every_form_of_an_install_link_gives_the_same_entry() {
    let entry = json!({"command": "npx", "args": ["好 >>>???~~~", "50%25+"]});
    let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    for json in [
        &entry,
        &json!({"my db": entry}),
        &json!({"mcpServers": {"x": entry}}),
    ] {
        let (json, plain) = (json.to_string(), STANDARD.encode(json.to_string()));
        for config in [
            escaped(&plain),
            escaped(&escaped(&plain)),
            URL_SAFE_NO_PAD.encode(&json),
            STANDARD.encode(escaped(&json)),
            escaped(&json),
            plain,
        ] {
            for start in [
                "cursor://anysphere.cursor-deeplink/mcp/install?name=my%20db&",
                "https://cursor.com/install-mcp?name=my+db&",
                "https://www.cursor.com/en/install-mcp?name=my%20db&amp;",
            ] {
                let found = parse_link(&format!("{start}config={config}"));
                assert_eq!(
                    found,
                    Ok(vec![(Some("my db".into()), entry.clone())]),
                    "{config}"
                );
            }
        }
    }
    for (link, cause) in [
        ("https://example.com/mcp", "no \"Add to Cursor\" link"),
        ("https://cursor.com/install-mcp?name=a", "has no \"config\""),
        ("https://cursor.com/install-mcp?name=a&config=!", "not JSON"),
        (
            "https://cursor.com/install-mcp?name=a&config=e30",
            "holds no server",
        ),
    ] {
        assert!(
            parse_link(link).unwrap_err().cause.contains(cause),
            "{link}"
        );
    }
}
