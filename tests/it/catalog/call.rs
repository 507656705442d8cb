use super::*;

fn typed_tool() -> Spec {
    let properties = json!({
        "text": {"type": "string"},
        "id": {"type": "integer"},
        "force": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}},
        "where": {"type": "object"},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["text"], "$defs": {"size": {"type": "number"}}});
    with_definitions([json!({"name": "t", "inputSchema": schema})])
}

#[test]
fn values_are_typed_by_the_tools_schema() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", typed_tool());
    let words = [
        "text=007",
        "id=12345678901234567890123",
        "force=true",
        "tags=1",
        "tags=a=b",
        "sizes=1.10",
        r#"where={"x": 1}"#,
    ];
    let ran = sandbox
        .run(&[&["call", "a_t"][..], &words].concat())
        .exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("007\n", ""));
    let sent = r#"{"text":"007","id":12345678901234567890123,"force":true,"tags":["1","a=b"],"sizes":[1.10],"where":{"x": 1}}"#;
    assert_mentions(&server.wait_for("tools/call", 1).raw, &[sent]);
}

#[test]
fn a_json_object_may_be_an_argument_or_come_on_stdin() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    assert_eq!(
        sandbox
            .run(&["call", "a_echo", r#"{"text": "你好"}"#])
            .exits(0)
            .stdout,
        "你好\n"
    );
    let mut command = sandbox.trunkline(&["call", "a_echo", "-", "--json"]);
    let result = run_to_end(&mut command, "\u{feff}{\r\n  \"text\": \"hi\"\r\n}\r\n")
        .exits(0)
        .json();
    assert_eq!(
        result["structuredContent"]["arguments"],
        json!({"text": "hi"})
    );
}

#[test]
fn bad_arguments_are_explained_and_nothing_is_called() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", typed_tool());
    for (word, cause) in [
        ("id=1.5", "`id` takes integer"),
        ("hello", "not key=value"),
        ("{text:1}", "not valid JSON"),
    ] {
        assert_mentions(
            &sandbox.run(&["call", "a_t", word]).exits(2).stderr,
            &[cause],
        );
    }
    assert_mentions(
        &sandbox.run(&["call", "a_tt"]).exits(2).stderr,
        &["did you mean a_t"],
    );
    assert!(server.received("tools/call").is_empty());
    let doubted = sandbox.run(&["call", "a_t", "txt=hi"]).exits(0);
    assert_mentions(
        &doubted.stderr,
        &[
            "`text` is required",
            "`txt` is not a known argument",
            "id (integer)",
        ],
    );
}

#[test]
fn only_the_server_that_has_the_name_is_launched() {
    let sandbox = Sandbox::new();
    let other = sandbox.add_with("other", Spec::default(), json!({"prefix": "x"}));
    sandbox.add_with(
        "b",
        Spec::default(),
        json!({"prefix": "x", "expose": "search", "lazy": true}),
    );
    sandbox.add_with("bare", Spec::default(), json!({"prefix": ""}));
    for (name, server) in [("x-3e23e8_echo", "b"), ("echo", "bare")] {
        assert_eq!(
            sandbox.run(&["call", name, "--json"]).exits(0).json()["structuredContent"]["server"],
            server
        );
    }
    assert!(other.launches().is_empty());
}

#[test]
fn a_resource_is_read_and_a_prompt_is_got() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().with_prompt("echo"));
    sandbox
        .run(&["call", "geek-memo_append_memo", "entry=learn Rust"])
        .exits(0);
    assert_mentions(
        &sandbox.run(&["call", "memo://memo"]).exits(0).stdout,
        &["- learn Rust"],
    );
    assert_mentions(
        &sandbox
            .run(&["call", "geek-memo_daily_review"])
            .exits(0)
            .stdout,
        &["[user]", "learn Rust"],
    );
    sandbox
        .run(&["call", "--prompt", "a_echo", "count=3"])
        .exits(0);
    assert_eq!(
        server.wait_for("prompts/get", 1)["params"]["arguments"],
        json!({"count": "3"})
    );
}

