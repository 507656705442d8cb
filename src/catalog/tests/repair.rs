use super::*;

const OBJECT: &str = r#""inputSchema":{"type":"object","properties":{}}"#;

/// What a legacy host is shown, and the warnings' codes.
fn shown(kind: Kind, definition: &str) -> (String, String) {
    let mut catalog = catalog_of(&["a"]);
    catalog.set_listing(ServerKey(0), listing(kind, [definition]));
    let codes = catalog
        .warnings(ServerKey(0))
        .into_iter()
        .map(|warning| warning.code);
    (written(&catalog, kind, Era::Legacy), codes.collect())
}

fn with_output(schema: &str) -> String {
    format!(r#"{{"name":"t",{OBJECT},"outputSchema":{schema}}}"#)
}

#[test]
fn a_repair_touches_only_what_is_wrong() {
    for (sent, repaired) in [
        (r#""n":1.10"#, format!(r#""n":1.10,{OBJECT}"#)),
        (r#""inputSchema":[]"#, OBJECT.to_owned()),
        (r#""inputSchema":{"required":null}"#, OBJECT.to_owned()),
        (
            r#""inputSchema":{"type":["object","null"],"properties":[]}"#,
            OBJECT.to_owned(),
        ),
        (
            r#""description":null,"inputSchema":{},"_meta":3"#,
            OBJECT.to_owned(),
        ),
        (
            r#""inputSchema":{"type":"object","properties":{"x":true,"y":false}}"#,
            r#""inputSchema":{"type":"object","properties":{"x":{},"y":{"not":{}}}}"#.to_owned(),
        ),
        (
            r#""annotations":{"readOnlyHint":"yes","title":"\u00e9"}"#,
            format!(r#""annotations":{{"title":"\u00e9"}},{OBJECT}"#),
        ),
        (
            r#""title":"\ud83d \ud83d\ude00 \\ud83d""#,
            format!(r#""title":"\ufffd \ud83d\ude00 \\ud83d",{OBJECT}"#),
        ),
    ] {
        let expected = (
            format!(r#"{{"name":"a_t",{repaired}}}"#),
            "definition-repaired".to_owned(),
        );
        assert_eq!(
            shown(Kind::Tools, &format!(r#"{{"name":"t",{sent}}}"#)),
            expected
        );
    }
}

#[test]
fn what_cannot_be_repaired_is_withheld() {
    let deep = format!(
        r#"{{"name":"t","x":{}{}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    for sent in [
        "null",
        "{",
        r#"{"name":7}"#,
        r#"{"name":""}"#,
        r#"{"name":"b_echo","n\u0061me":"t"}"#,
        r#"{"name":"t","inputSchema":{"type":"string"}}"#,
        r#"{"name":"t","inputSchema":"{}"}"#,
        &deep,
    ] {
        assert_eq!(
            shown(Kind::Tools, sent),
            (String::new(), "definition-withheld".to_owned()),
            "{sent}"
        );
    }
}

#[test]
fn a_valid_output_schema_is_kept() {
    for property in [
        r##"{"$ref":"#/$defs/a%20b"}"##,
        r##"{"$ref":"#"}"##,
        r#"{"type":["string","null"],"pattern":"^(?:[\\w.+-]+?@\\p{L}{2,}|\\d{1,3}[a\\-z])(?<end>\\/)?$"}"#,
        r#"{"properties":{"id":{},"type":{},"pattern":{}},"default":{"id":1}}"#,
    ] {
        let sent = with_output(&format!(
            r#"{{"type":"object","properties":{{"p":{property}}},"$defs":{{"a b":{{}}}}}}"#
        ));
        assert_eq!(
            shown(Kind::Tools, &sent),
            (sent.replacen("\"t\"", "\"a_t\"", 1), String::new())
        );
    }
}

#[test]
fn eras_see_what_they_can_use() {
    let mut catalog = catalog_of(&["a"]);
    let with_tasks = |support: &str| {
        format!(r#"{{"name":"{support}",{OBJECT},"execution":{{"taskSupport":"{support}"}}}}"#)
    };
    let definitions = [
        with_output(r#"{"type":"array"}"#),
        with_tasks("optional"),
        with_tasks("required"),
    ];
    catalog.set_listing(ServerKey(0), listing(Kind::Tools, definitions));
    assert!(catalog.set_era(ServerKey(0), Era::Legacy).tools);
    let (legacy, modern) = (
        written(&catalog, Kind::Tools, Era::Legacy),
        written(&catalog, Kind::Tools, Era::Modern),
    );
    assert!(
        !legacy.contains("outputSchema") && legacy.matches("execution").count() == 2,
        "{legacy}"
    );
    assert!(
        modern.contains("outputSchema") && modern.contains("a_optional"),
        "{modern}"
    );
    assert!(
        !modern.contains("execution") && !modern.contains("a_required"),
        "{modern}"
    );
}

#[test]
fn only_timestamps_with_a_zone_are_kept() {
    for (time, is_kept) in [
        ("2025-01-12T15:00:58Z", true),
        ("2025-01-12T15:00:58.123+08:00", true),
        ("2025-01-12T15:00:58", false),
        ("2025-02-30T00:00:00Z", false),
        ("昨天下午", false),
    ] {
        let sent = json!({"uri": "x://1", "name": "n", "annotations": {"lastModified": time}});
        assert_eq!(
            shown(Kind::Resources, &sent.to_string()).0.contains(time),
            is_kept,
            "{time}"
        );
    }
}
