mod free_text;
mod names;
mod references;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// With `#` for each placeholder, whose digits differ from run to run.
fn shown(masked: &str) -> String {
    placeholders(masked).fold(masked.to_owned(), |text, found| text.replace(found, "#"))
}

fn redactor_with(secret: &str) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_secret(secret);
    redactor
}

#[test]
fn every_encoding_of_a_secret_gets_the_same_placeholder() {
    let redactor = redactor_with("p\"ss/wörd 42+<");
    let expected = redactor.text("p\"ss/wörd 42+<");
    assert_eq!(shown(&expected), "#");
    for encoding in [
        r#"p\"ss/wörd 42+<"#,
        r#"p\"ss\/w\u00F6rd 42+\u003c"#,
        r#"p\\\"ss/w\\u00f6rd 42+<"#,
        "p%22ss%2Fw%C3%B6rd%2042%2B%3C",
        "p%22ss%2fw%c3%b6rd+42%2b%3c",
        "p%2522ss%252Fw%25C3%25B6rd%252042%252B%253C",
    ] {
        assert_eq!(redactor.text(encoding), expected, "{encoding}");
        let inside = json!([encoding]).to_string();
        assert_eq!(redactor.json(&inside), json!([expected]).to_string());
    }
    assert_ne!(
        redactor_with("another-secret").text("another-secret"),
        expected
    );
}

#[test]
fn a_short_secret_is_masked_only_as_a_word() {
    assert_eq!(
        shown(&redactor_with("rest").text("latest forest rest")),
        "latest forest #"
    );
}

