use super::*;

fn two_servers_with(sandbox: &Sandbox, spec: Spec) -> [TestServer; 2] {
    sandbox.set_entry("geek-memo", json!({"disabled": true}));
    ["a", "B"].map(|id| sandbox.add(id, spec.clone()))
}

#[test]
fn a_clashing_uri_is_qualified_wherever_it_appears() {
    let sandbox = Sandbox::new();
    let [a, b] = two_servers_with(&sandbox, Spec::default().with_resource("r", "x://same"));
    let mut host = sandbox.host();
    let listed = [
        json!({"name": "a_r", "uri": "x://same"}),
        json!({"name": "B_r", "uri": "b+x://same"}),
    ];
    assert_eq!(host.list("resources"), listed);
    assert_eq!(
        host.read("b+x://same").result()["contents"][0]["uri"],
        "b+x://same"
    );
    assert_eq!(b.wait_for("resources/read", 1)["params"]["uri"], "x://same");
    assert!(a.received("resources/read").is_empty());

    let result = |uri: &str| {
        let link = json!({"type": "resource_link", "name": "r", "uri": uri});
        let embedded = json!({"type": "resource", "resource": {"uri": uri, "text": "x://same"}});
        json!({"content": [link, embedded], "structuredContent": {"uri": "x://same"}})
    };
    for (tool, uri) in [("a_run", "x://same"), ("B_run", "b+x://same")] {
        assert_eq!(
            *host.run(tool, [Step::result(result("x://same"))]).result(),
            result(uri)
        );
    }
}

#[test]
fn a_clashing_app_stays_an_app_even_when_it_is_not_listed() {
    let sandbox = Sandbox::new();
    let tool = merged(
        described("show", ""),
        json!({"_meta": {"ui": {"resourceUri": "ui://app/main"}}}),
    );
    let [_, b] = two_servers_with(&sandbox, with_definitions([tool]));
    let mut host = sandbox.host();
    let tools = host.list("tools");
    let apps = Vec::from_iter(
        tools
            .iter()
            .filter_map(|tool| tool["_meta"]["ui"]["resourceUri"].as_str()),
    );
    assert_eq!(apps, ["ui://app/main", "ui://b/app/main"]);
    host.read("ui://b/app/main");
    assert_eq!(
        b.wait_for("resources/read", 1)["params"]["uri"],
        "ui://app/main"
    );
}

#[test]
fn a_uri_that_could_be_either_servers_is_sent_to_neither() {
    let sandbox = Sandbox::new();
    let servers = two_servers_with(&sandbox, Spec::default().with_resource("r", "x://same"));
    let mut host = sandbox.host();
    assert!(is_refused(&host.read("x://other")));
    assert!(
        servers
            .iter()
            .all(|server| server.received("resources/read").is_empty())
    );
}
