//! A change to a file of `watch` restarts its server.

use serde_json::{Value, json};

use super::{TOOLS_CHANGED, broken};
use crate::support::*;

const SOURCE: &str = "work/src/a.py";

/// The server `a`, with `work` as its folder.
fn add(sandbox: &Sandbox, spec: Spec, keys: Value) -> TestServer {
    sandbox.write(SOURCE, "");
    let usual = json!({"cwd": sandbox.path("work"), "watch": ["src/**/*.py"]});
    sandbox.add_with("a", spec, merged(usual, keys))
}

fn watching(keys: Value) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = add(&sandbox, Spec::default(), keys);
    let host = watchful_host(&sandbox);
    (sandbox, server, host)
}

/// A gateway that has taken its first look at the files, since a touch has restarted `a`.
fn watchful_host(sandbox: &Sandbox) -> Host {
    let mut host = sandbox.host();
    wait_for("the first restart", || {
        sandbox.write(SOURCE, format!("{:?}", std::time::Instant::now()));
        allow_time_for_unwanted_events();
        host.status_of("a")["restarts"] != 0
    });
    settled_pid(&mut host);
    host
}

fn settled_pid(host: &mut Host) -> u32 {
    wait_for_some("the restarts to end", || {
        let pid = host.pid_behind("a_echo");
        (0..3).for_each(|_| allow_time_for_unwanted_events());
        (host.pid_behind("a_echo") == pid).then_some(pid)
    })
}

#[track_caller]
fn assert_restarts<T>(host: &mut Host, what: &str, change: impl FnOnce() -> T) {
    let old = host.pid_behind("a_echo");
    change();
    wait_for(what, || host.pid_behind("a_echo") != old);
}

#[test]
fn any_kind_of_save_counts_also_in_a_new_folder() {
    let (sandbox, _, mut host) = watching(json!({}));
    let (source, deep) = (sandbox.path(SOURCE), "work/src/new/deep/b.py");
    assert_restarts(&mut host, "in place", || sandbox.write(SOURCE, "1"));
    assert_restarts(&mut host, "by rename", || save_by_rename(&source, "2"));
    assert_restarts(&mut host, "a new folder", || sandbox.write(deep, "1"));
    assert_restarts(&mut host, "in that folder", || sandbox.write(deep, "2"));
    let (src, moved) = (sandbox.path("work/src"), sandbox.path("work/moved"));
    assert_restarts(&mut host, "a folder's loss", || {
        std::fs::rename(&src, &moved).unwrap()
    });
    assert_restarts(&mut host, "its return", || {
        std::fs::rename(&moved, &src).unwrap()
    });
    assert_restarts(&mut host, "in it again", || sandbox.write(SOURCE, "3"));
    // Wine reports no save in the subfolders of a folder that has been renamed.
    if cfg!(unix) {
        assert_restarts(&mut host, "deep in it again", || sandbox.write(deep, "3"));
    }
    assert_restarts(&mut host, "a removal", || {
        std::fs::remove_file(&source).unwrap()
    });
}

#[test]
fn a_save_counts_deep_in_folders_that_were_there_before() {
    let (sandbox, deep) = (Sandbox::new(), "work/src/old/deep/b.py");
    sandbox.write(deep, "1");
    add(&sandbox, Spec::default(), json!({}));
    let mut host = watchful_host(&sandbox);
    assert_restarts(&mut host, "a deep save", || sandbox.write(deep, "2"));
}

#[test]
fn a_burst_ends_with_the_last_code_and_an_open_call_finishes() {
    let (sandbox, server, mut host) = watching(json!({}));
    let (old, before) = (server.pid(), server.launches().len());
    let open = host.start("a_run", [Step::wait_for("finish")]);
    host.sync();
    for number in 0..30 {
        server.set(Spec::default().with_tools(["echo", &format!("v{number}")]));
        sandbox.write(&format!("work/src/{number}.py"), "");
    }
    host.wait_for_tool("a_v29");
    assert!(server.launches().len() < before + 10);
    sandbox.open_gate("finish");
    assert_eq!(host.reply(open).structured()["pid"], old);
}

