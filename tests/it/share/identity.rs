//! Which windows share a process, and what of the first one it gets.

use serde_json::json;

use super::*;

fn window_with(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Host {
    let mut command = sandbox.trunkline(&["serve"]);
    Host::spawn(command.envs(variables.iter().copied()), Era::Legacy).initialized()
}

#[test]
fn sharing_is_off_unless_it_is_chosen() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let [mut one, mut two] = [sandbox.host(), sandbox.host()];
    assert_ne!(one.pid_behind("a_echo"), two.pid_behind("a_echo"));
    assert!(!sandbox.path("trunkline/brokers").exists());
}

#[test]
fn a_declared_variable_or_a_proxy_keeps_windows_apart_and_no_other_does() {
    let (sandbox, server) = shared_with(Spec::default(), json!({"env": {"TOKEN": "${KEY}"}}));
    let mut all = [
        &[("KEY", "x"), ("WINDOW", "1"), ("TERM", "dumb")][..],
        &[("KEY", "x"), ("WINDOW", "2")],
        &[("KEY", "y")],
        &[("KEY", "x"), ("HTTPS_PROXY", "http://127.0.0.1:9")],
    ]
    .map(|variables| window_with(&sandbox, variables));
    let [first, same, other_key, proxied] =
        all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert!(first == same && first != other_key && first != proxied && other_key != proxied);
    for launch in server.launches() {
        assert_eq!(
            launch.env["TOKEN"],
            if launch.pid == other_key { "y" } else { "x" }
        );
        assert_eq!(
            launch.env.contains_key("HTTPS_PROXY"),
            launch.pid == proxied
        );
        assert!(!launch.env.contains_key("WINDOW") && !launch.env.contains_key("KEY"));
        assert_eq!(launch.cwd, sandbox.path("home"));
    }
}

#[test]
fn a_variable_in_codexs_env_vars_counts_as_declared() {
    let keys = json!({"env_vars": ["KEY", "OWN", "UNSET"], "env": {"OWN": "entry"}});
    let (sandbox, server) = shared_with(Spec::default(), keys);
    let mut all =
        ["x", "x", "y"].map(|key| window_with(&sandbox, &[("KEY", key), ("OWN", "window")]));
    let [first, same, other] = all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert!(first == same && first != other);
    for launch in server.launches() {
        let key = if launch.pid == other { "y" } else { "x" };
        assert_eq!(launch.env["KEY"], key);
        assert_eq!(launch.env["OWN"], "entry");
        assert!(!launch.env.contains_key("UNSET"));
    }
}

#[test]
fn hosts_that_offer_different_things_get_a_process_each() {
    let (sandbox, _server) = shared(Spec::default());
    let mut all = [
        json!({"sampling": {}, "elicitation": {}}),
        json!({"elicitation": {}, "roots": {}, "sampling": {}}),
        json!({"elicitation": {}}),
    ]
    .map(|capabilities| {
        let mut window = sandbox.serve(Era::Legacy);
        window.capabilities = capabilities;
        window.initialized()
    });
    let [first, reordered, poorer] = all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert!(first == reordered && first != poorer);
}

#[test]
fn a_workspace_shares_within_its_folder_however_the_host_names_it() {
    let (sandbox, server) = shared_with(Spec::default(), json!({"share": "workspace"}));
    let [p, q] = ["项目", "q"].map(|name| {
        sandbox
            .write(&format!("{name}/file"), "")
            .parent()
            .unwrap()
            .to_owned()
    });
    let mut named = [&p, &q].map(|folder| {
        window_with(
            &sandbox,
            &[("WORKSPACE_FOLDER_PATHS", folder.to_str().unwrap())],
        )
    });
    let [in_p, in_q] = named.each_mut().map(|window| window.pid_behind("a_echo"));

    let mut command = sandbox.trunkline(&["serve"]);
    let mut by_roots =
        Host::spawn(command.current_dir(sandbox.path("home")), Era::Legacy).initialized();
    let request = by_roots.expect("roots/list");
    let uri = url::Url::from_file_path(&p).unwrap();
    by_roots.answer(&request, json!({"roots": [{"uri": uri.as_str()}]}));
    assert_eq!(by_roots.pid_behind("a_echo"), in_p);

    let launches = server.launches();
    let folder = |pid| {
        &launches
            .iter()
            .find(|launch| launch.pid == pid)
            .unwrap()
            .cwd
    };
    assert_eq!((launches.len(), folder(in_p), folder(in_q)), (2, &p, &q));
}

#[test]
fn windows_that_name_no_project_do_not_share_a_workspaces_server() {
    let (sandbox, _server) = shared_with(Spec::default(), json!({"share": "workspace"}));
    let mut all = [(); 2].map(|()| {
        let mut command = sandbox.trunkline(&["serve"]);
        Host::spawn(command.current_dir(sandbox.path("home")), Era::Modern)
    });
    let [one, two] = all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert_ne!(one, two);
}

#[test]
fn the_broker_is_found_from_a_long_chinese_home_whatever_the_host_strips() {
    let (sandbox, _server) = shared(Spec::default());
    let home = sandbox.path(&["很长的用户名"; 12].join("/"));
    std::fs::create_dir_all(&home).unwrap();
    let mut all = [true, false].map(|is_stripped| {
        let mut command = sandbox.trunkline(&["serve", "--config"]);
        command
            .arg(sandbox.config_file())
            .env("HOME", &home)
            .env("USERPROFILE", &home);
        command.env_remove("TRUNKLINE_HOME");
        for name in ["XDG_RUNTIME_DIR", "XDG_STATE_HOME", "TMPDIR", "TEMP", "TMP"] {
            match is_stripped {
                true => command.env_remove(name),
                false => command.env(name, sandbox.path("work")),
            };
        }
        Host::spawn(&mut command, Era::Legacy).initialized()
    });
    let [one, two] = all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert_eq!(one, two);
}

#[test]
fn an_unshared_server_can_be_kept_from_the_environment_too() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with(
        "a",
        Spec::default(),
        json!({"inheritEnv": false, "env": {"MINE": "1"}}),
    );
    window_with(
        &sandbox,
        &[
            ("OTHER_TOKEN", "x"),
            ("LC_ALL", "C.UTF-8"),
            ("https_proxy", "p"),
        ],
    )
    .pid_behind("a_echo");
    let names = Vec::from_iter(
        server.launches()[0]
            .env
            .keys()
            .map(|name| name.to_uppercase()),
    );
    let has = ["MINE", "PATH", "LC_ALL", "HTTPS_PROXY", "OTHER_TOKEN"]
        .map(|name| names.iter().any(|own| own == name));
    assert_eq!(has, [true, true, true, true, false], "{names:?}");
}
