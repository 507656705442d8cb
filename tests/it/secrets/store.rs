use serde_json::json;

use super::{given, set_secret, written};
use crate::remote::mock::{AuthorizationServer, LoginProcess, Mock, Style};
use crate::support::*;

const FILE: &str = "trunkline/secrets/secrets.json";

fn user_of(sandbox: &Sandbox, id: &str, text: &str) -> TestServer {
    sandbox.add_with(id, Spec::default(), json!({"env": {"V": text}}))
}

#[test]
fn a_value_goes_into_an_owner_only_file_and_is_never_shown() {
    let sandbox = Sandbox::new();
    let server = user_of(
        &sandbox,
        "a",
        "<${secret:wiki}|${secret:no:-none}|$${secret:wiki}>",
    );
    let stored = set_secret(&sandbox, "wiki", "\u{feff}Kq83 ${HOME}\r\n").exits(0);
    assert_mentions(&stored.stderr, &["secrets.json", "unencrypted", "is off"]);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = sandbox.path(FILE).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    sandbox.run(&["call", "a_echo"]).exits(0);
    assert_eq!(given(&server), "<Kq83 ${HOME}|none|${secret:wiki}>");

    let table = sandbox.run(&["secret", "list"]).exits(0);
    assert_mentions(&table.stdout, &["wiki  file", "no    not set"]);
    assert!(!(table.stdout + &table.stderr + &stored.stderr + &written(&sandbox)).contains("Kq83"));
    assert_eq!(
        sandbox.run(&["secret", "list", "--json"]).json()["secrets"],
        json!([
            {"name": "no", "storedIn": null, "usedBy": ["a"]},
            {"name": "wiki", "storedIn": "file", "usedBy": ["a"]},
        ])
    );
    let removed = sandbox.run(&["secret", "remove", "wiki"]).exits(0);
    assert_mentions(&removed.stderr, &["still used by a"]);
    assert!(
        !std::fs::read_to_string(sandbox.path(FILE))
            .unwrap()
            .contains("Kq83")
    );
    sandbox.run(&["secret", "remove", "wiki"]).exits(1);
}

#[test]
fn an_empty_value_a_bad_name_and_a_value_as_an_argument_are_refused() {
    let sandbox = Sandbox::new();
    assert_mentions(
        &set_secret(&sandbox, "a", "\r\n").exits(2).stderr,
        &["is empty"],
    );
    set_secret(&sandbox, "a b}", "value").exits(2);
    for words in [&["a", "hunter2"][..], &["a=hunter2"], &["a", "--hunter2"]] {
        let refused = sandbox.run(&[&["secret", "set"], words].concat()).exits(2);
        assert!(refused.stderr.contains("history") && !refused.stderr.contains("hunter2"));
    }
    assert!(!sandbox.path(FILE).exists());
}

#[cfg(target_os = "linux")]
#[test]
fn the_prompt_does_not_echo_and_refuses_a_key_file() {
    use std::io::{Read, Write};

    use rustix::termios::{LocalModes, tcgetattr};

    let sandbox = Sandbox::new();
    for (typed, code) in [("typed-Kq83\n", 0), ("-----BEGIN Kq83-----\nabc\n", 2)] {
        let (mut screen, terminal) = terminal();
        let mut running = Running(
            (sandbox.trunkline(&["secret", "set", "wiki"]))
                .stdin(terminal.try_clone().unwrap())
                .stderr(terminal)
                .spawn()
                .unwrap(),
        );
        wait_for("the prompt", || {
            !tcgetattr(&screen)
                .unwrap()
                .local_modes
                .contains(LocalModes::ECHO)
        });
        screen.write_all(typed.as_bytes()).unwrap();
        assert_eq!(running.0.wait().unwrap().code(), Some(code));
        let mut shown = Vec::new();
        // The end of a terminal is an error.
        let _ = screen.read_to_end(&mut shown);
        let shown = String::from_utf8_lossy(&shown);
        assert!(
            shown.contains("Value for wiki") && !shown.contains("Kq83"),
            "{shown}"
        );
    }
    let file = std::fs::read_to_string(sandbox.path(FILE)).unwrap();
    assert_mentions(&file, &["\"typed-Kq83\""]);
}

#[test]
fn setting_changing_and_removing_reach_a_running_gateway() {
    let sandbox = Sandbox::new();
    let server = user_of(&sandbox, "a", "${secret:wiki}");
    let other = sandbox.add("b", Spec::default());
    let mut host = sandbox.host();
    host.wait_for_stderr("trunkline secret set wiki");
    set_secret(&sandbox, "wiki", "first").exits(0);
    host.wait_for_tool("a_echo");
    assert_eq!(given(&server), "first");

    let old = host.pid_behind("a_echo");
    set_secret(&sandbox, "unused", "other").exits(0);
    set_secret(&sandbox, "wiki", "second").exits(0);
    wait_for("the hand-over", || host.pid_behind("a_echo") != old);
    assert_eq!(given(&server), "second");

    sandbox.run(&["secret", "remove", "wiki"]).exits(0);
    host.wait_for_stderr("is not set; the server keeps running");
    assert_eq!((server.launches().len(), other.launches().len()), (2, 1));
}

