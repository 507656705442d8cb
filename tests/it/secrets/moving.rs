//! Keys that entries spell out move into the store, and out of every other file of ours.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::config::{assert_says, read, servers};
use crate::remote::mock::{Mock, Style};

const TOKEN: &str = "Wp27-t0ken-Hx9q";
const CURSOR: &str = "home/.cursor/mcp.json";

fn run(sandbox: &Sandbox, line: &str) -> CommandOutput {
    sandbox.run(&Vec::from_iter(line.split(' ')))
}

/// The files of the whole sandbox that have this text, but for the servers' own journals.
fn holders(sandbox: &Sandbox, text: &str) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(
        ["home", "trunkline", "work"]
            .iter()
            .flat_map(|it| sandbox.files(it)),
    );
    files.retain(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text));
    files
}

#[track_caller]
fn assert_only_stored(sandbox: &Sandbox, text: &str) {
    assert_eq!(
        holders(sandbox, text),
        [sandbox.path("trunkline/secrets/secrets.json")]
    );
}

fn stored_names(sandbox: &Sandbox) -> Vec<String> {
    let listed = run(sandbox, "secret list --json").json();
    let stored = listed["secrets"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| !it["storedIn"].is_null());
    stored
        .map(|it| it["name"].as_str().unwrap().to_owned())
        .collect()
}

fn with_token(server: &TestServer) -> Value {
    server.entry_with(json!({"env": {"API_TOKEN": TOKEN, "V": TOKEN}}))
}

/// Three hosts' files and a project's, each with the token.
fn write_hosts(sandbox: &Sandbox, server: &TestServer) -> [PathBuf; 4] {
    let (entry, [program, spec]) = (with_token(server), server.command_line());
    let file = |id: &str| format!("{:#}\n", json!({"mcpServers": {id: entry}}));
    let toml = format!(
        "[mcp_servers.c]\ncommand = '{program}'\nargs = ['{spec}', '--token', '{TOKEN}']\n"
    );
    [
        sandbox.write(
            CURSOR,
            file("a").replace("\"command\"", &format!("// was {TOKEN}\n      \"command\"")),
        ),
        sandbox.write("home/.claude.json", file("a")),
        sandbox.write("home/.codex/config.toml", toml),
        sandbox.write("work/.cursor/mcp.json", file("p")),
    ]
}

#[test]
fn one_token_from_several_hosts_ends_up_in_the_store_alone_and_goes_back() {
    for flag in [" --move-secrets", ""] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let files = write_hosts(&sandbox, &server);
        let originals = files.each_ref().map(read);
        let mut said = String::new();
        for target in ["--all", "cursor --project"] {
            said += &run(&sandbox, &format!("install {target} --import --yes{flag}"))
                .exits(0)
                .stderr;
        }
        run(&sandbox, "set a callTimeoutMs=5000").exits(0);
        run(&sandbox, "set a --unset callTimeoutMs").exits(0);
        sandbox.host().echo("a_echo", TOKEN).text();
        if flag.is_empty() {
            assert!(holders(&sandbox, TOKEN).len() >= 8 && stored_names(&sandbox).is_empty());
            assert_says(&said, &["trunkline secret move a"]);
            assert_says(
                &run(&sandbox, "doctor").stdout,
                &["run `trunkline secret move p`"],
            );
            said += &run(&sandbox, "secret move a").exits(0).stderr;
        }
        assert_only_stored(&sandbox, TOKEN);
        assert_eq!(stored_names(&sandbox).len(), 1);
        assert!(
            !run(&sandbox, "doctor")
                .exits(0)
                .stdout
                .contains("plain text")
        );
        run(&sandbox, "doctor a").exits(0);
        assert_eq!(given(&server), TOKEN);

        let expand = |backup: &PathBuf| {
            sandbox
                .run(&["secret", "expand", backup.to_str().unwrap()])
                .exits(0)
                .stdout
        };
        let backups = Vec::from_iter(sandbox.files("trunkline/backups").iter().map(expand));
        assert!(backups.contains(&originals[1]) && backups.contains(&originals[3]));
        let toml = |text: &String| text.parse::<toml_edit::DocumentMut>().ok();
        assert!((backups.iter().filter_map(toml)).any(|it| it.to_string().contains(TOKEN)));

        for target in ["cursor --project", "--all"] {
            said += &run(&sandbox, &format!("uninstall {target} --yes"))
                .exits(0)
                .stderr;
        }
        assert_says(&said, &["in plain text; the store keeps them too"]);
        assert!(
            !said.contains(TOKEN) && !said.contains("still has the value"),
            "{said}"
        );
        for (file, id) in [(0, "a"), (1, "a"), (3, "p")] {
            assert_eq!(servers(&files[file]), json!({id: with_token(&server)}));
        }
        assert_says(&read(&files[2]), &[&format!("\"--token\", \"{TOKEN}\"")]);
        assert_eq!(servers(sandbox.config_file()), json!({}));

        // The hosts' files have it again, and their new backups do not.
        run(&sandbox, "install --all --yes").exits(0);
        assert!(!written(&sandbox).contains(TOKEN));
    }
}

