use proptest::prelude::*;

use super::*;
use crate::config::tests::seeded;
use crate::files::Dirs;

const FILE: &str = r#"// Top.
{
    "mcpServers": {
        // About a.
        "a": { "command": "x" }, // Beside a.

        /* About b. */
        "b": {
            "command": "y" // Inside b.
        }
        // The end.
    }
}
"#;

fn document(text: &str) -> Document {
    Document::new(None, Path::new("test.json"), Some(text.to_owned())).unwrap()
}

fn edited(text: &str, change: impl FnOnce(&mut Document) -> Result<(), Problem>) -> String {
    let mut document = document(text);
    change(&mut document).unwrap();
    document.text
}

#[test]
fn a_new_entry_takes_the_files_style() {
    let add = |text: &str| {
        edited(text, |file| {
            file.set("c", &json!({"args": ["1", "2"]}), "mcpServers")
        })
    };
    let new = "},\n        // The end.\n        \"c\": {\n            \"args\": [\"1\", \"2\"]\n        }\n";
    let expected = FILE.replace("}\n        // The end.\n", new);
    assert_eq!(add(FILE), expected);
    let windows = |text: &str| text.replace('\n', "\r\n").replace("    ", "\t");
    assert_eq!(add(&windows(FILE)), windows(&expected));
    let fresh =
        "{\n  \"mcpServers\": {\n    \"c\": {\n      \"args\": [\"1\", \"2\"]\n    }\n  }\n}\n";
    assert_eq!(add(""), fresh);
    assert_eq!(add("// Mine."), format!("// Mine.\n{fresh}"));
}

#[test]
fn setting_and_removing_a_key_restores_the_text() {
    for id in ["a", "b"] {
        let off = edited(FILE, |file| {
            file.set_key(id, "disabled", Some(&json!(true)))
        });
        assert_eq!(document(&off).get(id).unwrap()["disabled"], true);
        assert_eq!(
            edited(&off, |file| file.set_key(id, "disabled", None)),
            FILE
        );
    }
}

#[test]
fn removing_leaves_the_comments_and_cutting_takes_them() {
    assert_eq!(
        edited(FILE, |file| file.remove("a")),
        FILE.replace("\"a\": { \"command\": \"x\" }, ", "")
    );
    let member_text = document(FILE).member_texts().remove("a").unwrap();
    let moved = "{\n\t\"servers\": {\n\t\t// About a.\n\t\t\"a\": { \"command\": \"x\" } // Beside a.\n\t}\n}";
    assert_eq!(
        edited("{\n\t\"servers\": {}\n}", |file| file
            .append(&[member_text], "")),
        moved
    );
    let (start, end) = (
        FILE.find("// About a").unwrap(),
        FILE.find("/* About b").unwrap(),
    );
    assert_eq!(
        edited(FILE, |file| file.cut(&["a"])),
        [&FILE[..start], &FILE[end..]].concat()
    );
}

