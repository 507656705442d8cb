//! A terminal and a packaged host see the same files, and those of release 0.1.0 are found.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::support::*;

const ROAMING: &str = "home/AppData/Roaming/trunkline";
const LOCAL: &str = "home/AppData/Local/trunkline";
const PACKAGE: &str = "home/AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache";

fn run(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut command = sandbox.trunkline(args);
    run_to_end(command.env_remove("TRUNKLINE_HOME"), "")
        .exits(0)
        .stdout
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn nothing_is_written_under_app_data() {
    let sandbox = Sandbox::new();
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    run(&sandbox, &["add", "a", "--", &program, &spec]);
    run(&sandbox, &["call", "geek-memo_append_memo", "entry=hi"]);
    assert_mentions(
        &text(sandbox.path("home/.trunkline/config.json")),
        &["\"a\""],
    );
    assert_mentions(
        &text(sandbox.path("home/.trunkline/memo/memo.md")),
        &["- hi"],
    );
    assert!(!sandbox.path("home/AppData").exists());
}

#[test]
fn the_releases_config_stays_in_use_and_its_other_files_move() {
    let redirected = ["Roaming", "Local"].map(|name| format!("{PACKAGE}/{name}/trunkline"));
    for [roaming, local] in [[ROAMING, LOCAL].map(String::from), redirected] {
        let (sandbox, released) = (Sandbox::new(), crate::released::released_home());
        let mut moved = Vec::new();
        for file in released.files("trunkline") {
            let name = file.strip_prefix(released.path("trunkline")).unwrap();
            let is_config = name == Path::new("config.json");
            let root = if is_config || name.starts_with("memo") {
                &roaming
            } else {
                &local
            };
            sandbox.write(&format!("{root}/{}", name.display()), text(&file));
            moved.extend((!is_config).then(|| (name.to_owned(), text(&file))));
        }
        run(&sandbox, &["disable", "local"]);
        let config = sandbox.path(&format!("{roaming}/config.json"));
        assert_mentions(&text(&config), &["\"disabled\": true"]);
        assert_eq!(sandbox.files("home/AppData"), [config]);
        assert_eq!(moved.len(), 8);
        for (name, content) in moved {
            assert_eq!(text(sandbox.path("home/.trunkline").join(name)), content);
        }
        assert_mentions(
            &run(&sandbox, &["transcript", "list"]),
            &["20261226-123305"],
        );
    }
}

#[test]
fn of_two_memos_the_newer_is_used_and_the_older_becomes_a_backup() {
    let places = [ROAMING.to_owned(), format!("{PACKAGE}/Roaming/trunkline")];
    for older in 0..2 {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("{}/memo/memo.md", places[1 - older]), "newer");
        let file = sandbox.write(&format!("{}/memo/memo.md", places[older]), "older");
        let file = fs::File::options().write(true).open(file);
        file.unwrap().set_modified(UNIX_EPOCH).unwrap();
        assert_eq!(
            run(&sandbox, &["call", "geek-memo_read_memo"]).trim(),
            "newer"
        );
        let backups = sandbox.files("home/.trunkline/backups");
        assert_eq!(Vec::from_iter(backups.iter().map(text)), ["older"]);
    }
}

#[test]
fn a_memo_that_is_open_meanwhile_is_found_and_not_brought_back_later() {
    let sandbox = Sandbox::new();
    let old = sandbox.write(&format!("{ROAMING}/memo/memo.md"), "old\n");
    let viewer = hold_open(&old, Sharing::ReadAndWrite);
    run(&sandbox, &["call", "geek-memo_append_memo", "entry=new"]);
    drop(viewer);
    let memo = run(&sandbox, &["call", "geek-memo_read_memo"]);
    assert_eq!(memo.trim(), "old\n- new");
    assert!(!old.exists());
}

#[test]
fn nothing_is_moved_from_under_a_running_gateway() {
    let sandbox = Sandbox::new();
    let old = sandbox.write(&format!("{ROAMING}/memo/memo.md"), "old\n");
    let running = fs::File::open(sandbox.write(&format!("{LOCAL}/run/1.lock"), "")).unwrap();
    running.lock().unwrap();
    run(&sandbox, &["call", "geek-memo_append_memo", "entry=new"]);
    assert_mentions(&text(&old), &["- new"]);
    drop(running);
    let memo = run(&sandbox, &["call", "geek-memo_read_memo"]);
    assert!(memo.contains("- new") && !old.exists());
}

#[test]
fn a_memo_that_the_config_names_stays_beside_it() {
    let sandbox = Sandbox::new();
    let config = r#"{"mcpServers": {"geek-memo": {"dir": "memo/work"}}}"#;
    sandbox.write(&format!("{ROAMING}/config.json"), config);
    sandbox.write(&format!("{ROAMING}/memo/work/memo.md"), "mine");
    let memo = run(&sandbox, &["call", "geek-memo_read_memo"]);
    assert_eq!(memo.trim(), "mine");
}