#[test]
fn a_remote_server_gets_the_same_request_after_a_move() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Streams));
    let url = mock.url().replace("//", "//me:Wp27%40pass@") + "?key=Wp27-query1&region=eu";
    let headers = json!({"X-Auth": "Bearer Wp27-header1"});
    let entry = json!({"url": url, "headers": headers, "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "Wp27-client1"}});
    let add = ["add", "r", "--move-secrets", "--json", &entry.to_string()];
    sandbox.run(&add).exits(0);
    assert_only_stored(&sandbox, "Wp27");
    let saved = servers(sandbox.config_file())["r"].take();
    assert_eq!(saved["headers"]["X-Auth"], "Bearer ${secret:r-x-auth}");
    assert_says(
        saved["url"].as_str().unwrap(),
        &["me:${secret:r-url}@", "?key=${secret:r-url-2}&region=eu"],
    );
    assert_says(&sandbox.run(&add).exits(0).stderr, &["nothing to change"]);

    let before = mock.requests().len();
    sandbox.host().echo("r_echo", "hi").text();
    assert!(mock.requests().len() > before);
    for request in mock.requests() {
        assert_eq!(request.url.query(), Some("key=Wp27-query1&region=eu"));
        assert_eq!(request.header("x-auth"), Some("Bearer Wp27-header1"));
        assert_eq!(
            request.header("authorization"),
            Some("Basic bWU6V3AyN0BwYXNz")
        );
    }
}

#[test]
fn a_name_in_use_is_never_taken_and_an_equal_value_keeps_its_name() {
    let sandbox = Sandbox::new();
    set_secret(&sandbox, "a-token", "Wp27-other").exits(0);
    set_secret(&sandbox, "mine", "Wp27-known").exits(0);
    let env = json!({"TOKEN": TOKEN, "PASSWORD": "Wp27-known", "V": "${secret:a-token}"});
    let server = sandbox.add_with("a", Spec::default(), json!({"env": env}));
    sandbox.set_entry(
        "waits",
        json!({"command": "x", "env": {"V": "${secret:a-token-2}"}}),
    );
    sandbox.set_entry("b", json!({"command": "x", "env": {"KEY": "Wp27-of-b"}}));
    assert_says(
        &run(&sandbox, "secret move a --dry-run").exits(0).stderr,
        &["a: \"TOKEN\" in \"env\""],
    );
    assert_eq!(servers(sandbox.config_file())["a"]["env"], env);
    run(&sandbox, "secret move nobody").exits(1);
    run(&sandbox, "secret move a").exits(0);
    let saved = servers(sandbox.config_file());
    assert_eq!(saved["a"]["env"]["TOKEN"], "${secret:a-token-3}");
    assert_eq!(saved["a"]["env"]["PASSWORD"], "${secret:mine}");
    assert_eq!(saved["b"]["env"]["KEY"], "Wp27-of-b");
    run(&sandbox, "doctor a").exits(0);
    assert_eq!(given(&server), "Wp27-other");
}

#[test]
fn an_odd_value_and_a_default_reach_the_server_and_the_host_unchanged() {
    let sandbox = Sandbox::new();
    let odd = "Wp27 \"é\\ ${HOME}\nline 2";
    let escaped = odd.replace("${", "$${");
    let env = json!({"PASSWORD": escaped, "V": escaped});
    let server = sandbox.add_with("a", Spec::default(), json!({"env": env}));
    sandbox.set_setting("defaults", json!({"env": {"ALL_TOKEN": TOKEN}}));
    run(&sandbox, "secret move a").exits(0);
    run(&sandbox, "doctor a").exits(0);
    assert_only_stored(&sandbox, "Wp27");
    assert_eq!(given(&server), odd);
    run(&sandbox, "install claude-code --yes").exits(0);
    let said = run(&sandbox, "uninstall claude-code --yes").exits(0).stderr;
    assert!(!said.contains("Wp27"), "{said}");
    let env = servers(sandbox.path("home/.claude.json"))["a"]["env"].take();
    assert_eq!(
        (&env["PASSWORD"], &env["ALL_TOKEN"]),
        (&json!(odd), &json!(TOKEN))
    );
}

#[test]
fn a_lazy_server_is_still_listed_from_the_cache_after_a_move() {
    for is_later in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.host().finish();
        let server = sandbox.server("a", Spec::default());
        let entry = merged(with_token(&server), json!({"lazy": true})).to_string();
        let flag = if is_later {
            "--no-move-secrets"
        } else {
            "--move-secrets"
        };
        sandbox.run(&["add", "a", flag, "--json", &entry]).exits(0);
        if is_later {
            run(&sandbox, "secret move").exits(0);
        }
        sandbox.host().wait_for_tool("a_echo");
        assert_eq!(server.launches().len(), 1);
    }
}

