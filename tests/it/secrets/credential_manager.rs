use serde_json::json;

use super::given;
use crate::support::*;

#[test]
#[ignore = "adds an item to the Credential Manager, and removes it; .ci/wine runs it"]
fn a_value_goes_to_the_credential_manager_unless_it_is_too_long() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with(
        "a",
        Spec::default(),
        json!({"env": {"V": "${secret:wiki}"}}),
    );
    let run = |args: &[&str], input: &str| {
        run_to_end(
            sandbox.trunkline(args).env_remove("TRUNKLINE_KEYCHAIN"),
            input,
        )
    };
    let file = sandbox.path("trunkline/secrets/secrets.json");
    let stored = run(&["secret", "set", "wiki"], "Kq83-é\r\n").exits(0);
    assert_mentions(&stored.stderr, &["in the system's keychain."]);
    let index = std::fs::read_to_string(&file).unwrap();
    assert!(!index.contains("Kq83"));
    run(&["call", "a_echo"], "").exits(0);
    assert_eq!(given(&server), "Kq83-é");

    let long = "Zx01".repeat(400);
    let stored = run(&["secret", "set", "wiki"], &long).exits(0);
    assert_mentions(&stored.stderr, &["secrets.json", "too long"]);
    run(&["call", "a_echo"], "").exits(0);
    assert_eq!(given(&server), long);

    std::fs::write(&file, index).unwrap();
    assert_mentions(&run(&["doctor"], "").exits(1).stdout, &["no longer has it"]);
}
