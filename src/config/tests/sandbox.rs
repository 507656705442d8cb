use super::*;
use crate::config::Sandbox;

fn sandbox(config: &Config) -> &Sandbox {
    server(config).launch.sandbox().unwrap()
}

fn with_rules(rules: Value) -> Config {
    with_entry(json!({"command": "x", "sandboxEnabled": true, "sandbox": rules}))
}

#[test]
fn a_rule_that_would_not_hold_stops_the_entry() {
    for (rules, said) in [
        (json!(true), "an object"),
        (json!({"fileSystem": {}}), "mean filesystem?"),
        (json!({"denyRead": ["/a"]}), "mean filesystem.denyRead?"),
        (
            json!({"filesystem": {"denyReads": []}}),
            "filesystem.denyRead?",
        ),
        (
            json!({"filesystem": {"allowRead": []}}),
            "allowWrite, denyRead",
        ),
        (json!({"filesystem": {"denyRead": "/a"}}), "a list"),
        (json!({"filesystem": {"denyRead": [""]}}), "no path"),
        (
            json!({"filesystem": {"denyRead": ["/a/*.{b,c}"]}}),
            "no path",
        ),
        (
            json!({"filesystem": {"denyRead": ["${UNSET_FOLDER}/a"]}}),
            "not set",
        ),
        (
            json!({"network": {"deniedDomains": ["https://a.example"]}}),
            "no domain",
        ),
        (json!({"network": {"allowedDomains": ["*"]}}), "no domain"),
    ] {
        let config = with_rules(rules.clone());
        let Problem { cause, hint, .. } = problem(&config);
        assert!(
            format!("{cause} {hint}").contains(said),
            "{rules}: {cause} {hint}"
        );
    }
}

#[test]
fn no_entry_seems_sandboxed_when_it_is_not() {
    let rules = json!({"filesystem": {"denyRead": ["~/.ssh"]}});
    let without_flag = with_entry(json!({"command": "x", "sandbox": rules}));
    assert!(
        problem(&without_flag)
            .cause
            .contains("without \"sandboxEnabled\"")
    );
    let remote = with_entry(json!({"url": "https://a.example", "sandboxEnabled": true}));
    assert!(problem(&remote).cause.contains("can be sandboxed"));
    let memo = read(json!({"mcpServers": {"geek-memo": {"sandboxEnabled": true}}}).to_string());
    assert_eq!(memo.servers().count(), 0);
    assert_warns(
        &with_entry(json!({"command": "x", "sandboxed": true})),
        "\"sandboxEnabled\"?",
    );

    let servers = json!({"a": {"command": "x"}, "b": {"command": "x", "sandboxEnabled": false}});
    let root = json!({"mcpServers": servers, "trunkline": {"defaults": {"sandbox": rules}}});
    let config = read(root.to_string());
    assert_warns(&config, "a: it runs with no sandbox");
    assert_eq!((config.warnings.len(), config.servers().count()), (1, 3));
}

#[test]
fn a_default_sandbox_is_for_programs_alone() {
    let servers = json!({"a": {"command": "x"}, "far": {"url": "https://a.example"}});
    let root = json!({"mcpServers": servers, "trunkline": {"defaults": {"sandboxEnabled": true}}});
    let config = read(root.to_string());
    let sandboxed = config.servers().map(|it| it.launch.sandbox().is_some());
    assert_eq!(Vec::from_iter(sandboxed), [false, true, false]);
}

#[test]
fn denials_add_up_and_permissions_are_replaced() {
    let folder = Folder::new();
    let rules =
        |name: &str| json!({"network": {"allowedDomains": [name], "deniedDomains": [name]}});
    let first = json!({
        "servers": {"a": {"command": "x", "sandboxEnabled": true, "sandbox": rules("own.example")}},
        "trunkline": {"defaults": {"sandbox": rules("default.example")}},
        "sandbox": rules("file.example"),
    });
    let lifting = json!({"servers": {"a": {"sandbox": {"network": {"deniedDomains": null}}}}});
    let files = [("1.json", first), ("2.json", lifting)];
    let files = files.map(|(name, root)| folder.write(name, root.to_string()));
    let config = folder.load(files.to_vec());
    assert_eq!(sandbox(&config).allowed_domains, ["own.example"]);
    let denied = ["default.example", "file.example", "own.example"];
    assert_eq!(sandbox(&config).denied_domains, denied);
    assert_warns(
        &config,
        "\"allowedDomains\" in the top-level \"sandbox\" is ignored",
    );
    assert!(sandbox(&config).own.config_files.starts_with(&files));
}

#[test]
fn paths_start_where_the_server_does_and_env_files_are_closed() {
    let folder = Folder::new();
    let [own, other] = ["own.env", "other.env"].map(|name| folder.write(name, ""));
    let paths = json!({"allowWrite": ["out/**"], "denyRead": ["${workspaceFolder}/**/*.pem"]});
    let entry = json!({"command": "x", "cwd": "app", "envFile": own, "sandboxEnabled": true, "sandbox": {"filesystem": paths}});
    let servers = json!({"a": entry, "b": {"command": "x", "envFile": other}});
    let config = folder.read(json!({"mcpServers": servers}).to_string());
    let (sandbox, root) = (sandbox(&config), folder.0.path());
    assert_eq!(sandbox.allow_write, [root.join("app/out")]);
    assert_eq!(
        sandbox.deny_read,
        [crate::files::resolve(root).join("project/**/*.pem")]
    );
    assert!(sandbox.own.read_only.contains(&own));
    assert_eq!(sandbox.own.other_env_files, [other]);
}

#[test]
fn a_command_with_no_sandbox_keeps_its_cache_key() {
    let config = with_entry(json!({"command": "x"}));
    assert!(json!(command(&config)).get("sandbox").is_none());
    let config = with_rules(json!({"filesystem": {"denyRead": ["~/.ssh"]}}));
    let copy: Command = serde_json::from_value(json!(command(&config))).unwrap();
    assert_eq!(&copy, command(&config));
}