#[test]
fn a_key_that_takes_no_secret_keeps_its_text() {
    let sandbox = Sandbox::new();
    set_secret(&sandbox, "host", "db-7.Wp27.example").exits(0);
    let keys = json!({
        "env": {"V": "${secret:host}", "API_TOKEN": TOKEN},
        "disabledTools": ["x", "db-7.Wp27.example"],
    });
    sandbox.add_with("a", Spec::default(), keys);
    let said = run(&sandbox, "secret move").exits(0).stderr;
    assert_says(&said, &["config.json still has the value of host"]);
    run(&sandbox, "doctor a").exits(0);
    assert_only_stored(&sandbox, TOKEN);
}

#[test]
fn a_key_that_a_command_uses_or_that_is_encoded_stays_and_is_named() {
    for keys in [
        json!({"args": ["${cmd:no-vault ${env:API_TOKEN}}"]}),
        json!({"args": ["a=Wp27%2Dt0ken%2DHx9q"]}),
    ] {
        let sandbox = Sandbox::new();
        let entry = json!({"command": "x", "env": {"API_TOKEN": TOKEN}});
        sandbox.set_entry("a", merged(entry, keys));
        let said = run(&sandbox, "secret move").exits(0).stderr;
        assert_says(&said, &["config.json still has the value of a-api-token"]);
        let doctor = run(&sandbox, "doctor a --json").stdout;
        assert_says(&doctor, &["program-not-found"]);
    }
}

#[test]
fn a_config_that_cannot_be_read_is_not_called_clean() {
    let sandbox = Sandbox::new();
    let broken = format!(r#"{{"mcpServers": {{"a": {{"env": {{"API_TOKEN": "{TOKEN}""#);
    sandbox.write("trunkline/config.json", broken);
    let said = run(&sandbox, "secret move").exits(1).stderr;
    assert!(
        said.contains("config.json") && !said.contains("Wp27"),
        "{said}"
    );
}

#[test]
fn a_store_that_fails_changes_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let files = write_hosts(&sandbox, &server);
    sandbox.set_entry("b", with_token(&server));
    sandbox.write("trunkline/secrets", "no folder");
    let texts = || [read(&files[0]), read(sandbox.config_file())];
    let before = texts();
    run(&sandbox, "install --import --yes --move-secrets").exits(1);
    run(&sandbox, "secret move").exits(1);
    sandbox
        .run(&[
            "add",
            "c",
            "--move-secrets",
            "--json",
            &with_token(&server).to_string(),
        ])
        .exits(1);
    assert_eq!(texts(), before);
}

#[test]
fn a_file_that_cannot_be_changed_is_named_and_a_second_move_finishes() {
    for stuck in ["backups", "installs", "config.json"] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let files = write_hosts(&sandbox, &server);
        run(&sandbox, "install --import --yes").exits(0);
        let mut holders = holders(&sandbox, TOKEN).into_iter();
        let stuck = holders
            .find(|file| file.starts_with(sandbox.path("trunkline").join(stuck)))
            .unwrap();
        let writable = std::fs::metadata(&stuck).unwrap().permissions();
        let mut read_only = writable.clone();
        read_only.set_readonly(true);
        std::fs::set_permissions(&stuck, read_only).unwrap();
        let said = run(&sandbox, "secret move").exits(1).stderr;
        assert_says(
            &said,
            &[
                stuck.file_name().unwrap().to_str().unwrap(),
                "run `trunkline secret move`",
            ],
        );
        run(&sandbox, "doctor a").exits(0);
        assert_eq!(given(&server), TOKEN);

        std::fs::set_permissions(&stuck, writable).unwrap();
        run(&sandbox, "secret move").exits(0);
        assert!(!written(&sandbox).contains(TOKEN));
        // The record alone brings the server back.
        std::fs::remove_file(sandbox.config_file()).unwrap();
        run(&sandbox, "uninstall --yes").exits(0);
        assert_eq!(servers(&files[0]), json!({"a": with_token(&server)}));
    }
}

