//! `maxResultBytes`: a large result is cut, saved whole, and read back in pages.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::*;

const CAP: usize = 4096;
const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

fn capped(host: Era, spec: Spec) -> (Sandbox, Host) {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", spec, json!({"maxResultBytes": CAP}));
    let host = sandbox.host_of(host);
    (sandbox, host)
}

fn long_text() -> String {
    String::from_iter((1..=900).map(|line| format!("第{line}行 \"😀\"\t\u{1}\n")))
}

fn texts(result: &Value) -> Vec<&str> {
    let blocks = result["content"].as_array().unwrap().iter();
    blocks.filter_map(|block| block["text"].as_str()).collect()
}

fn word_after<'a>(text: &'a str, before: &str) -> Option<&'a str> {
    text.split_once(before)?
        .1
        .split([' ', '"', '.', ','])
        .next()
}

/// The id of a cut result.
#[track_caller]
fn id_of(result: &Value) -> String {
    assert!(result.to_string().len() <= CAP, "not cut");
    assert_eq!(result.get("structuredContent"), None);
    let notice = texts(result).pop().unwrap();
    word_after(notice, "id \"").expect(notice).to_owned()
}

#[track_caller]
fn read(host: &mut Host, arguments: Value) -> Message {
    let reply = host.call("trunkline_result", arguments);
    assert!(reply.result().to_string().len() <= CAP);
    reply
}

/// The text of a cut result and of all its pages, got as its notes say.
#[track_caller]
fn read_on(host: &mut Host, result: &Value) -> String {
    let (id, mut result, mut whole) = (id_of(result), result.clone(), String::new());
    loop {
        let mut texts = texts(&result);
        let note = texts.pop().unwrap();
        whole += &texts.join("\n");
        let Some(offset) = word_after(note, "offset ") else {
            return whole;
        };
        result = read(host, json!({"id": id, "offset": offset}))
            .result()
            .clone();
    }
}

#[test]
fn a_result_is_cut_only_past_the_cap_and_nothing_of_it_is_lost() {
    let (sandbox, mut host) = capped(Era::Legacy, Spec::default());
    let frame = host
        .run("a_run", [Step::LargeReply(0)])
        .result()
        .to_string()
        .len();
    assert_eq!(
        host.run("a_run", [Step::LargeReply(CAP - frame)])
            .text()
            .len(),
        CAP - frame
    );
    assert!(!sandbox.path("trunkline/results").exists());

    let text = long_text();
    let sent = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}, "isError": true});
    let id = host.start_with(
        "a_run",
        [Step::Progress(1), Step::result(&sent)],
        json!({"_meta": {"progressToken": 1}}),
    );
    let reply = host.reply(id);
    let [file] = &sandbox.files("trunkline/results")[..] else {
        panic!("not one file");
    };
    assert_mentions(
        &reply.failure(),
        &[file.file_name().unwrap().to_str().unwrap()],
    );
    assert_eq!(std::fs::read_to_string(file).unwrap(), sent.to_string());
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077,
        0
    );
    assert_eq!(read_on(&mut sandbox.host(), reply.result()), text);
    id_of(
        host.run("a_run", [Step::LargeReply(CAP - frame + 1)])
            .result(),
    );
}

#[test]
fn the_cap_holds_between_any_eras_after_an_elicitation_and_behind_search() {
    for (host_era, server_era) in ERAS.into_iter().flat_map(|own| ERAS.map(|it| (own, it))) {
        let sandbox = Sandbox::new();
        let question = "Who? ".repeat(CAP);
        let spec = Spec::of(server_era).on("run", [Step::elicit(&question)]);
        sandbox.add_with(
            "a",
            spec,
            json!({"maxResultBytes": CAP, "expose": "search"}),
        );
        let (mut host, text) = (sandbox.host_of(host_era), long_text());
        let arguments = json!({"name": "a_run", "arguments": {"text": text}});
        let mut call = json!({"name": "trunkline_call", "arguments": arguments});
        let (mut id, no) = (
            host.send("tools/call", call.clone()),
            json!({"action": "decline"}),
        );
        if host_era == Era::Legacy {
            let asked = host.expect("elicitation/create");
            host.answer(&asked, no);
        } else {
            let asked = host.reply(id).result().clone();
            let (key, request) = asked["inputRequests"]
                .as_object()
                .unwrap()
                .iter()
                .next()
                .unwrap();
            assert_mentions(&request.to_string(), &[&question]);
            call["inputResponses"] = json!({key: no});
            call["requestState"] = asked["requestState"].clone();
            id = host.send("tools/call", call);
        }
        let result = host.reply(id).result().clone();
        assert_eq!(result["resultType"] == "complete", host_era == Era::Modern);
        let whole = read_on(&mut host, &result);
        assert!(whole.starts_with(&text) && whole.contains("decline"));
    }
}