#[test]
fn an_edit_during_a_start_is_not_lost() {
    let (sandbox, server, mut host) = watching(json!({}));
    server.set(Spec::default().on_start([Step::open("began"), Step::wait_for("go")]));
    sandbox.write(SOURCE, "1");
    sandbox.wait_for_gate("began");
    let outdated = server.pid();
    sandbox.write(SOURCE, "2");
    sandbox.open_gate("go");
    wait_for("a later process", || {
        server.pid() != outdated && host.pid_behind("a_echo") == server.pid()
    });
}

#[test]
fn a_broken_edit_is_reported_everywhere_until_the_next_good_one() {
    let (sandbox, server, mut host) = watching(json!({}));
    let old = host.pid_behind("a_echo");
    server.set(broken());
    sandbox.write(SOURCE, "broken");
    host.wait_for_stderr("keeps serving");
    assert_mentions(&host.stderr(), &["SyntaxError"]);
    assert_mentions(&host.status().text(), &["restart failed", "SyntaxError"]);
    for command in [&["status"][..], &["transcript", "show", "--errors"]] {
        wait_for(command[0], || {
            sandbox.run(command).stdout.contains("SyntaxError")
        });
    }
    assert_eq!(host.pid_behind("a_echo"), old);

    server.set(Spec::default().with_tools(["fixed"]));
    sandbox.write(SOURCE, "fixed");
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["a_fixed"]);
    assert!(host.status_of("a")["lastFailure"].is_null());
}

#[test]
fn a_lazy_servers_list_follows_edits_also_those_made_with_no_gateway() {
    let sandbox = Sandbox::new();
    let server = add(&sandbox, Spec::default(), json!({"lazy": true}));
    let mut host = sandbox.host();
    wait_for("its sleep", || host.status_of("a")["state"] == "asleep");
    host.finish();
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    allow_time_for_unwanted_events();
    assert_eq!(server.launches().len(), 1);
    server.set(Spec::default().with_tools(["second"]));
    sandbox.write(SOURCE, "2");
    host.expect(TOOLS_CHANGED);
    assert_eq!(host.names("tools"), ["a_second"]);
    host.finish();

    server.set(Spec::default().with_tools(["third"]));
    sandbox.write(SOURCE, "third");
    let mut host = sandbox.host();
    host.wait_for_tool("a_third");
    wait_for("its sleep", || host.status_of("a")["state"] == "asleep");
}

#[test]
fn what_tools_and_servers_write_restarts_nothing() {
    let (sandbox, _, mut host) = watching(json!({"watch": ["**", "!dist"]}));
    let old = host.pid_behind("a_echo");
    for file in [
        "src/__pycache__/a.pyc",
        "a.log",
        "dist/a.js",
        ".git/HEAD",
        "node_modules/x/a.js",
    ] {
        sandbox.write(&format!("work/{file}"), "");
    }
    assert_eq!(settled_pid(&mut host), old);
}

#[test]
fn a_server_that_writes_a_match_at_each_start_does_not_restart_for_ever() {
    let sandbox = Sandbox::new();
    // Each launch appends to its journal.
    let keys = json!({"watch": ["src", sandbox.path("servers/*.journal")]});
    add(&sandbox, Spec::default(), keys);
    let mut host = sandbox.host();
    wait_for("the warning", || {
        host.echo("a_echo", "journalled");
        host.stderr().contains("a.journal changes after each start")
    });
    settled_pid(&mut host);
    assert_restarts(&mut host, "an edit", || sandbox.write(SOURCE, "1"));
}

#[test]
fn a_source_file_that_each_start_changes_does_not_restart_for_ever() {
    let sandbox = Sandbox::new();
    // A file that is named counts as source.
    let keys = json!({"watch": ["src", sandbox.path("servers/a.journal")]});
    add(&sandbox, Spec::default(), keys);
    let mut host = sandbox.host();
    wait_for("the first restart", || {
        host.echo("a_echo", "journalled");
        host.status_of("a")["restarts"] != 0
    });
    host.wait_for_stderr("a.journal changes during each start");
}

