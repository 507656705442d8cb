//! Schemas that make a model's API refuse every request.

use sha2::{Digest, Sha256};

use super::*;

fn tagging(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"tags": {"type": "array"}}});
    json!({"name": name, "inputSchema": schema})
}

const ADVICE: [&str; 5] = [
    r#"tool "tag" has no `items` at "/properties/tags""#,
    "OpenAI's and Gemini's APIs",
    "disabledTools",
    r#""expose": "search""#,
    "should add `items`",
];

#[test]
fn add_and_doctor_name_the_tool_who_refuses_it_and_the_fix() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", with_definitions([tagging("tag")]));
    let [program, spec] = server.command_line();
    let added = sandbox.run(&["add", "a", "--", &program, &spec]).exits(0);
    assert_mentions(&added.stderr, &ADVICE);
    assert_mentions(&sandbox.run(&["doctor"]).exits(0).stdout, &ADVICE);
    let report = sandbox.run(&["doctor", "a", "--json"]).exits(0).json();
    let warning = &report["servers"][0]["warnings"][0];
    assert_eq!(warning["code"], "schema-no-items");
    assert_eq!(warning["evidence"], json!([ADVICE[0]]));
}

#[test]
fn the_gateway_passes_it_on_and_stays_quiet() {
    let sandbox = Sandbox::new();
    sandbox.add("a", with_definitions([tagging("tag")]));
    let mut host = sandbox.host();
    assert!(host.list("tools").contains(&tagging("a_tag")));
    host.finish();
    assert_eq!(host.stderr(), "");
}

#[test]
fn each_advised_key_ends_the_warning() {
    for keys in [
        json!({"expose": "search"}),
        json!({"disabledTools": ["tag"]}),
    ] {
        let sandbox = Sandbox::new();
        sandbox.add_with("a", with_definitions([tagging("tag")]), keys);
        let report = sandbox.run(&["doctor"]).exits(0);
        assert_mentions(&report.stdout, &["a: ok", "geek-memo: ok"]);
    }
}

#[test]
fn a_hundred_such_tools_take_a_few_lines() {
    let sandbox = Sandbox::new();
    let tools = (0..100).map(|number| tagging(&format!("t{number}")));
    sandbox.add("a", with_definitions(tools));
    let report = sandbox.run(&["doctor", "a"]).exits(0).stdout;
    assert_eq!(report.matches("has no `items`").count(), 5);
    assert_mentions(&report, &["and 95 more"]);
}

#[test]
fn our_own_tools_break_no_rule() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "a",
        Spec::default(),
        json!({"expose": "search", "maxResultBytes": 1000}),
    );
    let own = sandbox.host().list("tools");
    assert!(own.iter().any(|tool| tool["name"] == "trunkline_call"));
    sandbox.add("b", with_definitions(own));
    assert_mentions(&sandbox.run(&["doctor", "b"]).stdout, &["b: ok"]);
}

#[test]
fn a_pin_holds_what_the_server_sent_and_so_outlives_a_new_repair() {
    let sandbox = Sandbox::new();
    let sent = r#"{"inputSchema":{},"name":"t"}"#;
    sandbox.add_with("a", with_definitions([sent]), json!({"pin": true}));
    let pin = json!({"sha256": hex::encode(Sha256::digest(sent)), "definition": sent});
    let pins = json!({"version": 1, "server": "a", "tools": {"t": pin}});
    let file = sandbox.write("trunkline/pins/a-ca9781.json", pins.to_string());
    let mut host = sandbox.host();
    let schema = json!({"type": "object", "properties": {}});
    let listed = host.list("tools");
    assert!(listed.contains(&json!({"name": "a_t", "inputSchema": schema})));
    assert_eq!(sandbox.files("trunkline/pins"), [file]);
}
