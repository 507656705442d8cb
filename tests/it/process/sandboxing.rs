//! A server whose sandbox cannot hold does not start. tests/interop has the real sandbox.

use serde_json::{Value, json};

use crate::support::*;

/// What `doctor` says of a server with these rules, when only `bin` is on the PATH.
fn refusal(sandbox: &Sandbox, filesystem: Value, more: &[&str]) -> String {
    let keys = json!({"sandboxEnabled": true, "sandbox": {"filesystem": filesystem}});
    let server = sandbox.add_with("a", Spec::default(), keys);
    let mut doctor = sandbox.trunkline(&[&["doctor", "a", "--json"], more].concat());
    doctor.env("PATH", sandbox.path("bin"));
    doctor.env("SHELL", sandbox.path("bin/no-shell"));
    let said = run_to_end(&mut doctor, "").exits(1).stdout;
    assert!(server.launches().is_empty());
    said
}

#[cfg(unix)]
fn install_srt(sandbox: &Sandbox, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    let file = sandbox.write("bin/srt", format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn without_the_runtime_doctor_says_what_to_install() {
    let expected: &[&str] = match std::env::consts::OS {
        "windows" => &["sandbox-unenforceable", "allowed domains", "WSL 2"],
        "macos" => &["sandbox-unavailable", "@anthropic-ai/sandbox-runtime"],
        _ => &[
            "sandbox-unavailable",
            "@anthropic-ai/sandbox-runtime",
            "Node.js 22",
            "bubblewrap socat ripgrep",
            "Ubuntu 24.04",
        ],
    };
    assert_mentions(&refusal(&Sandbox::new(), json!({}), &[]), expected);
}

#[cfg(unix)]
#[test]
fn a_runtime_that_fails_or_confines_nothing_starts_no_server() {
    for (body, said) in [
        (
            "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
            "uid map",
        ),
        ("shift 3; exec \"$@\"", "does not hide Trunkline's files"),
        #[cfg(target_os = "linux")]
        (
            "/bin/rm \"$2\"; shift 3; exec \"$@\"",
            "does not block Unix sockets",
        ),
    ] {
        let sandbox = Sandbox::new();
        install_srt(&sandbox, body);
        assert_mentions(
            &refusal(&sandbox, json!({}), &[]),
            &["sandbox-unavailable", said],
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_rule_that_the_runtime_would_skip_starts_no_server() {
    for (rules, said) in [
        (json!({"denyWrite": ["~/*.txt"]}), "name each file"),
        (json!({"allowWrite": ["~/*.txt"]}), "name each file"),
        (json!({"denyRead": ["/**/*.pem"]}), "begin it with a folder"),
        (json!({"denyRead": ["~/key[0-9]"]}), "brackets"),
        (
            json!({"allowWrite": ["${TRUNKLINE_HOME}/tokens"]}),
            "Trunkline's own files",
        ),
        (json!({"allowWrite": ["~/link"]}), "through a link"),
        (json!({"allowWrite": ["~/../bin"]}), "would let it replace"),
        (
            json!({"allowWrite": ["${workspaceFolder}"]}),
            "would let it rewrite",
        ),
    ] {
        let sandbox = Sandbox::new();
        install_srt(&sandbox, "exit 1");
        std::os::unix::fs::symlink(sandbox.path("servers"), sandbox.path("home/link")).unwrap();
        let files = [sandbox.config_file(), sandbox.write("work/more.json", "{}")];
        let flags = files.map(|file| format!("--config={}", file.display()));
        let refusal = refusal(&sandbox, rules, &[&flags[0], &flags[1]]);
        assert_mentions(&refusal, &["sandbox-unenforceable", said]);
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_the_config_may_not_be_writable() {
    let sandbox = Sandbox::new();
    let link = sandbox.path("work/link.json");
    std::os::unix::fs::symlink(sandbox.config_file(), &link).unwrap();
    let rules = json!({"allowWrite": ["${workspaceFolder}"]});
    let said = refusal(&sandbox, rules, &["--config", link.to_str().unwrap()]);
    assert_mentions(&said, &["sandbox-unenforceable", "would let it redirect"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_window_warns_of_a_missing_writable_folder_though_a_broker_builds_the_sandbox() {
    let sandbox = Sandbox::new();
    let rules = json!({"filesystem": {"allowWrite": [sandbox.path("absent")]}});
    let keys = json!({"share": true, "sandboxEnabled": true, "sandbox": rules});
    sandbox.add_with("a", Spec::default(), keys);
    sandbox
        .host()
        .wait_for_stderr("absent, which does not exist");
}

#[test]
fn set_refuses_rules_that_would_do_nothing() {
    let (sandbox, rule) = (Sandbox::new(), "sandbox.filesystem.denyRead=~/.ssh");
    sandbox.add("a", Spec::default());
    sandbox.set_entry("far", json!({"url": "https://example.com/mcp"}));
    for (args, code, said) in [
        (&["a", rule][..], 2, "without \"sandboxEnabled\""),
        (&["far", "sandboxEnabled=true"], 2, "does nothing"),
        (
            &["a", "sandbox.network.allowDomains=a.example"],
            2,
            "allowedDomains?",
        ),
        (&["a", "sandboxEnabled=true", rule], 0, "Changed"),
        (
            &["a", "sandbox.filesystem.denyRead=~/.aws"],
            0,
            "no longer has [\"~/.ssh\"]",
        ),
        (&["--all", "sandboxEnabled=true"], 0, "get no sandbox"),
    ] {
        let ran = sandbox.run(&[&["set"], args].concat()).exits(code);
        assert_mentions(&ran.stderr, &[said]);
    }
}
