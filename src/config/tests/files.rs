use std::time::Duration;

use super::*;
use crate::config::{Bodies, MAX_FILE_BYTES, MAX_SERVERS, Settings};

const ENTRY: &str = r#""a": {"command": "npx"}"#;

#[test]
fn every_way_of_saving_gives_the_same_server() {
    for text in [
        format!("\u{feff}{{\r\n\"mcpServers\": {{{ENTRY}}}}}\r\n"),
        format!("// mine\n{{\"mcpServers\": {{ /* one */ {ENTRY},}},}}"),
        format!("{{\"inputs\": [], \"servers\": {{{ENTRY}}}}}"),
        format!("{{\"editor.tabSize\": 2, \"mcp\": {{\"servers\": {{{ENTRY}}}}}}}"),
        format!("{{\u{3000}\"mcpServers\":\u{a0}{{\"//\": \"a note\", {ENTRY}}}}}"),
        format!("{{\"mcpServers\": {{{ENTRY}}}, \"mcpServers\": {{}}}}"),
    ] {
        let config = read(&text);
        assert_eq!(command(&config).program, "npx");
        assert_eq!(ids(&config), ["geek-memo", "a"]);
        assert_eq!(config.warnings, [""; 0], "{text}");
    }
}

#[test]
fn servers_in_the_wrong_place_are_pointed_out() {
    for (text, warning, is_loaded) in [
        (
            format!("{{\"mcpservers\": {{{ENTRY}}}}}"),
            "should be spelled \"mcpServers\"",
            true,
        ),
        (
            format!("{{\"mcp_server\": {{{ENTRY}}}}}"),
            "should be spelled \"mcpServers\"",
            true,
        ),
        (format!("{{{ENTRY}}}"), "not inside \"mcpServers\"", true),
        (
            format!("{{\"mcpServers\": {{}}, {ENTRY}}}"),
            "outside \"mcpServers\"",
            false,
        ),
        (
            r#"{"command": "npx"}"#.into(),
            "a server needs a name",
            false,
        ),
        (
            r#"{"mcpServers": [{"command": "npx"}]}"#.into(),
            "must be an object",
            false,
        ),
    ] {
        let config = read(text);
        assert_warns(&config, warning);
        assert_eq!(config.entry("a").is_some(), is_loaded);
    }
}

