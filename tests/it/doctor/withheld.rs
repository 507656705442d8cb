//! A server that fails with `inheritEnv: false` is told which variable it probably lacks.

use serde_json::json;

use crate::config::assert_says;
use crate::support::*;

const VARIABLES: [(&str, &str); 2] = [
    ("WIKI_SPACE", "value-of-space"),
    ("BANK_TOKEN", "value-of-bank"),
];

fn output(sandbox: &Sandbox, args: &[&str], code: i32) -> String {
    let ran = run_to_end(sandbox.trunkline(args).envs(VARIABLES), "").exits(code);
    ran.stdout + &ran.stderr
}

#[test]
fn add_doctor_and_serve_name_it_and_show_no_value() {
    let exits = |line| Spec::default().on_start([Step::stderr(line), Step::Exit(1)]);
    let refuses = |method| Spec::default().on(method, [Step::error(-32603, "no WIKI_SPACE")]);
    for keys in [json!({"inheritEnv": false}), json!({"share": true})] {
        for (id, spec) in [
            ("a", exits("KeyError: 'WIKI_SPACE'")),
            ("a", refuses("initialize")),
            ("a", refuses("tools/list")),
            ("wiki", exits("401")),
        ] {
            let sandbox = Sandbox::new();
            sandbox.set_setting("shareLingerMs", 0);
            let entry = sandbox.server("a", spec).entry_with(keys.clone());
            let added = output(&sandbox, &["add", id, "--json", &entry.to_string()], 1);
            sandbox.set_entry(id, entry);
            let mut serve = sandbox.trunkline(&["serve"]);
            let host = Host::spawn(serve.envs(VARIABLES), Era::Legacy).initialized();
            host.wait_for_stderr("--env WIKI_SPACE");
            for said in [added, output(&sandbox, &["doctor"], 1), host.stderr()] {
                assert_says(
                    &said,
                    &["WIKI_SPACE is probably missing", "\"${WIKI_SPACE}\""],
                );
                assert!(
                    !said.contains("value-of") && !said.contains("BANK"),
                    "{said}"
                );
            }
        }
    }
}

#[test]
fn add_proves_it_without_the_variables_and_blames_none_that_the_server_got() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let [program, spec] = server.command_line();
    let add = |flags: &[&str], code| {
        output(
            &sandbox,
            &[&["add", "a", "--replace"], flags, &["--", &program, &spec]].concat(),
            code,
        )
    };
    let passed = ["--set", "inheritEnv=false", "--env", "WIKI_SPACE"];
    add(&passed, 0);
    let env = server.launches().pop().unwrap().env;
    assert!(env.contains_key("WIKI_SPACE") && !env.contains_key("BANK_TOKEN"));

    server.set(Spec::default().on_start([Step::stderr("bad WIKI_SPACE"), Step::Exit(1)]));
    for flags in [&passed[..], &[]] {
        let said = add(flags, 1);
        assert!(!said.contains("probably missing"), "{said}");
    }
}