#[test]
fn the_result_of_a_legacy_task_is_cut_and_still_names_its_task() {
    let tasks = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
    let spec = Spec::default()
        .with_capabilities(tasks)
        .on("run", [Step::Task("t".into())]);
    let (_sandbox, mut host) = capped(Era::Legacy, spec);
    let call = json!({"name": "a_run", "arguments": {"text": long_text()}, "task": {}});
    host.request("tools/call", call).result();
    let reply = host.request("tasks/result", json!({"taskId": "t"}));
    assert_eq!(
        reply.result()["_meta"]["io.modelcontextprotocol/related-task"]["taskId"],
        "t"
    );
    assert!(read_on(&mut host, reply.result()).starts_with(&long_text()));
}

#[test]
fn the_result_of_a_modern_task_is_cut_in_a_poll_and_in_a_notification() {
    let tasks = json!({"tools": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    let spec = Spec::of(Era::Modern).with_capabilities(tasks.clone());
    let (sandbox, mut host) = capped(Era::Modern, spec.on("run", [Step::Task("t".into())]));
    host.capabilities = tasks;
    host.echo("a_run", &long_text()).result();
    let mut poll = || {
        host.request("tasks/get", json!({"taskId": "t"}))
            .result()
            .clone()
    };
    let task = wait_for_some("the result", || {
        Some(poll()).filter(|it| it["status"] == "completed")
    });
    assert_eq!(poll(), task);
    assert_eq!(sandbox.files("trunkline/results").len(), 1);
    assert!(read_on(&mut host, &task["result"]).starts_with(&long_text()));

    host.send(
        "subscriptions/listen",
        json!({"notifications": {"taskIds": ["t"]}}),
    );
    host.expect("notifications/subscriptions/acknowledged");
    let result = json!({"content": [{"type": "text", "text": long_text()}]});
    let status = json!({"taskId": "t", "status": "completed", "result": result});
    host.run(
        "a_echo",
        [Step::Notify("notifications/tasks".into(), status)],
    )
    .result();
    let status = host.expect("notifications/tasks");
    assert_eq!(read_on(&mut host, &status["params"]["result"]), long_text());
}

#[test]
fn only_a_capped_server_loses_its_output_schemas_and_brings_our_tool() {
    let schema = json!({"type": "object", "properties": {}});
    let spec = Spec::default()
        .with_tool(json!({"name": "t", "inputSchema": schema, "outputSchema": schema}));
    let sandbox = Sandbox::new();
    let [server, _] = ["a", "b"].map(|id| sandbox.add(id, spec.clone()));
    let mut host = sandbox.host();
    let shape = |host: &mut Host| {
        let tools = host.list("tools");
        let named = |name: &str| tools.iter().find(|tool| tool["name"] == name);
        let schemas = ["a_t", "b_t"].map(|name| named(name).unwrap().get("outputSchema").is_some());
        (schemas, named("trunkline_result").is_some())
    };
    assert_eq!(shape(&mut host), ([true, true], false));
    sandbox.set_entry("a", server.entry_with(json!({"maxResultBytes": CAP})));
    host.expect("notifications/tools/list_changed");
    wait_for("the cap", || shape(&mut host) == ([false, true], true));
    id_of(host.run("a_run", [Step::LargeReply(CAP)]).result());
    assert_eq!(host.run("b_run", [Step::LargeReply(CAP)]).text().len(), CAP);
    assert_eq!(server.launches().len(), 1);

    let text = "x".repeat(2 * CAP);
    let printed = sandbox
        .run(&["call", "a_echo", &format!("text={text}")])
        .exits(0);
    assert_eq!(printed.stdout.trim(), text);
}

#[test]
fn a_binary_block_passes_whole_or_not_at_all() {
    let (_sandbox, mut host) = capped(Era::Legacy, Spec::default());
    let image =
        |bytes| json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(bytes)});
    let caption = json!({"type": "text", "text": "A cat"});
    let sent = json!({"content": [image(40), image(CAP), caption]});
    let reply = host.run("a_run", [Step::result(sent)]);
    assert_eq!(reply.result()["content"][0], image(40));
    let left_out = "[image/png: 4096 bytes of base64, not shown]\nA cat\n";
    assert_mentions(&reply.text(), &[left_out, "saved in"]);
}