#[test]
fn the_gateways_own_files_restart_nothing() {
    let (_sandbox, _, mut host) = watching(json!({"watch": ["src", "../trunkline/*/**"]}));
    let old = host.pid_behind("a_echo");
    assert_eq!(settled_pid(&mut host), old);
    assert!(!host.stderr().contains("each start"), "{}", host.stderr());
}

#[test]
fn the_key_applies_at_once_also_as_vs_code_spells_it() {
    let (sandbox, server, mut host) = watching(json!({}));
    let old = host.pid_behind("a_echo");
    let keys = json!({"cwd": sandbox.path("work"), "dev": {"watch": "*.js"}});
    sandbox.set_entry("a", server.entry_with(keys));
    let said = host.wait_for_stderr("matches no file yet");
    assert_mentions(&said, &[sandbox.path("work").to_str().unwrap()]);
    sandbox.write(SOURCE, "no longer watched");
    assert_eq!(settled_pid(&mut host), old);
    assert_restarts(&mut host, "an edit", || sandbox.write("work/a.js", ""));
}

#[test]
fn with_no_cwd_globs_start_at_the_scripts_project_or_else_the_workspace() {
    let sandbox = Sandbox::new();
    sandbox.write("home/app/pyproject.toml", "");
    let script = sandbox.path("home/app/src/server.py");
    for (id, script) in [("absolute", &*script), ("relative", "server.py".as_ref())] {
        let server = sandbox.server(id, Spec::default());
        let keys = json!({"args": [server.spec_file, script], "watch": "*.none"});
        sandbox.set_entry(id, server.entry_with(keys));
    }
    let host = sandbox.host();
    for (id, folder) in [("absolute", "home/app"), ("relative", "work")] {
        let folder = sandbox.path(folder).display().to_string();
        host.wait_for_stderr(&format!(
            "{id}: \"watch\" matches no file yet; its globs start at {folder}"
        ));
    }
}

#[test]
fn a_bad_value_stops_that_entry_alone() {
    let sandbox = Sandbox::new();
    sandbox.add_with("good", Spec::default(), json!({"watch": false}));
    let bad = [
        (json!(true), "a list of globs"),
        (json!({"a": 1}), "a list of globs"),
        (json!(["a.py", "src/**.py"]), "src/**.py"),
        (json!("*.{js"), "*.{js"),
    ];
    for (number, (value, _)) in bad.iter().enumerate() {
        sandbox.add_with(
            &format!("bad{number}"),
            Spec::default(),
            json!({"watch": value}),
        );
    }
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["good_echo", "good_run"]);
    for (number, (_, named)) in bad.iter().enumerate() {
        let status = host.status_of(&format!("bad{number}"));
        assert_mentions(
            status["lastFailure"]["cause"].as_str().unwrap(),
            &["\"watch\"", named],
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_gateway_has_one_inotify_instance_and_no_watch_among_dependencies() {
    let sandbox = Sandbox::new();
    for number in 0..100 {
        for folder in ["node_modules", ".venv", ".git", "target"] {
            sandbox.write(&format!("work/{folder}/{number}/a.py"), "");
        }
    }
    add(
        &sandbox,
        Spec::default(),
        json!({"watch": "**/*.py", "pin": true}),
    );
    let mut host = watchful_host(&sandbox);
    host.request("resources/subscribe", json!({"uri": "memo://memo"}))
        .result();
    let descriptors = std::fs::read_dir(format!("/proc/{}/fdinfo", host.pid())).unwrap();
    let texts = descriptors.filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok());
    let watches = texts.map(|text| text.matches("inotify wd:").count());
    let watches = Vec::from_iter(watches.filter(|count| *count > 0));
    assert!(matches!(watches[..], [..=10]), "{watches:?}");
}

#[test]
fn past_the_limit_it_warns_and_watches_the_nearest_folders() {
    let sandbox = Sandbox::new();
    for number in 0..2000 {
        std::fs::create_dir_all(sandbox.path(&format!("work/src/many/{number}"))).unwrap();
    }
    add(&sandbox, Spec::default(), json!({}));
    let mut host = sandbox.host();
    host.wait_for_stderr("over 2000 folders");
    assert_restarts(&mut host, "an edit", || sandbox.write(SOURCE, "1"));
}