#[test]
fn a_short_or_ordinary_value_is_masked_under_any_name() {
    for value in ["zq", "k9z", "postgres"] {
        let sandbox = Sandbox::new();
        set_secret(&sandbox, "wiki", value).exits(0);
        let said = format!("I saw {value} here");
        let spec = Spec::default().on_start([Step::stderr(&said)]);
        let spec = spec.with_instructions(&said);
        sandbox.add_with("a", spec, json!({"env": {"COLOUR": "${secret:wiki}"}}));
        let mut host = sandbox.host();
        assert_mentions(&host.echo("a_echo", &said).text(), &[&said]);
        host.finish();
        let export = sandbox.run(&["transcript", "export", "-o", "-"]).exits(0);
        let all = host.stderr() + &export.stdout + &written(&sandbox);
        assert!(
            all.contains("I saw [redacted:") && !all.contains(&said),
            "{value}"
        );
    }
}

#[test]
fn a_remote_server_gets_them_in_its_url_and_headers() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Json));
    set_secret(&sandbox, "url", &(mock.url() + "?k=in-the-query")).exits(0);
    set_secret(&sandbox, "key", "in-the-header").exits(0);
    let headers = json!({"X-Key": "Key ${secret:key}"});
    sandbox.set_entry("r", json!({"url": "${secret:url}", "headers": headers}));
    sandbox.run(&["call", "r_echo"]).exits(0);
    let call = mock.wait_for("tools/call", 1);
    assert_eq!(call.url.query(), Some("k=in-the-query"));
    assert_eq!(call.header("x-key"), Some("Key in-the-header"));
    assert!(!written(&sandbox).contains("in-the-"));

    set_secret(&sandbox, "key", "two\nlines").exits(0);
    assert_mentions(
        &sandbox.run(&["doctor", "r"]).exits(1).stdout,
        &["line break"],
    );
}

#[test]
fn a_login_is_found_under_a_secret_url() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Json));
    let _authority = AuthorizationServer::guard(&mock);
    set_secret(&sandbox, "url", &mock.url()).exits(0);
    sandbox.set_entry("r", json!({"url": "${secret:url}"}));
    let mut host = sandbox.host();
    host.wait_for_stderr("trunkline login r");
    LoginProcess::complete(&sandbox, "r");
    host.wait_for_tool("r_echo");
    assert_mentions(
        &sandbox.run(&["logout", "r"]).exits(0).stderr,
        &["Signed out"],
    );
}

#[test]
fn each_home_has_its_own_and_xdg_variables_do_not_move_them() {
    let sandbox = Sandbox::new();
    let mut set = sandbox.trunkline(&["secret", "set", "wiki"]);
    set.env_remove("TRUNKLINE_HOME");
    run_to_end(set.env("XDG_STATE_HOME", sandbox.path("state")), "value").exits(0);
    let mut list = sandbox.trunkline(&["secret", "list"]);
    assert_eq!(run_to_end(&mut list, "").exits(0).stdout, "");
    assert_mentions(
        &run_to_end(list.env_remove("TRUNKLINE_HOME"), "").stdout,
        &["wiki"],
    );
}

#[test]
fn version_1_opens_and_a_later_or_damaged_file_is_not_written_over() {
    let sandbox = Sandbox::new();
    let item = json!({"account": "k (02)", "bus": "unix:path=/none", "folder": "/old"});
    let secrets =
        json!({"f": {"stamp": "01", "text": "kept"}, "k": {"stamp": "02", "keychain": item}});
    sandbox.write(FILE, json!({"version": 1, "secrets": secrets}).to_string());
    let server = user_of(&sandbox, "a", "${secret:f}");
    user_of(&sandbox, "b", "${secret:k}");
    let doctor = sandbox.run(&["doctor"]).exits(1);
    assert_mentions(&doctor.stdout, &["the secret k cannot be read"]);
    assert_eq!(given(&server), "kept");

    for (text, cause) in [
        (r#"{"version": 2}"#, "later Trunkline"),
        ("{\"kept", "damaged"),
    ] {
        let file = sandbox.write(FILE, text);
        assert_mentions(
            &set_secret(&sandbox, "new", "value").exits(1).stderr,
            &[cause],
        );
        assert_eq!(std::fs::read_to_string(file).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_is_asked_before_a_value_in_use_is_removed() {
    let sandbox = Sandbox::new();
    set_secret(&sandbox, "k", "Wp27").exits(0);
    let keys = json!({"env": {"V": "${secret:k}"}});
    let server = sandbox.add_with("a", Spec::default(), keys);
    let remove = |answer| {
        run_on_terminal(
            sandbox.trunkline(&["secret", "remove", "k"]),
            &[("[y/N]", answer)],
        )
    };
    remove("\n").exits(1);
    sandbox.run(&["call", "a_echo"]).exits(0);
    assert_eq!(given(&server), "Wp27");
    remove("y\n").exits(0);
    sandbox.run(&["call", "a_echo"]).exits(1);
}

#[test]
fn space_around_a_value_of_one_line_is_pointed_out() {
    let sandbox = Sandbox::new();
    for (input, is_warned) in [("Wp27\r\n", false), ("Wp27 \n", true), ("Wp27\n\n", true)] {
        let said = set_secret(&sandbox, "k", input).exits(0).stderr;
        assert_eq!(
            said.contains("spaces or blank lines"),
            is_warned,
            "{input:?}"
        );
    }
}
