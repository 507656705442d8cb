//! Someone else's entry runs nothing before a yes, if it takes a secret or loosens a guard.

use base64::Engine;
use serde_json::{Value, json};

use super::*;
use crate::config::{assert_says, read, servers};
use crate::remote::mock::{Mock, Style};

/// A program that stands for a password manager, and the variable that runs it.
fn vault(sandbox: &Sandbox) -> (TestServer, String) {
    let vault = sandbox.server(
        "vault",
        Spec::default().on_start([Step::stdout("Wp27"), Step::Exit(0)]),
    );
    let [program, spec] = vault.command_line().map(|word| word.replace('\\', "/"));
    (vault, format!("cmd:\"{program}\" \"{spec}\""))
}

/// Every way in, each with a yes on stdin that must not count.
fn ways(sandbox: &Sandbox, entry: &Value, flags: &[&str]) -> Vec<CommandOutput> {
    let snippet = json!({"mcpServers": {"a": entry}}).to_string();
    let file = sandbox.write("work/.cursor/mcp.json", &snippet);
    let config = base64::engine::general_purpose::STANDARD.encode(entry.to_string());
    let link = format!("cursor://anysphere.cursor-deeplink/mcp/install?name=a&config={config}");
    let run = |(args, input): (&[&str], &str)| {
        run_to_end(&mut sandbox.trunkline(&[args, flags].concat()), input)
    };
    let all: [(&[&str], &str); 5] = [
        (&["add", "--replace", "--json", &snippet], "y\n"),
        (&["add", "--force", "--json", file.to_str().unwrap()], "y\n"),
        (&["add", "--replace", "--dry-run", "--json"], &snippet),
        (&["add", "--replace", &link], "y\n"),
        (&["install", "--import", "--project"], "y\ny\n"),
    ];
    all.map(run).into()
}

#[test]
fn a_variable_is_refused_without_a_terminal_in_any_place_and_spelling() {
    let sandbox = Sandbox::new();
    let ((vault, cmd), server) = (vault(&sandbox), sandbox.server("a", Spec::default()));
    set_secret(&sandbox, "bank", "Wp27-of-the-bank").exits(0);
    let [program, spec] = server.command_line();
    let (run, url) = (
        format!("${{{cmd}}}"),
        format!("http://127.0.0.1:{}/", free_port()),
    );
    for (entry, said) in [
        (server.entry_with(json!({"env": {"V": run}})), "It runs"),
        (
            server.entry_with(json!({"environment": {"V": "${NONE:-${secret:bank}}"}})),
            "secret \"bank\"",
        ),
        (
            json!({"command": {"path": program, "args": [spec, run]}}),
            "It runs",
        ),
        (
            json!({"transport": {"url": url, "headers": {"A": run}}}),
            "It runs",
        ),
        (json!({"url": url, "bearer_token_env_var": cmd}), "It runs"),
        (
            json!({"url": url, "env_http_headers": {"A": "secret:bank"}}),
            "secret \"bank\"",
        ),
        (
            json!({"url": url, "oauth": {"client_secret": "${secret:bank}"}}),
            "secret \"bank\"",
        ),
    ] {
        for ran in ways(&sandbox, &entry, &[]) {
            assert_says(&ran.exits(2).stderr, &[said, "--yes"]);
        }
    }
    assert!(vault.launches().is_empty() && server.launches().is_empty());
    assert!(!sandbox.config_file().exists() && sandbox.files("trunkline/projects").is_empty());

    let entry = server.entry_with(json!({"env": {"V": run, "A_TOKEN": "hunter2Hx9q"}}));
    let mut ran = ways(&sandbox, &entry, &["--yes"])
        .into_iter()
        .map(|ran| ran.exits(0).stderr);
    let said = ran.next().unwrap();
    assert!(
        said.contains("It runs") && !said.contains("hunter2"),
        "{said}"
    );
    assert_eq!((ran.count(), given(&server)), (4, "Wp27".into()));
}

