use proptest::prelude::*;

use super::*;

/// The schema that a host is shown, and the codes of the warnings about models' APIs.
fn checked(schema: &Value) -> (Value, Vec<String>) {
    let mut catalog = catalog_of(&["a"]);
    let tool = json!({"name": "t", "inputSchema": schema});
    catalog.set_listing(ServerKey(0), listing(Kind::Tools, [tool]));
    let warnings = catalog.warnings(ServerKey(0)).into_iter();
    let codes = warnings.filter_map(|one| Some(one.code.strip_prefix("schema-")?.to_owned()));
    let shown: Value = written(&catalog, Kind::Tools, Era::Legacy).parse().unwrap();
    (shown["inputSchema"].clone(), codes.collect())
}

fn with_property(schema: Value) -> Value {
    json!({"type": "object", "properties": {"p": schema}})
}

/// Without its `type`, a schema is one that has to be repaired.
fn untyped(mut schema: Value) -> Value {
    schema.as_object_mut().unwrap().shift_remove("type");
    schema
}

#[test]
fn a_broken_rule_is_named_and_fixed_only_with_another_repair() {
    let root = |key: &str, value| json!({"type": "object", "properties": {}, key: value});
    for (code, sent, fixed) in [
        (
            "root-combinator",
            root("oneOf", json!([{"required": ["a"]}, {"required": ["b"]}])),
            json!({"type": "object", "properties": {}}),
        ),
        (
            "root-keyword",
            root("not", json!({"required": ["a"]})),
            json!({"type": "object", "properties": {}}),
        ),
        (
            "invalid",
            with_property(json!({"type": "int", "title": null, "maximum": 3})),
            with_property(json!({"maximum": 3})),
        ),
        (
            "invalid",
            with_property(json!({"minimum": 2, "exclusiveMinimum": true})),
            with_property(json!({"exclusiveMinimum": 2})),
        ),
        (
            "required-flag",
            with_property(json!({"required": true})),
            json!({"type": "object", "properties": {"p": {}}, "required": ["p"]}),
        ),
        (
            "tuple",
            with_property(json!({"items": [{"const": 1}, {"$ref": "#/properties/p/items/0"}]})),
            with_property(json!({"items": {}, "prefixItems": [{"const": 1}, {}]})),
        ),
        (
            "no-items",
            with_property(json!({"anyOf": [{"type": ["array", "null"]}]})),
            with_property(json!({"anyOf": [{"type": ["array", "null"], "items": {}}]})),
        ),
        (
            "no-properties",
            json!({"type": "object"}),
            json!({"type": "object", "properties": {}}),
        ),
        (
            "undefined-required",
            root("required", json!(["a"])),
            json!({"type": "object", "properties": {"a": {}}, "required": ["a"]}),
        ),
    ] {
        assert_eq!(checked(&sent), (sent.clone(), vec![code.to_owned()]));
        assert_eq!(checked(&untyped(sent)), (fixed, Vec::new()));
    }
}

#[test]
fn an_argument_keeps_its_name() {
    for name in ["ids[]", "", "名", &"x".repeat(65)] {
        let sent = json!({"type": "object", "properties": {name: {}}});
        let expected = (sent.clone(), vec!["property-name".to_owned()]);
        assert_eq!(checked(&untyped(sent)), expected);
    }
}

#[test]
fn what_only_looks_like_a_broken_rule_is_no_warning() {
    for property in [
        json!({"type": "object"}),
        json!({"type": "object", "properties": {"$top": {}, "required": true, "type": {}}}),
        json!({"default": {"type": "array"}, "const": {"required": true}, "x-own": {"type": 1}}),
        json!({"type": "object", "properties": {"a": {}}, "oneOf": [{"required": ["a"]}]}),
        json!({"type": "array", "items": true, "minItems": 1.0}),
    ] {
        assert_eq!(checked(&with_property(property)).1, [""; 0]);
    }
}