#[test]
fn a_search_finds_every_match_in_one_long_line_of_structured_content() {
    let (_sandbox, mut host) = capped(Era::Legacy, Spec::default());
    let row =
        |id: usize| json!({"id": id, "city": if id % 50 == 49 { "Köln (a.*)" } else { "Bonn" }});
    let data = json!({"rows": Vec::from_iter((0..2000).map(row))}).to_string();
    let sent = format!(
        r#"{{"content":[],"structuredContent":{}}}"#,
        data.replace('ö', r"\u00f6")
    );
    let reply = host.run("a_run", [Step::result(sent)]);
    assert_eq!(read_on(&mut host, reply.result()), data);

    let (id, mut offsets, mut next) = (id_of(reply.result()), Vec::new(), Some("0".to_owned()));
    while let Some(offset) = next {
        let found = read(
            &mut host,
            json!({"id": id, "query": "KÖLN (a.*)", "offset": offset}),
        )
        .text();
        let matches = found.lines().filter(|line| line.starts_with("offset"));
        offsets.extend(matches.map(|line| {
            word_after(line, "offset ")
                .unwrap()
                .parse::<usize>()
                .unwrap()
        }));
        next = word_after(&found, "search from offset ").map(String::from);
    }
    assert_eq!(
        offsets,
        Vec::from_iter(data.match_indices("Köln").map(|(at, _)| at))
    );
    let page = read(
        &mut host,
        json!({"id": id, "offset": offsets[0] + 2, "limit": 8}),
    );
    assert_eq!(texts(page.result())[0], "öln (a.");
    assert_mentions(
        &read(&mut host, json!({"id": id, "query": "Ulm"})).text(),
        &["No match"],
    );
    for offset in [json!(-1), json!("end"), json!(data.len() + 1)] {
        assert_mentions(
            &read(&mut host, json!({"id": id, "offset": offset})).failure(),
            &["`offset`"],
        );
    }
}

#[test]
fn an_id_names_nothing_but_a_saved_result_that_has_not_expired() {
    let (sandbox, mut host) = capped(Era::Legacy, Spec::default());
    let id = id_of(host.run("a_run", [Step::LargeReply(CAP)]).result());
    let file = sandbox.files("trunkline/results").remove(0);
    let config = sandbox.config_file().with_extension("");
    for other in [
        "../config",
        config.to_str().unwrap(),
        &format!("../results/{id}"),
        "",
    ] {
        assert_mentions(
            &read(&mut host, json!({"id": other})).failure(),
            &["Give the `id`"],
        );
    }
    let two_days_ago = SystemTime::now() - Duration::from_secs(48 * 3600);
    let opened = std::fs::File::options().write(true).open(&file);
    opened.unwrap().set_modified(two_days_ago).unwrap();
    assert_mentions(&read(&mut host, json!({"id": id})).failure(), &["expired"]);
    let _next = sandbox.host();
    wait_for("its removal", || !file.exists());
}

#[test]
fn a_result_that_cannot_be_saved_says_that_the_rest_is_lost() {
    let (sandbox, mut host) = capped(Era::Legacy, Spec::default());
    sandbox.write("trunkline/results", "a file in the folder's place");
    let text = host.run("a_run", [Step::LargeReply(CAP)]).text();
    assert_mentions(&text, &["xxx", "The rest is lost", "could not be saved"]);
    assert!(text.len() < CAP && !text.contains("trunkline_result"));
    host.wait_for_stderr("can be written");
}

#[test]
fn a_result_is_cut_to_fit_a_host_that_takes_less_than_the_cap() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"maxResultBytes": 100 * CAP}));
    sandbox.set_setting("maxHostMessageBytes", CAP);
    let mut host = sandbox.host();
    let reply = host.run("a_run", [Step::LargeReply(3 * CAP)]);
    assert_eq!(read_on(&mut host, reply.result()), "x".repeat(3 * CAP));
    assert!(host.history().iter().all(|line| line.raw.len() <= CAP));
}

#[test]
fn a_bad_value_stops_its_entry_alone_and_is_named() {
    let sandbox = Sandbox::new();
    let bad = [
        ("a", "maxResultBytes", json!("20 KB")),
        ("b", "maxResultBytes", json!(999)),
        ("c", "maxResultBytes", json!(-1)),
        ("d", "alwaysListedTools", json!("echo")),
    ];
    for (id, key, value) in &bad {
        sandbox.add_with(id, Spec::default(), json!({*key: value}));
    }
    sandbox.add_with("e", Spec::default(), json!({"maxResultBytes": 0}));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["e_echo", "e_run"]);
    for (id, key, _) in bad {
        assert_mentions(&host.status_of(id).to_string(), &[key]);
    }
}