#[test]
fn a_hosts_own_file_and_a_memo_are_not_rewritten() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let file = write_hosts(&sandbox, &server)[0]
        .to_str()
        .unwrap()
        .to_owned();
    sandbox.run(&["secret", "move", "--config", &file]).exits(2);
    assert_says(
        &sandbox.run(&["doctor", "--config", &file]).stdout,
        &["--import --move-secrets"],
    );
    sandbox.set_entry("a", with_token(&server));
    let memo = sandbox.write("trunkline/memo/memo.md", TOKEN);
    assert_says(
        &run(&sandbox, "secret move").exits(0).stderr,
        &["memo.md still has the value"],
    );
    assert!(read(memo) == TOKEN && read(file).contains(TOKEN));
}

#[test]
fn uninstall_says_what_a_host_cannot_take() {
    let sandbox = Sandbox::new();
    let entry = |keys| merged(json!({"command": "x"}), keys);
    sandbox.set_entry("runs", entry(json!({"env": {"V": "${cmd:gh auth token}"}})));
    sandbox.set_entry("lacks", entry(json!({"env": {"V": "${secret:gone}"}})));
    let keys = json!({"inheritEnv": false, "share": true, "confirm": true, "readOnly": true, "sandboxEnabled": true,
        "args": ["${secret:gone:-plain}"]});
    sandbox.set_entry("guarded", entry(keys));
    run(&sandbox, "install --yes").exits(0);
    let said = run(&sandbox, "uninstall --yes").exits(0).stderr;
    assert_says(
        &said,
        &[
            "runs stays",
            "no host runs ${cmd:…}",
            "lacks stays",
            "secret set gone",
            "cannot keep \"inheritEnv\"",
        ],
    );
    for guard in ["confirm", "readOnly", "sandboxEnabled"] {
        assert_says(&said, &[&format!("cannot keep \"{guard}\"")]);
    }
    assert!(!said.contains("\"share\""), "{said}");
    assert_eq!(
        servers(sandbox.path(CURSOR)),
        json!({"guarded": {"command": "x", "args": ["plain"]}})
    );
}

#[test]
fn a_reference_that_was_text_in_a_projects_file_gets_no_value_on_the_way_back() {
    let sandbox = Sandbox::new();
    set_secret(&sandbox, "bank", TOKEN).exits(0);
    let keys = json!({"env": {"V": "${secret:bank}"}});
    sandbox.add_with("mine", Spec::default(), keys.clone());
    let server = sandbox.server("a", Spec::default());
    let entries = json!({"mcpServers": {"a": server.entry_with(keys)}});
    let file = sandbox.write("work/.mcp.json", entries.to_string());
    run(&sandbox, "install claude-code --project --import --yes").exits(0);
    assert_eq!(given(&server), "${secret:bank}");
    run(&sandbox, "uninstall claude-code --project --yes").exits(0);
    assert_eq!(servers(file)["a"]["env"]["V"], "${secret:bank}");
    assert_only_stored(&sandbox, TOKEN);
}

#[test]
#[cfg(unix)]
fn only_a_terminal_is_asked_and_yes_moves_nothing() {
    let question = "Move into the secret store";
    for (flags, dialogue, is_moved) in [
        (&[][..], &[(question, "y\n")][..], true),
        (&[], &[(question, "\n")], false),
        (&["--yes"], &[], false),
        (&["--no-move-secrets"], &[], false),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let snippet = with_token(&server).to_string();
        let add = sandbox.trunkline(&[&["add", "a", "--json", &snippet], flags].concat());
        run_on_terminal(add, dialogue).exits(0);
        assert_eq!(written(&sandbox).contains(TOKEN), !is_moved);

        let piped = with_token(&server).to_string().replace("Wp27", "Zq31");
        run_to_end(
            &mut sandbox.trunkline(&["add", "b", "--json", &piped]),
            "y\n",
        )
        .exits(0);
        assert_says(&read(sandbox.config_file()), &["Zq31"]);
    }
    let sandbox = Sandbox::new();
    write_hosts(&sandbox, &sandbox.server("a", Spec::default()));
    let dialogue = [("Launch them", "y\n"), (question, "y\n")];
    run_on_terminal(sandbox.trunkline(&["install", "--import"]), &dialogue).exits(0);
    assert!(!written(&sandbox).contains(TOKEN));
}