#[test]
fn a_secret_across_the_cut_is_masked_whole() {
    let rules = redactor_with("correct-horse").rules();
    assert_eq!(shown(&rules.text_head("a correct-horse b", 5)), "a #");
    assert_eq!(
        shown(&rules.json_head(r#"{"a":"correct-horse b"#, 9)),
        r##"{"a":"#"##
    );
}

#[test]
fn values_under_secret_keys_are_masked() {
    let before = json!({
        "password": "x", "DB_PASS": 123456, "credentials": {"a": ["b"]}, "after": "kept",
        "Authorization": "Bearer abc", "text": "{\"api_key\": \"abc\", \"n\": 1}",
        "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "abc"}, "properties": {"token": "abc"},
    });
    let after = json!({
        "password": "#", "DB_PASS": "#", "credentials": {"a": ["#"]}, "after": "kept",
        "Authorization": "Bearer #", "text": "{\"api_key\": \"#\", \"n\": 1}",
        "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "#"}, "properties": {"token": "#"},
    });
    assert_eq!(
        shown(&Redactor::default().json(&before.to_string())),
        after.to_string()
    );
}

#[test]
fn ordinary_fields_stay_readable() {
    let ordinary = json!({
        "progressToken": "abc-123", "maxTokens": 100_000, "nextPageToken": "abcdef", "key": "Enter",
        "token_type": "bearer", "author": "someone", "nextCursor": "eyJwYWdlIjoyLCJ4IjoxfQ==",
        "properties": {"password": {"type": "string", "description": "Your password"}},
        "API_KEY": "${env:API_KEY}", "Authorization": "Bearer ${TOKEN}",
        "text": "let token = next(); GITLAB_TOKEN: not set; task-list-with-a-very-long-name",
    })
    .to_string();
    assert_eq!(Redactor::default().json(&ordinary), ordinary);
}

#[test]
fn tokens_in_free_text_are_masked_once() {
    let redactor = Redactor::default();
    let tail = "a1B2".repeat(9);
    for (text, expected) in [
        (format!("using ghp_{tail}."), "using #."),
        (format!("glpat-{tail} sk-ant-{tail}"), "# #"),
        (format!("eyJ{tail}.{tail}.{tail}"), "#"),
        (format!("sent Bearer {tail}"), "sent Bearer #"),
        (
            format!("Authorization: Basic {tail}\nnext"),
            "Authorization: Basic #\nnext",
        ),
        ("postgres://me:p@ss@db/x".into(), "postgres://me:#@db/x"),
        ("GET /sse?key=abcdef&page=2".into(), "GET /sse?key=#&page=2"),
        ("{'password': 'two words'}".into(), "{'password': '#'}"),
        (
            format!(
                "-----BEGIN {0} KEY-----\nabc\n-----END {0} KEY----- x",
                "PRIVATE"
            ),
            "-----BEGIN PRIVATE KEY-----\n#\n-----END PRIVATE KEY----- x",
        ),
    ] {
        let masked = redactor.text(&text);
        assert_eq!(shown(&masked), expected);
        assert_eq!(redactor.text(&masked), masked);
    }
}

#[test]
fn a_users_pattern_masks_its_match_or_its_group() {
    let redactor = Redactor::default();
    redactor.learn_pattern(r"^ACME-\d+$").unwrap();
    redactor.learn_pattern(r"badge (\w+)").unwrap();
    assert!(redactor.learn_pattern("(").is_err());
    assert_eq!(
        shown(&redactor.json(r#"["ACME-7","badge x1"]"#)),
        r##"["#","badge #"]"##
    );
}

#[test]
fn an_entrys_secrets_are_learnt_and_its_settings_are_not() {
    let redactor = Redactor::default();
    let ordinary = [
        ("LOG", "debug"),
        ("PORT", "8080"),
        ("STAGE", "production"),
        ("AWS_REGION", "us-east-1"),
        ("STORE", "/home/me/memory.json"),
        ("KEY", "C:\\keys\\id.pem"),
        ("USE_AUTH", "true"),
        ("API", "https://gitlab.example.com/api/v4"),
    ];
    for (name, value) in ordinary {
        redactor.learn_variable(name, value);
    }
    let plain =
        "-y @scope/server-everything@2026.8.31 mcp-server-sqlite3 build/index2.js --port 8080";
    let line =
        "--api-key one1 --token=two2 -e ANY=three-3-three f0ur4f0ur4f0ur4 {\"pw\":\"five5\"}";
    let words = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let script = "echo 'Error: API_KEY is not set'";
    redactor.learn_arguments(&[script.into()]);
    redactor.learn_arguments(&words(plain));
    redactor.learn_arguments(&words(line));
    redactor.learn_url("https://me:six%406@example.com/s/seven7seven7seven7/mcp?key=eight8&v=2");
    redactor.learn_header("Authorization", "Bearer nine9");
    redactor.learn_variable("WHATEVER", "ten-ten-ten");
    redactor.learn_variable("DB", "Host=db;Password=eleven11");
    let secrets = "one1 two2 three-3-three f0ur4f0ur4f0ur4 five5 six@6 seven7seven7seven7 eight8 nine9 ten-ten-ten eleven11";
    assert_eq!(shown(&redactor.text(secrets)), ["#"; 11].join(" "));
    for text in ordinary
        .map(|(_, value)| value)
        .into_iter()
        .chain([plain, script])
    {
        assert_eq!(redactor.text(text), text);
    }
}

#[test]
fn secrets_that_pass_for_paths_words_or_lists_are_learnt() {
    let redactor = Redactor::default();
    redactor.learn_variable("DB_PASSWORD", "/k9!Zp#2");
    redactor.learn_variable("GH_TOKENS", "first1first,second2second");
    redactor.learn_variable("MODELS", "gpt-4o-mini,gpt-4o-large");
    redactor.learn_arguments(&["-p".into(), "Correct!horse".into()]);
    redactor.learn_url("https://example.com/abcdefghijklmnopqrstuvwx/mcp?key=plus+sign");
    redactor.learn_url("https://example.com/modelcontextprotocol/mcp-1234abcd-5678-90ef");
    for secret in [
        "/k9!Zp#2",
        "first1first",
        "second2second",
        "Correct!horse",
        "abcdefghijklmnopqrstuvwx",
        "plus+sign",
        "plus sign",
        "mcp-1234abcd-5678-90ef",
    ] {
        assert_eq!(shown(&redactor.text(secret)), "#");
    }
    let ordinary = "gpt-4o-mini modelcontextprotocol";
    assert_eq!(redactor.text(ordinary), ordinary);
}

#[test]
fn each_item_under_a_secret_name_is_learnt_whatever_it_looks_like() {
    for (name, value, secret) in [
        ("DB_PASSWORD", "/Xk29fjq1", "/Xk29fjq1"),
        ("DB_PASSWORD", "/k9@Zp*2x", "/k9@Zp*2x"),
        ("USER_TOKEN", "bob:hunter2pw", "hunter2pw"),
        ("API_KEYS", "alphabetagamma,deltaepsilon", "alphabetagamma"),
        ("C_TOKENS", "mcp_1234abcd,mcp_8765dcba", "mcp_8765dcba"),
        ("B_KEYS", "aa1bb2cc3.dd4\nzz9yy8xx7.ww6", "zz9yy8xx7.ww6"),
    ] {
        let redactor = Redactor::default();
        redactor.learn_variable(name, value);
        assert_eq!(shown(&redactor.text(secret)), "#", "{name}={value}");
    }
}

#[test]
fn formats_and_paths_with_symbols_stay_readable() {
    let redactor = Redactor::default();
    let arguments = [
        "%Y-%m-%dT%H:%M",
        "owner/repo#main",
        "data/R&D/reports",
        "!**/node_modules/**",
        "%USERPROFILE%\\Documents",
    ];
    redactor.learn_arguments(&arguments.map(str::to_owned));
    let paths = ["/home/me/R&D/sa.json", "/keys/id_rsa", "/key.pem"];
    paths
        .iter()
        .for_each(|path| redactor.learn_variable("SSH_KEY", path));
    redactor.learn_url("https://example.com/%E6%96%87%E6%A1%A3%E4%B8%AD%E5%BF%83/mcp");
    for text in arguments.into_iter().chain(paths).chain(["文档中心"]) {
        assert_eq!(redactor.text(text), text);
    }
}

#[test]
fn escapes_cannot_reach_the_terminal() {
    let hostile = "\x1b[1;31mred\x1b[0m \x1b]0;title\x07\u{9b}2J\rx\u{202e}\r\n\t好";
    assert_eq!(
        printable(hostile),
        "red \\u001b]0;title\\u0007\\u009b2J\\u000dx\\u202e\n\t好"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 128, ..ProptestConfig::default()
    })]

    #[test]
    fn masked_json_is_valid_and_free_of_the_secret(
        secret in r#"[G-Z"\\/%+é好😀:,{]{8,16}"#,
        around in r#"(token|=|:|"|\\|%4|u00|é|\n| |[a-c]){0,12}"#,
    ) {
        let redactor = redactor_with(&secret);
        let encoded = percent_encoding::utf8_percent_encode(&secret, percent_encoding::NON_ALPHANUMERIC);
        let text = format!("{around} {secret}{around}");
        let message = json!({&text: [text, json!([text]).to_string(), encoded.to_string(), 1.5]}).to_string();
        let masked = redactor.json(&message);
        let parsed: Value = serde_json::from_str(&masked).unwrap();
        let (key, items) = parsed.as_object().unwrap().iter().next().unwrap();
        for text in [key, items[0].as_str().unwrap(), items[1].as_str().unwrap(), items[2].as_str().unwrap()] {
            prop_assert!(!text.contains(&secret) && placeholders(text).count() > 0, "{text}");
        }
    }
}