#[test]
fn a_syntax_error_has_its_place_and_cause_but_not_the_text() {
    for (line, place, cause) in [
        (r#""k": “hunter2”"#, "line 2, column 6", "curly quote"),
        (r#""k": "hunter2”,"#, "line 2, column 14", "curly quote"),
        (r#""k”: "hunter2""#, "line 2, column 3", "curly quote"),
        (r#""k"："hunter2""#, "line 2, column 4", "： is full-width"),
        (
            r#""k": "中，文"，"j": "hunter2""#,
            "line 2, column 11",
            "， is full-width",
        ),
        ("\"k\":\u{200b}\"hunter2\"", "line 2, column 5", "U+200B"),
        (
            r#""k": "C:\Users\hunter2""#,
            "line 2",
            "backslash is not escaped",
        ),
        (
            r#""k": "C:\\x\users\\hunter2""#,
            "line 2",
            "backslash is not escaped",
        ),
        (
            "\"k\": \"C:\\\\hunter2\\\",\n\"j\": 1",
            "line 2",
            "backslash hides the quote",
        ),
        (r#""k": "hunter2" "j": 1"#, "line 2", "comma is missing"),
        (r#""k": 'hunter2'"#, "line 2, column 6", "single quotes"),
        (r#""k": hunter2"#, "line 2, column 6", "not in quotes"),
        (
            "\"k\": \"hunter2,\n\"j\": 1",
            "line 2, column 6",
            "not closed",
        ),
        ("\"k\": \"hunter\n2\"", "line 2, column 6", "not closed"),
        ("# hunter2", "line 2, column 1", "# starts no comment"),
        ("\"k\": 1}\n{\"hunter2\": 1", "line 3", "more after the end"),
    ] {
        let config = read(format!("{{\n{line}\n}}"));
        let found = problem(&config);
        assert!(
            found.cause.contains(place) && found.cause.contains(cause),
            "{line}: {found:?}"
        );
        assert!(!format!("{found:?}").contains("hunter"), "{found:?}");
        assert_eq!(ids(&config), ["geek-memo"]);
    }
}

#[test]
fn another_kind_of_file_is_named() {
    let utf16: Vec<u8> = "\u{feff}{}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (content, cause) in [
        (&utf16[..], "not UTF-8"),
        (&utf16[2..], "not UTF-8"),
        (b"// \xd6\xd0\xce\xc4\n{}", "not UTF-8"),
        (b"[mcp_servers.a]\ncommand = \"npx\"", "TOML"),
        (b"```json\n{}\n```", "code fence"),
        (b"{\\rtf1\\ansi", "rich text"),
        (b"[]", "not an object"),
        (&[b'['; 1_000_000], "nesting depth"),
    ] {
        let config = read(content);
        assert!(
            problem(&config).cause.contains(cause),
            "{:?}",
            config.problems
        );
    }
}

#[test]
fn only_a_named_file_has_to_exist() {
    let folder = Folder::new();
    let [ours, named] = ["config.json", "typo.json"].map(|name| folder.0.path().join(name));
    let empty = folder.write("empty.json", " // nothing yet\n");
    let config = folder.load(vec![ours, named, empty]);
    assert_eq!((config.absent.len(), config.problems.len()), (3, 1));
    assert!(problem(&config).cause.contains("typo.json does not exist"));
    assert_eq!(config.servers().count(), 1);
}

#[test]
fn the_last_entry_of_an_id_wins_in_the_place_of_the_first() {
    let folder = Folder::new();
    let user = folder.write(
        "user.json",
        r#"{"mcpServers": {"a": {"command": "1", "lazy": true}, "b": {"command": "1"}, "b": {"command": "2"}},
            "trunkline": {"maxNameLength": 40, "startupWaitMs": 1, "redact": {"patterns": ["x"]}}}"#,
    );
    let project = folder.write(
        "project.json",
        r#"{"mcpServers": {"c": {"disabled": true}, "a": {"command": "2"}, "geek-memo": {"dir": "notes"}},
            "trunkline": {"startupWaitMs": 2, "redact": {"patterns": ["y"]}}}"#,
    );
    let config = folder.load(vec![user, project]);
    assert_eq!(ids(&config), ["geek-memo", "a", "b", "c"]);
    assert!(command(&config).program == "2" && !server(&config).lazy);
    assert_eq!(config.entry("b").unwrap().written["command"], "2");
    assert_warns(&config, "\"b\" is defined more than once");
    let dir = folder.0.path().join("notes");
    assert_eq!(
        config.servers().next().unwrap().launch,
        Launch::Memo { dir }
    );
    assert_eq!(config.settings.max_name_length, 40);
    assert_eq!(config.settings.startup_wait, Some(Duration::from_millis(2)));
    assert_eq!(config.settings.redact_patterns, ["x", "y"]);
}

#[test]
fn geek_memo_can_be_disabled_or_replaced() {
    let memo = |entry: Value| read(json!({"mcpServers": {"geek-memo": entry}}).to_string());
    assert_eq!(memo(json!({"disabled": true})).servers().count(), 0);
    let replaced = memo(json!({"command": "node"}));
    let launches: Vec<_> = replaced.servers().map(|server| &server.launch).collect();
    assert!(matches!(launches[..], [Launch::Command(_)]));
}

#[test]
fn a_bad_setting_is_reported_and_keeps_its_default() {
    for (root, warning) in [
        (json!({"trunkline": {"maxNameLength": 3}}), "from 16 to 128"),
        (
            json!({"trunkline": {"startupWait": 3}}),
            "did you mean \"startupWaitMs\"",
        ),
        (
            json!({"trunkline": {"transcript": {"bodies": "all"}}}),
            "one of \"cut\"",
        ),
        (
            json!({"trunkline": {"transcript": {"enable": false}}}),
            "did you mean \"enabled\"",
        ),
        (
            json!({"trunkline": {"redact": {"patterns": ["("]}}}),
            "pattern 1 is ignored",
        ),
        (json!({"Trunkline": {}}), "did you mean \"trunkline\""),
        (json!({"maxNameLength": 40}), "belongs inside \"trunkline\""),
    ] {
        let config = read(root.to_string());
        assert_warns(&config, warning);
        assert_eq!(config.settings, Settings::default());
    }
    let transcript = |value| {
        read(json!({"trunkline": {"transcript": value}}).to_string())
            .settings
            .transcript
    };
    assert!(!transcript(json!(false)).enabled);
    assert_eq!(transcript(json!({"bodies": "none"})).bodies, Bodies::None);
}

#[test]
fn a_file_works_up_to_its_size_limit() {
    let text = format!("{{\"mcpServers\": {{{ENTRY}}}}}");
    let full = text.clone() + &" ".repeat(MAX_FILE_BYTES - text.len());
    assert_eq!(command(&read(&full)).program, "npx");
    assert_eq!(problem(&read(full + " ")).code, "config-too-large");
}

#[test]
fn only_the_server_past_the_limit_is_refused() {
    let numbered = (0..MAX_SERVERS).map(|number| (format!("s{number}"), json!({"command": "npx"})));
    let mut entries: Value = numbered.collect();
    entries["off"] = json!({"command": "npx", "disabled": true});
    entries["a"] = json!({"command": "npx"});
    let config = read(json!({"mcpServers": entries}).to_string());
    assert_eq!(config.servers().count(), MAX_SERVERS + 1);
    assert_eq!(problem(&config).code, "too-many-servers");
}
