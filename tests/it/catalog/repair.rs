use super::*;

#[test]
fn a_valid_definition_keeps_every_byte_but_its_name() {
    let sandbox = Sandbox::new();
    let rest = r#", "z": 12345678901234567890123,"inputSchema":{"type":"object","maximum":1.10,"title":"\u00e9\/"}}"#;
    sandbox.add(
        "a",
        with_definitions([format!(r#"{{"later":[1E3],"name":"t"{rest}"#)]),
    );
    let mut host = sandbox.host();
    let list = host.request("tools/list", json!({}));
    assert_mentions(
        &list.raw,
        &[&format!(r#"{{"later":[1E3],"name":"a_t"{rest}"#)],
    );
    host.finish();
    assert_eq!(host.stderr(), "");
}

#[test]
fn a_bad_tool_is_repaired_or_withheld_alone() {
    let sandbox = Sandbox::new();
    let tools = [
        json!({"name": "schemaless"}),
        json!({"name": "nulls", "description": null, "inputSchema": {"required": null}}),
        json!({"name": "scalar", "inputSchema": {"type": "string"}}),
        json!(7),
        described("good", "the first"),
        described("good", "the second"),
    ];
    sandbox.add("a", with_definitions(tools));
    let mut host = sandbox.host();
    let repaired =
        |name| json!({"name": name, "inputSchema": {"type": "object", "properties": {}}});
    let mut listed = host.list("tools");
    listed.retain(|tool| tool["name"].as_str().unwrap().starts_with("a_"));
    assert_eq!(
        listed,
        [
            repaired("a_schemaless"),
            repaired("a_nulls"),
            described("a_good", "the first")
        ]
    );
    assert_eq!(reached(&mut host, "a_nulls"), "a/nulls");
    assert_eq!(host.call("a_scalar", json!({})).error_code(), -32602);
    host.finish();
    assert_mentions(
        &host.stderr(),
        &[
            r#"tool "nulls": `inputSchema.required` is null"#,
            r#"tool "scalar""#,
            "tool number 4",
            "the first is used",
        ],
    );
}

#[test]
fn prompts_resources_and_templates_are_repaired_too() {
    let sandbox = Sandbox::new();
    let texts = |definitions: &[Value]| definitions.iter().map(Value::to_string).collect();
    let spec = Spec {
        prompts: texts(&[json!({"name": "p", "arguments": [{"name": "who", "required": "yes"}]})]),
        resources: texts(&[
            json!({"uri": "x://1", "size": null}),
            json!({"name": "nowhere"}),
        ]),
        templates: texts(&[json!({"name": "t", "uriTemplate": "x://{id}", "mimeType": null})]),
        ..Spec::default()
    };
    sandbox.add("a", spec);
    sandbox.set_entry("geek-memo", json!({"disabled": true}));
    let mut host = sandbox.host();
    assert_eq!(
        host.list("prompts"),
        [json!({"name": "a_p", "arguments": [{"name": "who"}]})]
    );
    assert_eq!(
        host.list("resources"),
        [json!({"uri": "x://1", "name": "a_x://1"})]
    );
    assert_eq!(
        host.list("resources/templates"),
        [json!({"name": "a_t", "uriTemplate": "x://{id}"})]
    );
}
