use std::path::{MAIN_SEPARATOR, Path};

use proptest::prelude::*;

use super::seeded;
use crate::config::Problem;
use crate::config::resolve::variables::Variables;

fn expand(text: &str) -> Result<String, Problem> {
    let lookup = |name: &str| match name {
        "SET" => Some("v".to_owned()),
        "EMPTY" => Some(String::new()),
        "TRAP" => Some("${SET}~".to_owned()),
        _ => None,
    };
    let mut variables = Variables::new(&lookup, Some(Path::new("/work/shop")));
    let expanded = variables.expand(text);
    variables.check().map(|()| expanded)
}

#[test]
fn each_form_expands() {
    let home = std::env::home_dir().unwrap().display().to_string();
    for (text, expected) in [
        ("${SET}/${env:SET}", "v/v".to_owned()),
        (
            "${EMPTY}|${EMPTY:-d}|${NO:-}|${env:NO:-a:b}",
            "|d||a:b".into(),
        ),
        (
            "${NO:-${NOR:-${SET}}}|${SET:-${NO}}|${NO:-{\"a\":1}}",
            "v|v|{\"a\":1}".into(),
        ),
        (
            "${workspaceFolder} ${workspaceFolderBasename}",
            "/work/shop shop".into(),
        ),
        (
            "${/}${pathSeparator}",
            format!("{MAIN_SEPARATOR}{MAIN_SEPARATOR}"),
        ),
        ("~/a ~/b ${userHome}", format!("{home}/a ~/b {home}")),
        (
            "~bob $SET pa$$word $${SET} ${1} ${ ${SET",
            "~bob $SET pa$$word ${SET} ${1} ${ ${SET".into(),
        ),
    ] {
        assert_eq!(expand(text), Ok(expected));
    }
}

#[test]
fn every_unset_variable_is_named_once() {
    let problem = expand("${B} ${env:A} ${B}").unwrap_err();
    assert_eq!(problem.cause, "the variables A, B are not set");
}

#[test]
fn endless_nesting_is_plain_text() {
    let unclosed = "${NO:-".repeat(50_000);
    assert_eq!(expand(&unclosed).unwrap(), unclosed);
    assert!(
        expand(&(unclosed + &"}".repeat(50_000)))
            .unwrap()
            .starts_with("${NO:-")
    );
}

/// A text, and what it must expand to.
fn sample() -> impl Strategy<Value = (String, String)> {
    let known = [
        ("${SET}", "v"),
        ("${env:EMPTY}", ""),
        ("${TRAP}", "${SET}~"),
        ("$a", "$a"),
    ];
    let leaf = prop_oneof![
        "[a-z中 :/-]{0,4}".prop_map(|text| (text.clone(), text)),
        prop::sample::select(known.to_vec()).prop_map(|(text, value)| (text.into(), value.into())),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(|parts| parts.into_iter().unzip()),
            inner
                .clone()
                .prop_map(|(text, value)| (format!("${{NO:-{text}}}"), value)),
            inner.prop_map(|(text, _)| (format!("${{SET:-{text}}}"), "v".into())),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_composed_text_gives_its_composed_value((text, expected) in sample()) {
        prop_assert_eq!(expand(&text), Ok(expected));
    }

    #[test]
    fn escaping_protects_any_text(text in r"(\$|\{|\}|\$\{|:-|SET|env:|é|/){0,12}") {
        // Unescaped, it may fail but must not panic.
        let _ = expand(&text);
        prop_assert_eq!(expand(&text.replace("${", "$${")), Ok(text));
    }
}

#[test]
fn a_shells_expansion_of_cmd_or_secret_stays_what_it_was() {
    for text in [
        "${cmd:0:4}",
        "${secret:2}",
        "${cmd:+x}",
        "${secret:?no}",
        "${cmd: -1}",
        "${secret:i:1}",
        "${secret:$i:1}",
        "${secret:0:n}",
        "${secret:(-4)}",
        "${cmd:${#start}}",
        "${cmd:0:${#start}}",
        "${cmd:t}",
    ] {
        assert_eq!(expand(text).unwrap(), text);
    }
    assert_eq!(expand("${cmd:-ls} $${cmd:ls}").unwrap(), "ls ${cmd:ls}");
}

#[test]
fn a_faulty_secret_or_command_is_refused() {
    for (text, cause) in [
        ("${secret:}", "name"),
        ("${secret:a b}", "name"),
        ("${secret:a}", "${secret:a} is not set"),
        ("${cmd:}", "names no program"),
        ("${cmd:op \"read}", "quote"),
        ("${cmd:pass show a | head -1}", "no shell"),
        ("${cmd:${SET} read}", "from a variable"),
        ("${cmd:op ${cmd:id}}", "another"),
        ("${cmd:op ${NO:-${cmd:id}}}", "another"),
        ("${cmd:op ${NO}}", "NO is not set"),
    ] {
        let found = expand(text).unwrap_err().cause;
        assert!(found.contains(cause), "{text}: {found}");
    }
    for text in [
        "${cmd:${userHome}/bin/op read}",
        "${cmd:C:/bin/op}",
        "${cmd:cut -d \"|\" a}",
        "${cmd:7z x}",
    ] {
        assert!(expand(text).unwrap().starts_with("${cmd:#"), "{text}");
    }
}

#[test]
fn only_the_keys_of_a_launch_take_a_command() {
    for key in ["cwd", "envFile", "prefix"] {
        let config = super::with_entry(serde_json::json!({"command": "a", key: "${cmd:pwd}"}));
        let cause = &super::problem(&config).cause;
        assert!(
            cause.starts_with(&format!("\"{key}\" cannot take")),
            "{cause}"
        );
    }
}