#[test]
fn a_section_of_another_shape_is_not_overwritten() {
    let mut file = document(r#"{"mcpServers": [{"command": "x"}]}"#);
    assert!(file.set("a", &json!({}), "mcpServers").is_err() && !file.is_changed());
}

#[test]
fn a_snippet_may_be_any_part_of_a_file() {
    let entry = r#"{"command": "x"}"#;
    for (text, id) in [
        (
            format!("```json\n{{\"mcpServers\": {{\"a\": {entry}}}}}\n```\n"),
            Some("a"),
        ),
        (
            format!("{{\"mcp\": {{\"servers\": {{\"a\": {entry}}}}}}}"),
            Some("a"),
        ),
        (format!("\"mcpServers\": {{\"a\": {entry}}}"), Some("a")),
        (format!("// Add this:\r\n  \"a\": {entry},\r\n"), Some("a")),
        (format!("\u{feff}{entry},"), None),
    ] {
        let expected = (id.map(str::to_owned), json!({"command": "x"}));
        assert_eq!(parse_snippet(&text).unwrap(), [expected], "{text}");
    }
    assert!(parse_snippet("{}").is_err());
}

/// A file with space and numbered comments between any two of its tokens, and ids that may repeat.
fn any_file() -> impl Strategy<Value = String> {
    let gaps = [
        "",
        "",
        " ",
        "\n",
        "\n  ",
        "\n\n\t",
        " // <#>, }\n",
        "\n  // <#>\n  ",
        "/* <#> */",
        "\n/* <#>\n, */ ",
    ];
    let gaps = prop::collection::vec(prop::sample::select(gaps.to_vec()), 80);
    (
        prop::collection::vec(0..4u8, 0..4),
        gaps,
        any::<[bool; 2]>(),
    )
        .prop_map(|(ids, gaps, [trailing, crlf])| {
            let comma = if trailing { "," } else { "" };
            let entry = |id| {
                format!("\"s{id}\" : {{ \"command\" : \"x//{id}\" , \"lazy\" : true {comma} }}")
            };
            let entries: Vec<String> = ids.iter().map(entry).collect();
            let comma = if ids.is_empty() { "" } else { comma };
            let tokens = format!(
                " {{ \"mcpServers\" : {{ {} {comma} }} }} ",
                entries.join(" , ")
            );
            let spaced = tokens.split(' ').zip(gaps).enumerate();
            let text: String = spaced
                .map(|(n, (token, gap))| token.to_owned() + &gap.replace('#', &n.to_string()))
                .collect();
            if crlf {
                text.replace('\n', "\r\n")
            } else {
                text
            }
        })
}

fn comments(text: &str) -> Vec<&str> {
    text.split('<')
        .skip(1)
        .filter_map(|rest| rest.split('>').next())
        .collect()
}

fn entries_of(document: &Document) -> Value {
    document.entries().into_iter().collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn adding_and_setting_keep_every_comment_and_line_end(text in any_file(), key in "lazy|new") {
        let mut file = document(&text);
        let mut expected = entries_of(&file);
        expected["新 \"one\""] = json!({"env": {"A": "\n"}, "args": []});
        file.set("新 \"one\"", &expected["新 \"one\""], "mcpServers").unwrap();
        for (id, entry) in expected.as_object_mut().unwrap() {
            entry[&key] = json!(false);
            file.set_key(id, &key, Some(&json!(false))).unwrap();
        }
        prop_assert_eq!(entries_of(&file), expected);
        prop_assert_eq!(comments(file.text()), comments(&text));
        prop_assert!(!text.contains('\r') || !file.text().replace("\r\n", "").contains('\n'));
    }

    #[test]
    fn removing_loses_only_the_comments_inside_the_entry(text in any_file(), id in "s[0-3]") {
        let mut file = document(&text);
        let mut expected = entries_of(&file);
        expected.as_object_mut().unwrap().shift_remove(&id);
        let root = syntax::parse(&text, "").unwrap().unwrap();
        let mut kept = comments(&text);
        for member in Layout::of(&root).members.iter().filter(|member| member.name.as_str() == id) {
            kept.retain(|comment| !comments(&text[member.range.start..member.range.end]).contains(comment));
        }
        file.remove(&id).unwrap();
        prop_assert_eq!(entries_of(&file), expected);
        prop_assert_eq!(comments(file.text()), kept);
    }

    #[test]
    fn moving_loses_no_comment(text in any_file(), other in any_file()) {
        let (mut source, mut target) = (document(&text), document(&other.replace(['<', '>'], "")));
        let entries = source.entries();
        let is_unique = |id: &str| text.matches(&format!("\"{id}\"")).count() == 1;
        let moved = Vec::from_iter(entries.iter().filter(|(id, _)| is_unique(id)).map(|(id, value)| (id.as_str(), value)));
        target.copy_from(&source, &moved, "").unwrap();
        source.cut(&Vec::from_iter(moved.iter().map(|(id, _)| *id))).unwrap();
        for (id, value) in moved {
            prop_assert_eq!((source.get(id), target.get(id)), (None, Some(value.clone())));
        }
        let mut all = [comments(source.text()), comments(target.text())].concat();
        all.sort_by_key(|number| number.parse::<u32>().unwrap());
        prop_assert_eq!(all, comments(&text));
    }
}

#[test]
fn a_change_is_made_again_on_what_another_program_saved_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut attempts) = (folder.path().join("mcp.json"), 0);
    Document::edit(&Dirs::under(folder.path()), &file, |document| {
        attempts += 1;
        if attempts == 1 {
            std::fs::write(&file, r#"{"theirs": 1}"#).unwrap();
        }
        document.set("a", &json!({}), "mcpServers")
    })
    .unwrap();
    let saved = Document::open(&file).unwrap().value();
    assert_eq!(saved, json!({"theirs": 1, "mcpServers": {"a": {}}}));
}