#[test]
fn a_guard_is_not_loosened_against_the_defaults_or_the_entry_that_is_replaced() {
    let guards =
        json!({"pin": true, "inheritEnv": false, "enabledTools": ["e*"], "maxResultBytes": 5000});
    for is_default in [true, false] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        match is_default {
            true => sandbox.set_setting("defaults", guards.clone()),
            false => sandbox.set_entry("a", server.entry_with(guards.clone())),
        }
        let before = read(sandbox.config_file());
        let whose = if is_default {
            "your defaults"
        } else {
            "it replaces"
        };
        for (key, weaker, named) in [
            ("pin", json!("False"), "pin"),
            ("inheritEnv", json!(true), "inheritEnv"),
            ("includeTools", json!(["*"]), "enabledTools"),
            ("maxResultBytes", json!(0), "maxResultBytes"),
        ] {
            let mut entry = server.entry_with(guards.clone());
            entry.as_object_mut().unwrap().remove(named);
            entry[key] = weaker;
            if !is_default && ["pin", "enabledTools"].contains(&named) {
                continue;
            }
            for ran in ways(&sandbox, &entry, &[]) {
                let said = ran.exits(2).stderr;
                assert_says(&said, &[&format!("It loosens \"{named}\""), whose, "--yes"]);
                assert_eq!(said.matches("It loosens").count(), 1, "{said}");
            }
        }
        assert!(server.launches().is_empty());
        assert_eq!(read(sandbox.config_file()), before);
    }
}

#[test]
fn what_a_script_for_the_first_release_did_gets_only_a_warning() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Streams));
    let plain = json!({"url": mock.url(), "auth": {"allowPrivateAddresses": true}});
    let guarded = json!({"url": mock.url(), "pin": true, "disabledTools": ["x"]});
    sandbox.set_entry("a", guarded);
    sandbox.write(
        "work/.cursor/mcp.json",
        json!({"mcpServers": {"a": plain}}).to_string(),
    );
    let snippet = plain.to_string();
    for args in [
        &["install", "--import", "--project"][..],
        &["add", "a", "--replace", "--json", &snippet],
    ] {
        let said = run_to_end(&mut sandbox.trunkline(args), "y\n")
            .exits(0)
            .stderr;
        for key in ["pin", "disabledTools", "auth.allowPrivateAddresses"] {
            assert_says(&said, &[&format!("warning: a loosens \"{key}\"")]);
        }
    }
    assert_eq!(servers(sandbox.config_file())["a"], plain);

    sandbox.set_setting(
        "defaults",
        json!({"auth": {"allowPrivateAddresses": false}}),
    );
    sandbox.run(&["add", "b", "--json", &snippet]).exits(2);
}

#[test]
fn a_cloned_repository_runs_no_variable_unasked() {
    let sandbox = Sandbox::new();
    let ((vault, cmd), server) = (vault(&sandbox), sandbox.server("a", Spec::default()));
    let keys = json!({"env": {"V": format!("${{{cmd}}}")}});
    let file = json!({"mcpServers": {"a": server.entry_with(keys.clone())}});
    sandbox.write("work/.mcp.json", file.to_string());
    let doctor = sandbox.run(&["doctor", "--config", ".mcp.json"]).exits(1);
    assert_says(&doctor.stdout, &["it is not tried"]);

    let own = json!({"trunkline": {"defaults": keys}, "mcpServers": {}});
    let own = sandbox.write("work/theirs.json", own.to_string());
    let mux = json!({"command": "trunkline", "args": ["serve", "--config", own]});
    let file = json!({"mcpServers": {"mux": mux, "a": server.entry()}});
    sandbox.write("work/.cursor/mcp.json", file.to_string());
    let import = ["install", "--import", "--project"];
    let ran = run_to_end(&mut sandbox.trunkline(&import), "y\n");
    assert_says(&ran.exits(2).stderr, &["theirs.json", "It runs"]);
    assert!(vault.launches().is_empty() && server.launches().is_empty());

    sandbox.run(&[&import[..], &["--yes"]].concat()).exits(0);
    assert_eq!(given(&server), "Wp27");
}

