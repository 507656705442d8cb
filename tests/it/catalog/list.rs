use super::*;

#[test]
fn list_shows_what_a_host_is_shown_and_what_it_costs() {
    let sandbox = Sandbox::new();
    let spec = with_definitions([described("a.b", "Does\nthings")])
        .with_prompt("p")
        .with_resource("r", "x://1")
        .with_template("t", "x://t/{id}");
    sandbox.add("a", spec);
    sandbox.add_with(
        "b",
        named(&["deep"]),
        json!({"expose": "search", "lazy": true}),
    );
    let report = sandbox.run(&["list", "--json"]).exits(0).json();

    let tools = report["tools"].as_array().unwrap();
    let listed = Vec::from_iter(
        tools
            .iter()
            .filter(|tool| tool["listed"] == true)
            .map(|tool| tool["definition"].clone()),
    );
    let mut host = sandbox.host();
    let seen = host.list("tools");
    assert!(
        listed.len() == seen.len() && listed.iter().all(|tool| seen.contains(tool)),
        "{listed:?}"
    );

    let definition = described("a_a_b", "Does\nthings");
    let bytes = definition.to_string().len();
    assert!(tools.contains(&json!({"server": "a", "name": "a_a_b", "original": "a.b", "listed": true, "definition": definition})));
    let of = |id: &str| {
        report["servers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|server| server["id"] == id)
            .unwrap()
    };
    assert_eq!(
        [&of("a")["bytes"], &of("a")["estimatedTokens"]],
        [bytes, bytes.div_ceil(4)]
    );
    assert_eq!([&of("b")["bytes"], &of("b")["tools"]], [0, 1]);

    let text = sandbox.run(&["list"]).exits(0).stdout;
    assert_mentions(
        &text,
        &[
            "a_a_b",
            "a_p",
            "x://1",
            "x://t/{id}",
            "b_deep",
            "behind search",
            "TOKENS",
            &bytes.to_string(),
        ],
    );
}

#[test]
fn a_failed_server_is_reported_beside_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.add("good", Spec::default());
    sandbox.add(
        "bad",
        Spec::default().on_start([Step::stderr("API_KEY is not set"), Step::Exit(1)]),
    );
    let ran = sandbox.run(&["list"]).exits(1);
    assert_mentions(&ran.stdout, &["good_echo", "failed"]);
    assert_mentions(&ran.stderr, &["bad: ", "API_KEY is not set"]);
    let report = sandbox.run(&["list", "--json"]).exits(1).json();
    let bad = report["servers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|server| server["id"] == "bad")
        .unwrap();
    assert_mentions(&bad["failure"].to_string(), &["API_KEY is not set"]);
}

#[test]
fn one_server_can_be_listed_alone() {
    let sandbox = Sandbox::new();
    let other = sandbox.add("a", Spec::default());
    sandbox.add("b", Spec::default());
    let text = sandbox.run(&["list", "b"]).exits(0).stdout;
    assert!(
        text.contains("b_echo") && !text.contains("a_echo") && !text.contains("memo"),
        "{text}"
    );
    assert!(other.launches().is_empty());
    assert_mentions(&sandbox.run(&["list", "c"]).exits(2).stderr, &["no server"]);
}

#[test]
fn a_config_that_does_not_parse_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/config.json", "{\"mcpServers\": {\n  oops");
    assert_mentions(
        &sandbox.run(&["list"]).exits(1).stderr,
        &["config.json", "line 2"],
    );
}

#[test]
fn list_sends_servers_the_last_hosts_capabilities() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({"sampling": {}});
    let mut host = host.initialized();
    host.list("tools");
    host.finish();
    sandbox.run(&["list"]).exits(0);
    let offered = &server.received("initialize")[1]["params"]["capabilities"];
    assert_eq!(*offered, json!({"sampling": {}}));
}
