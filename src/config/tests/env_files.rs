use super::*;
use crate::config::parse::env_file::parse;

#[test]
fn values_arrive_as_they_were_typed() {
    for (text, value) in [
        ("\u{feff}K=v\r\n", "v"),
        ("# old\rexport K = v # note\r", "v"),
        ("set K=v", "v"),
        ("$env:K=\"v\"", "v"),
        ("K=old\n\nK=pa$$w${HOME}#d=", "pa$$w${HOME}#d="),
        ("K=two words  ", "two words"),
        ("K=C:\\new\\我的 文件", "C:\\new\\我的 文件"),
        ("K=\"C:\\new\\\"", "C:\\new\\"),
        ("K=\"a # b\" # note", "a # b"),
        ("K=\"a\\nb \\\"c\\\"\"", "a\nb \"c\""),
        ("K='a\\nb $C'", "a\\nb $C"),
        (
            "K=\"-----BEGIN\r\nab==\r\n-----END\"\r\n",
            "-----BEGIN\nab==\n-----END",
        ),
        ("K=", ""),
        ("K= # none", ""),
    ] {
        let file = parse(text);
        assert_eq!(json!(file.values), json!({"K": value}), "{text:?}");
        assert_eq!(file.warnings, [""; 0], "{text:?}");
    }
}

#[test]
fn a_bad_line_is_reported_by_number_and_spoils_no_other() {
    let file = parse("A=\"1\n2\"\nhunter2\nB＝hunter2\nC=\"open\nD=\"4\"\nE=“5”");
    let numbers: Vec<&str> = file.warnings.iter().map(|warning| &warning[..6]).collect();
    assert_eq!(numbers, ["line 3", "line 4", "line 5", "line 7"]);
    assert!(!file.warnings.concat().contains("hunter2"));
    assert_eq!(
        json!(file.values),
        json!({"A": "1\n2", "C": "\"open", "D": "4", "E": "“5”"})
    );
}

#[test]
fn env_overrides_the_env_file_and_both_expand_in_other_keys() {
    let folder = Folder::new();
    folder.write("我的 keys.env", "A=file\nB=file");
    let entry = json!({
        "command": "x", "envFile": "我的 keys.env", "cwd": "./sub",
        "env": {"B": "env+${A}"}, "args": ["${A}", "${env:B}"],
    });
    let config = folder.read(json!({"mcpServers": {"a": entry}}).to_string());
    assert_eq!(
        json!(command(&config).env),
        json!({"A": "file", "B": "env+file"})
    );
    assert_eq!(command(&config).args, ["file", "env+file"]);
    assert_eq!(command(&config).cwd, Some(folder.0.path().join("sub")));
}
