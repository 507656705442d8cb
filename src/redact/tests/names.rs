//! Secrets that are also common words or names.

use super::*;

#[test]
fn a_word_is_masked_only_where_a_password_stands() {
    for word in ["postgres", "admin", "shop2024"] {
        let redactor = redactor_with(word);
        redactor.learn_name("my-shop2024");
        let masked =
            |text: &str| shown(&redactor.text(&text.replace('W', word))).replace(word, "W");
        for text in ["The server `W` failed", "- W: ready", "W_query and auth_W"] {
            assert_eq!(masked(text), text);
        }
        assert_eq!(masked("db://W:W@host/W"), "db://W:#@host/W");
        assert_eq!(
            masked("--password W -pW, pw: W and on"),
            "--password # -p#, pw: # and on"
        );
        let entry =
            |secret| json!({"id": word, "args": [word, "--pw", secret], "env": {"DB_PW": secret}});
        assert_eq!(
            shown(&redactor.json(&entry(word).to_string())),
            entry("#").to_string()
        );
    }
}

#[test]
fn a_tools_name_unmasks_a_weak_secret_but_no_strong_one() {
    let redactor = redactor_with("swordfish");
    redactor.learn_secret("a8Fk2Lq9Zx");
    let call = |name, argument| {
        json!({"params": {"name": name, "arguments": {"name": argument}}}).to_string()
    };
    assert_eq!(
        shown(&redactor.json(&call("swordfish_a8Fk2Lq9Zx", "swordfish"))),
        call("swordfish_#", "#")
    );
    redactor.learn_tool_names(["swordfish_a8Fk2Lq9Zx"].into_iter());
    assert_eq!(
        shown(&redactor.text("no tool swordfish_a8Fk2Lq9Zx")),
        "no tool swordfish_#"
    );
    for secret in ["aqueiborzanukemo", "qzkxvbnmw"] {
        let redactor = redactor_with(secret);
        redactor.learn_tool_names([secret].into_iter());
        assert_eq!(shown(&redactor.json(&call(secret, secret))), call("#", "#"));
    }
}
