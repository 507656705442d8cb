//! Folders and files as people have them.

use serde_json::Value;

use super::*;

#[test]
fn the_folder_is_filled_by_the_first_use_and_not_before() {
    let notes = Notes::empty();
    let mut host = notes.host();
    for kind in ["tools", "resources", "prompts"] {
        assert!(!host.list(kind).is_empty());
    }
    assert!(!notes.0.path(FOLDER).exists());

    let profile: Value = resource_text(&mut host, "memo://profile").parse().unwrap();
    let keys: Vec<_> = profile.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["name", "language", "tone", "learning_goal"]);
    assert_eq!(read(&mut host).text(), notes.memo());
    host.finish();
}

#[test]
fn an_existing_folder_is_adopted_and_gains_no_file_of_ours() {
    let notes = Notes::with_memo("# 我的备忘\n");
    let profile = r#"{"name":"Li",   "extra": 1.0}"#;
    notes.save("profile.json", profile);
    notes.save("index.js", "// the earlier server");
    let before = notes.0.files(FOLDER);
    let mut host = notes.host();
    assert_eq!(resource_text(&mut host, "memo://profile"), profile);
    append(&mut host, "one").text();
    assert_eq!(notes.memo(), "# 我的备忘\n- one\n");
    rewrite(&mut host, "two\n").text();
    assert_eq!(notes.0.files(FOLDER), before);
    assert_eq!(
        std::fs::read_to_string(notes.path("profile.json")).unwrap(),
        profile
    );
}

#[test]
fn line_ends_and_byte_order_marks_are_hidden_from_the_model_and_kept_in_the_file() {
    let cases = [
        ("a\nb\n", "a\nb\n- new\n", "x\ny\n"),
        ("a\nb", "a\nb\n- new\n", "x\ny\n"),
        ("a\r\nb\r\n", "a\r\nb\r\n- new\r\n", "x\r\ny\r\n"),
        (
            "\u{feff}a\r\nb",
            "\u{feff}a\r\nb\r\n- new\r\n",
            "\u{feff}x\r\ny\r\n",
        ),
        ("a\nb\r\n", "a\nb\r\n- new\n", "x\ny\n"),
    ];
    for (saved, appended, rewritten) in cases {
        let notes = Notes::with_memo(saved);
        let mut host = notes.host();
        append(&mut host, "new").text();
        assert_eq!(notes.memo(), appended);
        assert_eq!(read(&mut host).text(), "a\nb\n- new\n");
        rewrite(&mut host, "x\ny\n").text();
        assert_eq!(notes.memo(), rewritten);
    }
}

#[test]
fn an_entry_is_always_one_list_item() {
    let notes = Notes::with_memo("");
    let mut host = notes.host();
    for entry in ["  plain \n", "- marked", "-5 °C", "first\r\n\r\n# second"] {
        let reply = append(&mut host, entry).text();
        assert!(
            reply.contains(notes.path("memo.md").to_str().unwrap()),
            "{reply}"
        );
    }
    assert_eq!(
        notes.memo(),
        "- plain\n- marked\n- -5 °C\n- first\n\n  # second\n"
    );
}

#[test]
fn a_memo_in_another_encoding_is_named_and_left_alone() {
    let (gbk, utf16) = (&b"\xb1\xb8\xcd\xfc\n"[..], &b"\xff\xfea\0\n\0"[..]);
    for saved in [gbk, utf16] {
        let notes = Notes::with_memo(saved);
        let mut host = notes.host();
        for reply in [
            read(&mut host),
            append(&mut host, "x"),
            rewrite(&mut host, "x"),
        ] {
            assert!(
                reply.failure().contains("memo.md is not UTF-8"),
                "{}",
                reply.raw
            );
        }
        assert_eq!(std::fs::read(notes.path("memo.md")).unwrap(), saved);
    }
}

#[test]
fn a_profile_saved_by_notepad_is_still_json() {
    let notes = Notes::empty();
    notes.save("profile.json", "\u{feff}{\r\n\"name\": \"Li\"\r\n}");
    let profile: Value = resource_text(&mut notes.host(), "memo://profile")
        .parse()
        .unwrap();
    assert_eq!(profile["name"], "Li");
}

#[test]
fn a_broken_profile_is_located_and_stops_nothing_else() {
    let notes = Notes::with_memo("- kept\n");
    notes.save("profile.json", "{\n  \"name\": \"Li\"，\n}");
    let mut host = notes.host();
    let refusal = host.read("memo://profile")["error"]["message"].to_string();
    assert!(
        refusal.contains("profile.json is not valid JSON")
            && refusal.contains("， is full-width punctuation at line 2, column 15"),
        "{refusal}"
    );
    let request = review(&mut host);
    assert!(
        ["\"Li\"", "- kept", "line 2"]
            .iter()
            .all(|part| request.contains(part)),
        "{request}"
    );
    append(&mut host, "more").text();
}

#[test]
fn a_file_in_place_of_the_folder_is_explained() {
    let notes = Notes::empty();
    notes.0.write(FOLDER, "not a folder");
    let failure = read(&mut notes.host()).failure();
    assert!(
        failure.contains("could not create") && failure.contains("--dir"),
        "{failure}"
    );
}

#[test]
fn the_folder_may_be_left_out_or_begin_with_a_tilde() {
    let sandbox = Sandbox::new();
    for (args, file) in [
        (&["memo"][..], "trunkline/memo/memo.md"),
        (&["memo", "--dir", "~/notes"], "home/notes/memo.md"),
        (&["memo", "--dir", "notes"], "work/notes/memo.md"),
    ] {
        let mut host = Host::spawn(&mut sandbox.trunkline(args), Era::Legacy).initialized();
        append(&mut host, "here").text();
        assert!(
            std::fs::read_to_string(sandbox.path(file))
                .unwrap()
                .ends_with("- here\n")
        );
    }
}

#[cfg(unix)]
#[test]
fn a_linked_memo_stays_a_link() {
    let notes = Notes::empty();
    notes.save("profile.json", "{}");
    let real = notes.0.write("home/synced/journal.md", "");
    std::os::unix::fs::symlink(&real, notes.path("memo.md")).unwrap();
    append(&mut notes.host(), "linked").text();
    assert!(notes.path("memo.md").is_symlink());
    assert_eq!(std::fs::read_to_string(real).unwrap(), "- linked\n");
}