#[test]
fn a_repair_elsewhere_leaves_a_valid_schema_alone() {
    let mut catalog = catalog_of(&["a"]);
    let schema = r#"{"type":"object", "anyOf":[{"maximum":1.10}]}"#;
    let tool = format!(r#"{{"name":"t","title":null,"inputSchema":{schema}}}"#);
    catalog.set_listing(ServerKey(0), listing(Kind::Tools, [tool]));
    assert_eq!(
        written(&catalog, Kind::Tools, Era::Legacy),
        format!(r#"{{"name":"a_t","inputSchema":{schema}}}"#)
    );
}

#[test]
fn a_union_keeps_every_argument_and_requires_what_each_branch_does() {
    let by_id = json!({
        "properties": {"by": {"const": "id"}, "id": {"type": "string"}},
        "required": ["by", "id"],
    });
    let by_name = json!({
        "properties": {"by": {"const": "name"}, "name": {"$ref": "#/anyOf/0/properties/id"}},
        "required": ["by", "name"],
    });
    let (shown, codes) = checked(&json!({"anyOf": [by_id, by_name]}));
    assert_eq!((shown.get("anyOf"), codes), (None, Vec::new()));
    assert_eq!(shown["required"], json!(["by"]));
    let properties = &shown["properties"];
    assert_eq!(
        properties["by"],
        json!({"anyOf": [{"const": "id"}, {"const": "name"}]})
    );
    let target = &properties["name"]["$ref"].as_str().unwrap()[1..];
    assert_eq!(shown.pointer(target), Some(&properties["id"]));
}

#[test]
fn an_argument_keeps_what_every_part_of_all_of_asks() {
    let with_a = |form: Value| json!({"properties": {"a": form}});
    let mut sent = with_a(json!({"description": "d"}));
    sent["allOf"] = json!([
        with_a(json!({"type": "string", "description": "e"})),
        with_a(json!({"pattern": "^x"})),
        with_a(json!({"pattern": "y$"})),
    ]);
    assert_eq!(
        checked(&sent).0["properties"]["a"],
        json!({"description": "d", "type": "string", "pattern": "^x", "allOf": [{"pattern": "y$"}]})
    );
}

#[test]
fn definitions_are_followed_from_the_root_even_in_a_circle() {
    let reference = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let definitions = json!({
        "a": {"properties": {"x": {}}, "required": ["x"], "allOf": [reference("b")]},
        "b": {"properties": {"y": {}}, "required": ["y"], "allOf": [reference("a")]},
    });
    for (mut sent, required) in [
        (reference("a"), json!(["x", "y"])),
        (
            json!({"allOf": [reference("a"), reference("b")]}),
            json!(["x", "y"]),
        ),
    ] {
        sent["$defs"] = definitions.clone();
        let (shown, codes) = checked(&sent);
        assert_eq!(shown["properties"], json!({"x": {}, "y": {}}));
        assert_eq!((&shown["required"], codes), (&required, Vec::new()));
    }
}

#[test]
fn the_deepest_schema_and_a_long_chain_of_references_are_fixed() {
    let deep = (0..116).fold(json!({"type": "array"}), |inner, _| json!({"not": inner}));
    let deep = json!({"type": "object", "properties": {}, "if": deep});
    assert_eq!(checked(&deep).1, ["no-items"]);
    assert_eq!(checked(&untyped(deep)).1, [""; 0]);

    let link = |at: usize| {
        let next = format!("#/$defs/{}", at + 1);
        let link = json!({"$ref": next, "properties": {"p": {"const": at}}});
        (at.to_string(), link)
    };
    let chain = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..10_000).map(link))});
    let (shown, _) = checked(&chain);
    let forms = shown["properties"]["p"]["allOf"].as_array().unwrap();
    assert_eq!(
        (&shown["properties"]["p"]["const"], forms.len()),
        (&json!(0), 9_999)
    );
}

/// Any nesting of the keywords that the rules and fixes look at, valid or not.
fn any_schema() -> impl Strategy<Value = Value> {
    let keys = "type properties required items anyOf oneOf allOf not enum $ref $defs minimum \
                exclusiveMinimum additionalItems prefixItems a";
    let key = prop::sample::select(Vec::from_iter(keys.split(' ')));
    let leaves = json!([
        null,
        true,
        false,
        1,
        "a",
        "array",
        "object",
        "#/$defs/a",
        "#/anyOf/0"
    ]);
    let leaf = prop::sample::select(leaves.as_array().unwrap().clone());
    let object =
        move |inner| prop::collection::vec((key.clone(), inner), 0..6).prop_map(Value::from_iter);
    let nested = object.clone();
    object(
        leaf.prop_recursive(5, 60, 4, move |inner| {
            let list = prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from);
            prop_oneof![1 => list, 3 => nested(inner)]
        })
        .boxed(),
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, ..seeded() })]

    #[test]
    fn a_repaired_schema_breaks_no_rule_but_that_of_names(schema in any_schema()) {
        let (shown, mut codes) = checked(&untyped(schema));
        codes.retain(|code| code != "property-name");
        prop_assert!(codes.is_empty() && shown["properties"].is_object(), "{codes:?} in {shown}");
    }
}
