use serde_json::json;

use super::{assert_says, read, servers};
use crate::support::*;

const FILE: &str = "\u{feff}// 我的\r\n{\r\n\t\"servers\": {\r\n\t\t\"gitlab\": { \"command\": \"x\" }, // work\r\n\t\t\"b\": {\r\n\t\t\t\"command\": \"y\",\r\n\t\t},\r\n\t},\r\n}\r\n";

#[test]
fn disabling_and_enabling_give_back_the_same_bytes() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("trunkline/config.json", FILE);
    for id in ["gitlab", "b", "geek-memo"] {
        assert_says(
            &sandbox.run(&["disable", id]).exits(0).stderr,
            &["config.json", "backup"],
        );
        assert_eq!(read(&file).matches("\"disabled\": true").count(), 1);
        assert_says(&sandbox.run(&["disable", id]).exits(0).stderr, &["already"]);
        sandbox.run(&["enable", id]).exits(0);
        assert_eq!(read(&file), FILE);
    }
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_the_link_and_the_mode_and_leaves_a_private_backup() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    let real = sandbox.write("home/dot files/配置.json", FILE);
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("../home/dot files/配置.json", sandbox.config_file()).unwrap();
    sandbox.run(&["remove", "gitlab"]).exits(0);

    let mode = |file: &std::path::Path| file.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        read(&real),
        FILE.replace("\"gitlab\": { \"command\": \"x\" }, ", "")
    );
    assert!(sandbox.config_file().is_symlink());
    assert_eq!((mode(&real), sandbox.files("home").len()), (0o640, 1));
    let backup = &sandbox.files("trunkline/backups")[0];
    assert_eq!((read(backup).as_str(), mode(backup)), (FILE, 0o600));
}

#[test]
fn edits_at_the_same_time_all_land() {
    let sandbox = Sandbox::new();
    let ids: Vec<String> = (0..12).map(|number| format!("s{number}")).collect();
    ids.iter()
        .for_each(|id| sandbox.set_entry(id, json!({"command": "x"})));
    std::thread::scope(|threads| {
        for id in &ids {
            threads.spawn(|| sandbox.run(&["remove", id]).exits(0));
        }
    });
    assert_eq!(servers(sandbox.config_file()), json!({}));
}

#[test]
fn a_file_that_does_not_parse_is_never_overwritten() {
    let sandbox = Sandbox::new();
    let broken = FILE.replace("\"x\"", "“x”");
    let file = sandbox.write("trunkline/config.json", &broken);
    for args in [
        &["remove", "b"][..],
        &["disable", "b"],
        &["add", "c", "--force", "--", "x"],
    ] {
        assert_says(
            &sandbox.run(args).exits(1).stderr,
            &["line 4", "curly quote"],
        );
        assert_eq!(read(&file), broken);
    }
}

#[test]
fn a_wrong_name_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/config.json", FILE);
    assert_says(
        &sandbox.run(&["remove", "gitlba"]).exits(1).stderr,
        &["did you mean gitlab?"],
    );
    assert_says(
        &sandbox.run(&["remove", "geek-memo"]).exits(1).stderr,
        &["disable geek-memo"],
    );
}

#[test]
fn a_project_can_hide_a_users_server_but_not_remove_it() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let before = read(sandbox.config_file());
    let has_it = |args: &[&str]| {
        let mut host = Host::spawn(&mut sandbox.trunkline(args), Era::Legacy).initialized();
        host.names("tools").contains(&"a_echo".to_owned())
    };
    assert_says(
        &sandbox.run(&["disable", "a", "--project"]).exits(0).stderr,
        &["projects"],
    );
    assert!(has_it(&["serve", "--workspace", "../home"]) && !has_it(&["serve", "--project"]));

    sandbox.write("work/src/main.rs", "");
    let mut from_below = sandbox.trunkline(&["enable", "a", "--project"]);
    run_to_end(from_below.current_dir(sandbox.path("work/src")), "").exits(0);
    assert!(has_it(&["serve", "--project"]));
    assert_says(
        &sandbox.run(&["remove", "a", "--project"]).exits(1).stderr,
        &["without --project"],
    );
    assert_eq!(read(sandbox.config_file()), before);
    assert_eq!(sandbox.files("work").len(), 1);
}

#[test]
fn an_edit_never_destroys_a_save_that_is_under_way() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("trunkline/config.json", FILE);
    let mut editor = std::fs::File::create(&file).unwrap();
    let add = || sandbox.run(&["add", "c", "--force", "--", "x"]);
    if cfg!(not(target_os = "macos")) {
        assert_says(&add().exits(1).stderr, &["another program is writing it"]);
    }
    std::thread::scope(|threads| {
        let adding = threads.spawn(add);
        allow_time_for_unwanted_events();
        std::io::Write::write_all(&mut editor, FILE.as_bytes()).unwrap();
        drop(editor);
        adding.join().unwrap().exits(0);
    });
    assert_says(&read(&file), &["\"gitlab\"", "\"b\"", "\"c\""]);
}
