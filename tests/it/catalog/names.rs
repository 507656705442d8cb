use super::*;

#[test]
fn awkward_names_are_made_to_fit_and_reach_their_tools() {
    let sandbox = Sandbox::new();
    let long = "list_merge_request_discussion_notes_with_diffs_for_project_one";
    let tools = ["a_b", "a.b", "c/d", "查询", long];
    sandbox.add("My Server (v2)", named(&tools).with_prompt("daily review"));
    let mut host = sandbox.host();
    let names = host.names("tools");
    // The hashes are the first six digits that `sha256sum` gives for the original names.
    let expected = [
        "a_b",
        "a_b-2e7336",
        "c_d",
        "bcd677",
        "list_merge_request_discussion_note-70d128",
    ];
    assert_eq!(names, expected.map(|name| format!("My-Server-v2_{name}")));
    for (name, tool) in names.iter().zip(tools) {
        assert_eq!(reached(&mut host, name), format!("My Server (v2)/{tool}"));
    }
    assert_eq!(host.names("prompts"), ["My-Server-v2_daily_review"]);
    host.wait_for_stderr("names were shortened");
}

#[test]
fn the_length_limit_is_a_setting() {
    let sandbox = Sandbox::new();
    sandbox.add(
        "a",
        named(&["twenty_two_characters_", "twenty_three_characters"]),
    );
    sandbox.set_setting("maxNameLength", 24);
    assert_eq!(
        sandbox.host().names("tools"),
        ["a_twenty_two_characters_", "a_twenty_three_ch-a45baf"]
    );
}

#[test]
fn the_earlier_entry_keeps_a_name_whoever_answers_first() {
    let tables = ["a", "b"].map(|late| {
        let sandbox = Sandbox::new();
        for id in ["a", "b"] {
            let spec = match id == late {
                true => named(&["find"]).on_start([Step::wait_for("listed")]),
                false => named(&["find"]).on("tools/list", [Step::Reply, Step::open("listed")]),
            };
            sandbox.add_with(id, spec, json!({"prefix": ""}));
        }
        let mut host = sandbox.host();
        let names = host.names("tools");
        Vec::from_iter(
            names
                .iter()
                .map(|name| format!("{name} {}", reached(&mut host, name))),
        )
    });
    assert_eq!(tables[0], ["find a/find", "find-d8bf0f b/find"]);
    assert_eq!(tables[0], tables[1]);
}

#[test]
fn no_server_can_use_the_names_of_an_earlier_one_or_of_the_gateway() {
    let sandbox = Sandbox::new();
    sandbox.add("a", named(&["echo"]));
    sandbox.add_with(
        "b",
        named(&["a_echo", "trunkline_status"]),
        json!({"prefix": ""}),
    );
    sandbox.add_with("c", named(&["x"]), json!({"rename": {"x": "a_echo"}}));
    sandbox.add("trunkline", named(&["status"]));
    let mut host = sandbox.host();
    let names = host.names("tools");
    let targets = Vec::from_iter(names.iter().map(|name| reached(&mut host, name)));
    assert_eq!(
        targets,
        [
            "a/echo",
            "b/a_echo",
            "b/trunkline_status",
            "c/x",
            "trunkline/status"
        ]
    );
    assert_eq!(names[0], "a_echo");
    assert!(host.status().structured()["servers"].is_array());
}

#[test]
fn adding_a_server_with_the_same_prefix_renames_nothing() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", named(&["echo"]), json!({"prefix": "x"}));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["x_echo"]);
    sandbox.add_with("b", named(&["echo"]), json!({"prefix": "x"}));
    host.wait_for_tool("x-3e23e8_echo");
    assert_eq!(reached(&mut host, "x_echo"), "a/echo");
}

#[test]
fn instructions_stand_under_their_prefixes() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "gitlab",
        Spec::default().with_instructions("Search first."),
        json!({"prefix": "gl"}),
    );
    sandbox.add("quiet", Spec::default());
    // The handshake waits only briefly for servers, so the cache is filled first.
    warm_up(&sandbox);
    let initialize_result = sandbox.serve(Era::Legacy).initialize(LATEST_LEGACY);
    let instructions = initialize_result.result()["instructions"].as_str().unwrap();
    assert_mentions(
        instructions,
        &["## gl (its tools and prompts are named gl_<name>)\n\nSearch first."],
    );
    assert!(!instructions.contains("quiet"), "{instructions}");
}

#[test]
fn an_early_call_waits_for_the_server_that_may_take_its_name() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "a",
        named(&["find"]).on_start([Step::wait_for("start")]),
        json!({"prefix": ""}),
    );
    sandbox.add_with("b", named(&["find"]), json!({"prefix": ""}));
    let mut host = sandbox.host();
    wait_for("the later server", || {
        host.status().structured()["servers"][2]["tools"] == 1
    });
    let call = host.start("find", []);
    host.sync();
    sandbox.open_gate("start");
    assert_eq!(host.reply(call).structured()["server"], "a");
}
