//! Nothing is lost.

use std::fs::File;
use std::io::Write;

use super::*;

fn start_append(host: &mut Host, entry: &str) -> u64 {
    host.send(
        "tools/call",
        json!({ "name": "append_memo", "arguments": { "entry": entry } }),
    )
}

#[test]
fn appends_from_several_servers_all_land_each_in_its_order() {
    let notes = Notes::empty();
    let mut hosts: Vec<_> = (0..4).map(|_| notes.host()).collect();
    let mut calls = Vec::new();
    for number in 0..10 {
        for (writer, host) in hosts.iter_mut().enumerate() {
            calls.push((writer, start_append(host, &format!("{writer}: {number}"))));
        }
    }
    for (writer, id) in calls {
        hosts[writer].reply(id).text();
    }
    let memo = notes.memo();
    for writer in 0..hosts.len() {
        let mark = format!("- {writer}: ");
        let numbers: String = memo
            .lines()
            .filter_map(|line| line.strip_prefix(&mark))
            .collect();
        assert_eq!(numbers, "0123456789");
    }
}

#[test]
fn a_rewrite_names_a_backup_that_holds_the_old_bytes() {
    let old = "\u{feff}old\r\n";
    let notes = Notes::with_memo(old);
    let reply = rewrite(&mut notes.host(), "new").text();
    let [backup] = &notes.0.files("trunkline/backups")[..] else {
        panic!("not one backup")
    };
    for named in [backup, &notes.path("memo.md")] {
        assert!(reply.contains(named.to_str().unwrap()), "{reply}");
    }
    assert_eq!(std::fs::read_to_string(backup).unwrap(), old);
}

#[test]
fn a_rewrite_is_refused_when_the_backup_cannot_be_made() {
    let notes = Notes::with_memo("old");
    notes.0.write("trunkline/backups", "a file is in the way");
    assert!(
        rewrite(&mut notes.host(), "new")
            .failure()
            .contains("could not back up")
    );
    assert_eq!(notes.memo(), "old");
}

#[test]
fn a_rewrite_is_refused_until_an_edit_by_hand_has_been_read() {
    let readings: [fn(&mut Host) -> String; 3] = [
        |host| read(host).text(),
        |host| resource_text(host, "memo://memo"),
        review,
    ];
    for reading in readings {
        let notes = Notes::with_memo("first\n");
        let mut host = notes.host();
        reading(&mut host);
        notes.save("memo.md", "FIRST\n");
        assert!(
            rewrite(&mut host, "stale")
                .failure()
                .contains("has changed since")
        );
        assert_eq!(notes.memo(), "FIRST\n");
        assert!(reading(&mut host).contains("FIRST"));
        rewrite(&mut host, "fresh").text();
        assert_eq!(notes.memo(), "fresh");
    }
}

#[test]
fn own_changes_allow_a_rewrite_but_do_not_hide_those_of_others() {
    let notes = Notes::with_memo("");
    let (mut ours, mut theirs) = (notes.host(), notes.host());
    read(&mut ours).text();
    append(&mut ours, "ours").text();
    rewrite(&mut ours, "polished\n").text();
    rewrite(&mut ours, "polished again\n").text();
    append(&mut theirs, "theirs").text();
    append(&mut ours, "ours").text();
    rewrite(&mut ours, "stale").failure();
    assert_eq!(notes.memo(), "polished again\n- theirs\n- ours\n");
}

#[test]
fn bad_requests_are_explained_and_change_nothing() {
    let notes = Notes::with_memo("kept");
    let mut host = notes.host();
    for (tool, arguments, named) in [
        ("append_memo", json!({}), "`entry`"),
        ("append_memo", json!({ "entry": " \n" }), "`entry` is empty"),
        ("rewrite_memo", json!({ "content": "x" }), "`new_content`"),
        (
            "rewrite_memo",
            json!({ "new_content": null }),
            "`new_content`",
        ),
    ] {
        assert!(host.call(tool, arguments).failure().contains(named));
    }
    assert_eq!(host.call("erase", json!({})).error_code(), -32602);
    assert_eq!(
        host.request("prompts/get", json!({ "name": "x" }))
            .error_code(),
        -32602
    );
    assert_eq!(host.read("memo://other").error_code(), -32002);
    assert_eq!(notes.memo(), "kept");
}

#[test]
fn a_read_only_memo_is_read_and_never_replaced() {
    let notes = Notes::with_memo("kept");
    let mut permissions = notes.path("memo.md").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(notes.path("memo.md"), permissions).unwrap();
    let mut host = notes.host();
    assert!(append(&mut host, "x").failure().contains("read-only"));
    assert!(rewrite(&mut host, "x").failure().contains("read-only"));
    assert_eq!(read(&mut host).text(), "kept");
}

/// Whatever a reader can see is what a kill at that moment would leave.
#[test]
fn the_memo_is_whole_at_every_moment_of_a_write_and_after_a_kill() {
    let old = "a line of the old text\n".repeat(40_000);
    let notes = Notes::with_memo(&old);
    let mut host = notes.host();
    for _ in 0..200 {
        start_append(&mut host, "new");
    }
    let whole_entries = || {
        let memo = notes.memo();
        let added = memo.strip_prefix(&old).expect("the old text is whole");
        assert_eq!(added, "- new\n".repeat(added.lines().count()));
        added.lines().count()
    };
    wait_for("some appends", || whole_entries() >= 10);
    drop(host);
    assert!(whole_entries() >= 10);
    append(&mut notes.host(), "the lock died with its holder").text();
}

#[test]
fn requests_just_before_the_end_of_input_are_carried_out() {
    let notes = Notes::with_memo("");
    let mut host = notes.host();
    let id = start_append(&mut host, "last words");
    host.close_stdin();
    host.reply(id).text();
    assert!(host.wait_for_exit().success());
    assert_eq!(notes.memo(), "- last words\n");
    assert_eq!(run_to_end(&mut notes.command(), "").exits(0).stdout, "");
}

#[test]
fn an_append_during_a_save_in_place_leaves_the_editors_text() {
    let notes = Notes::with_memo("old\n");
    let mut host = notes.host();
    let mut editor = File::create(notes.path("memo.md")).unwrap();
    append(&mut host, "x").text();
    editor.write_all(b"old\ntyped\n").unwrap();
    assert_eq!(notes.memo(), "old\ntyped\n");
}

#[test]
fn an_append_and_a_shells_append_both_land() {
    let notes = Notes::with_memo("old\n");
    let mut host = notes.host();
    let mut shell = File::options()
        .append(true)
        .open(notes.path("memo.md"))
        .unwrap();
    append(&mut host, "x").text();
    shell.write_all(b"typed\n").unwrap();
    assert_eq!(notes.memo(), "old\n- x\ntyped\n");
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_rewrite_is_refused_while_a_save_is_half_done() {
    let notes = Notes::with_memo("old\n");
    let mut host = notes.host();
    let mut editor = File::create(notes.path("memo.md")).unwrap();
    editor.write_all(b"old\n").unwrap();
    assert_mentions(&rewrite(&mut host, "new").failure(), &["another program"]);
    editor.write_all(b"typed\n").unwrap();
    assert_eq!(notes.memo(), "old\ntyped\n");
}
