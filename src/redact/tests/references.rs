use super::*;

const SECRET: &str = "fake\"horse/9";

#[test]
fn each_usual_spelling_is_put_back_while_the_secret_is_configured() {
    let text = r#"fake"horse/9, "fake\"horse/9" and db://me:fake%22horse%2F9@host"#;
    let references = |secret, salt| References::new(&redactor_with(secret), salt);
    let stored = references(SECRET, "salt").insert(text).unwrap();
    assert!(!stored.contains("horse"), "{stored}");
    assert_eq!(references(SECRET, "salt").resolve(&stored).unwrap(), text);
    assert_eq!(references(SECRET, "pepper").resolve(&stored), None);
    assert_eq!(references("another", "salt").resolve(&stored), None);
}

#[test]
fn punctuation_encoders_and_lookalikes_keep_no_text_out_of_the_cache() {
    let references = References::new(&redactor_with("horse&9!x"), "salt");
    for text in [
        r"Send token=horse&9!x.\n",
        r"horse\u00269!x",
        "db://me:horse%269!x@host",
        "Write [secret:NAME] for horse&9!x, or [secret:",
    ] {
        let stored = references.insert(text).expect(text);
        assert!(!stored.contains("horse"), "{stored}");
        assert_eq!(references.resolve(&stored).unwrap(), text);
    }
    assert_eq!(references.insert("token=horse&9!x.more9"), None);
}

#[test]
fn what_cannot_be_put_back_exactly_is_refused() {
    let redactor = redactor_with(SECRET);
    redactor.learn_secret("horse/9-and-on");
    let references = References::new(&redactor, "salt");
    let lookalike = references.insert(SECRET).unwrap();
    for text in [
        r"fake\u0022horse\/9",
        "password=hunter2",
        "fake\"horse/9-and-on",
        &lookalike,
    ] {
        assert_eq!(references.insert(text), None, "{text}");
    }
}