#[test]
fn failures_exit_with_one_and_say_why() {
    let sandbox = Sandbox::new();
    let failed =
        json!({"content": [{"type": "text", "text": "no \u{1b}[2J luck"}], "isError": true});
    let spec = named(&["fails", "refuses"])
        .on("fails", [Step::result(failed)])
        .on("refuses", [Step::error(4242, "not today")]);
    sandbox.add("a", spec);
    sandbox.add(
        "b",
        Spec::default().on_start([Step::stderr("API_KEY is not set"), Step::Exit(1)]),
    );
    sandbox.add_with("c", Spec::default(), json!({"disabled": true}));
    let ran = sandbox.run(&["call", "a_fails"]).exits(1);
    assert!(
        ran.stdout.contains("luck") && !ran.stdout.contains('\u{1b}'),
        "{:?}",
        ran.stdout
    );
    assert_mentions(
        &sandbox.run(&["call", "a_refuses"]).exits(1).stderr,
        &["4242", "not today"],
    );
    assert_mentions(
        &sandbox.run(&["call", "b_echo"]).exits(1).stderr,
        &["b: ", "API_KEY is not set"],
    );
    assert_mentions(
        &sandbox.run(&["call", "c_echo"]).exits(1).stderr,
        &["trunkline enable c"],
    );
}

#[test]
fn a_result_that_hosts_reject_is_pointed_out() {
    let sandbox = Sandbox::new();
    let content = json!([{"type": "json", "json": {"n": 1}}, {"type": "image", "data": "data:image/png;base64,AA", "mimeType": "image/png"}]);
    let tool = merged(
        described("odd", ""),
        json!({"outputSchema": {"type": "object"}}),
    );
    sandbox.add(
        "a",
        with_definitions([tool]).on("odd", [Step::result(json!({"content": content}))]),
    );
    let ran = sandbox.run(&["call", "a_odd"]).exits(1);
    assert_mentions(&ran.stdout, &[r#"{"n":1}"#]);
    assert_mentions(
        &ran.stderr,
        &[
            "hosts will reject",
            r#"`result.content[0].type` is "json""#,
            "not base64",
            "structuredContent` is missing",
        ],
    );
}

#[test]
fn a_servers_error_is_shown_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/memo/memo.md", b"\xd5\xc5");
    let said = sandbox.run(&["call", "memo://memo"]).exits(1).stderr;
    assert_mentions(&said, &["error -32603: ", "| hint: open it in an editor"]);
}

#[test]
fn look_alike_punctuation_is_named_unless_it_is_data() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", typed_tool());
    let call = |words: &[&str]| sandbox.run(&[&["call", "a_t"], words].concat());
    for (words, sign) in [
        (&["text：hi"][..], "： is full-width"),
        (&["text＝hi"], "＝ is full-width"),
        (&["text：a?b=c"], "： is full-width"),
        (&["text=“learn", "Rust”"], "” is a curly quote"),
        (&["id=1，force=true"], "， is full-width"),
        (&["tags=[“a”,“b”]"], "“ is a curly quote"),
        (&[r#"where={"名，"：1}"#], "： is full-width"),
        (&["{“text”: 1}"], "“ is a curly quote"),
        (&[r#"‘{"text":1}’"#], "‘ is a curly quote"),
        (&[r#"｛"text":1｝"#], "｛ is full-width"),
        (&[r#"{"text": "：“”"，"id": 1}"#], "， is full-width"),
    ] {
        assert_mentions(&call(words).exits(2).stderr, &[sign]);
    }
    assert!(server.received("tools/call").is_empty());
    let text = "{“a”：1，“b”：2}";
    let words = [
        &*format!("text={text}"),
        "tags=[注]：“a”，b＝c",
        "名：称=1",
        "--json",
    ];
    assert_eq!(
        call(&words).exits(0).json()["structuredContent"]["arguments"],
        json!({"text": text, "tags": ["[注]：“a”，b＝c"], "名：称": 1})
    );
    let object = json!({"text": text}).to_string();
    assert_eq!(call(&[&object]).exits(0).stdout.trim(), text);
}

#[test]
fn bench_types_its_arguments_in_the_same_way() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", typed_tool());
    let bench = |words: &[&str]| {
        sandbox.run(
            &[
                &["bench", "a_t", "--allow-writes", "--calls=2", "--rounds=2"],
                words,
            ]
            .concat(),
        )
    };
    assert_mentions(&bench(&["id=x"]).exits(2).stderr, &["`id` takes integer"]);
    bench(&["text=a", "--args", "{}"]).exits(2);
    bench(&["text=007", "id=7"]).exits(0);
    let calls = server.received("tools/call");
    let is_typed = |call: &Message| call["params"]["arguments"] == json!({"text": "007", "id": 7});
    assert!(calls.len() >= 4 && calls.iter().all(is_typed));
}