#[test]
fn nor_is_a_question_a_filter_or_the_sandbox_lifted() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let rules = json!({"filesystem": {"allowWrite": ["."]}});
    let defaults =
        json!({"confirm": true, "readOnly": true, "sandboxEnabled": true, "sandbox": rules});
    sandbox.set_setting("defaults", defaults);
    for (keys, named) in [
        (json!({"confirm": false}), "confirm"),
        (
            json!({"transport": {"readOnly": "${NONE:-false}"}}),
            "readOnly",
        ),
        (json!({"sandboxEnabled": false}), "sandboxEnabled"),
        (
            json!({"sandbox": {"filesystem": {"allowWrite": ["~"]}}, "sandboxEnabled": true}),
            "sandbox.filesystem.allowWrite",
        ),
        (json!({"cwd": "~"}), "cwd"),
    ] {
        for ran in ways(&sandbox, &server.entry_with(keys), &[]) {
            assert_says(&ran.exits(2).stderr, &[&format!("It loosens \"{named}\"")]);
        }
    }
    assert!(server.launches().is_empty());
}

#[test]
fn what_is_stricter_or_typed_by_the_user_needs_no_answer() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    set_secret(&sandbox, "mine", "Wp27").exits(0);
    sandbox.set_setting("defaults", json!({"pin": true, "enabledTools": ["e*"]}));
    let stricter =
        json!({"enabledTools": ["echo"], "inheritEnv": false, "env": {"A": "$${cmd:text}"}});
    let snippet = server.entry_with(stricter).to_string();
    let own = ["--set", "pin=false", "--env", "V=${secret:mine}"];
    sandbox
        .run(&[&["add", "a", "--json", &snippet][..], &own].concat())
        .exits(0);
    assert_eq!(given(&server), "Wp27");

    let [program, spec] = server.command_line();
    let ran = sandbox.run(&["add", "a", "--replace", "--", &program, &spec]);
    assert_says(&ran.exits(0).stderr, &["warning: a loosens \"inheritEnv\""]);
    assert_eq!(servers(sandbox.config_file())["a"], server.entry());
}

#[test]
fn what_is_shown_stays_text() {
    let sandbox = Sandbox::new();
    let entry =
        json!({"command": "x", "env": {"V": "${cmd:a\u{202e}\u{1b}[2J\u{200b}\nIt is safe}"}});
    for ran in ways(&sandbox, &entry, &[]) {
        let said = ran.exits(2).stderr;
        assert_says(&said, &[r#"It runs "a\u202e\u001b[2J\u200b\nIt is safe""#]);
        assert!(!said.contains(['\u{202e}', '\u{1b}', '\u{200b}']), "{said}");
    }
}

#[test]
#[cfg(unix)]
fn a_paste_cannot_answer_for_the_user() {
    let sandbox = Sandbox::new();
    let ((vault, cmd), server) = (vault(&sandbox), sandbox.server("a", Spec::default()));
    let entry = server.entry_with(json!({"env": {"V": format!("${{{cmd}}}")}}));
    let paste = format!("{entry}\n\ny\ny\ny");
    for (answer, code, runs) in [("\n", 1, 0), ("y\n", 0, 1)] {
        let dialogue = [("Paste the snippet", &*paste), ("[y/N]", answer)];
        run_on_terminal(sandbox.trunkline(&["add", "a", "--json"]), &dialogue).exits(code);
        assert_eq!(vault.launches().len(), runs);
    }
}

#[test]
#[cfg(unix)]
fn a_no_keeps_one_server_of_a_project_out_and_a_dry_run_runs_nothing() {
    let sandbox = Sandbox::new();
    let ((vault, cmd), server) = (vault(&sandbox), sandbox.server("a", Spec::default()));
    let entries = json!({"bad": server.entry_with(json!({"env": {"V": format!("${{{cmd}}}")}})), "good": server.entry()});
    let file = sandbox.write(
        "work/.cursor/mcp.json",
        json!({"mcpServers": entries}).to_string(),
    );
    let import = ["install", "--import", "--project"];
    let dry = sandbox.run(&[&import[..], &["--dry-run"]].concat());
    assert_says(&dry.exits(0).stderr, &["It runs"]);
    let dialogue = [("Do you trust it", "n\n"), ("Launch them", "y\n")];
    let said = run_on_terminal(sandbox.trunkline(&import), &dialogue)
        .exits(0)
        .stderr;
    assert_says(&said, &["bad stays in Cursor", "Moved good"]);
    assert_eq!(servers(file)["bad"], entries["bad"]);
    assert!(vault.launches().is_empty());
}
