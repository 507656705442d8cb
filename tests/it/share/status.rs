//! What `status` says of servers that are shared, and of those that could be.

use std::path::Path;

use serde_json::json;

use super::*;

fn window_with(sandbox: &Sandbox, arguments: &[&str], variables: &[(&str, &str)]) -> Host {
    let mut command = sandbox.trunkline(&["serve"]);
    command.args(arguments).envs(variables.iter().copied());
    Host::spawn(&mut command, Era::Legacy).initialized()
}

fn window_on(sandbox: &Sandbox, folder: &Path) -> Host {
    std::fs::create_dir_all(folder).unwrap();
    window_with(sandbox, &["--workspace", folder.to_str().unwrap()], &[])
}

fn report(sandbox: &Sandbox) -> Value {
    sandbox.run(&["status", "--json"]).exits(0).json()
}

fn printed(sandbox: &Sandbox) -> String {
    sandbox.run(&["status"]).exits(0).stdout
}

/// Once that many gateways have published that all their servers are ready.
#[track_caller]
fn report_of(sandbox: &Sandbox, windows: usize) -> Value {
    let is_ready = |gateway: &&Value| {
        let servers = gateway["servers"].as_array().unwrap();
        servers.len() > 1 && servers.iter().all(|server| server["state"] == "ready")
    };
    wait_for_some("each window's status", || {
        Some(report(sandbox)).filter(|report| {
            let gateways = report["gateways"].as_array().unwrap();
            gateways.iter().filter(is_ready).count() == windows
        })
    })
}

#[track_caller]
fn assert_matches(text: &str, pattern: &str) {
    let pattern = regex::Regex::new(&format!("(?m){pattern}")).unwrap();
    assert!(pattern.is_match(text), "no {pattern} in:\n{text}");
}

#[track_caller]
fn assert_no_hash(text: &str) {
    let hash = regex::Regex::new("[0-9a-f]{24}").unwrap();
    assert!(!hash.is_match(text), "{text}");
}

/// Runs the advice's command, and waits until these windows have one process.
#[track_caller]
fn follow(sandbox: &Sandbox, advice: &Value, windows: &mut [Host]) {
    let words = shell_words::split(advice["command"].as_str().unwrap()).unwrap();
    let words = Vec::from_iter(words.iter().map(String::as_str));
    sandbox.run(&words[1..]).exits(0);
    wait_for("one process", || {
        let pids = Vec::from_iter(windows.iter_mut().map(|it| it.pid_behind("a_echo")));
        pids.iter().all(|pid| *pid == pids[0])
    });
}

#[test]
fn a_shared_server_is_shown_once_with_its_windows_and_memory() {
    let (sandbox, server) = shared(Spec::default());
    let mut all = windows::<3>(&sandbox, Era::Legacy);
    let (pid, report) = (server.pid(), report_of(&sandbox, 3));
    let mut gateways = all.each_ref().map(Host::pid);
    gateways.sort();
    let bytes = report["sharedServers"][0]["memoryBytes"].as_u64().unwrap();
    assert!((50_000..500_000_000).contains(&bytes), "{bytes}");
    let expected = json!([{
        "id": "a", "state": "running", "pid": pid, "broker": broker_of(pid), "project": null,
        "windows": gateways, "memoryBytes": bytes, "differs": null,
    }]);
    assert_eq!(report["sharedServers"], expected);
    assert_eq!(report["sharingAdvice"], json!([]));
    assert_eq!(report["gateways"][0]["servers"][1]["shared"], true);

    let (text, [one, two, three]) = (printed(&sandbox), gateways);
    let broker = broker_of(pid);
    assert_matches(&text, &format!("^a +ready +{pid} .* yes$"));
    assert_matches(&text, "^geek-memo +ready .* no$");
    assert_matches(
        &text,
        &format!(r"^a +running +{pid} +{broker} .*\d MB +3 \({one}, {two}, {three}\) +-$"),
    );
    assert_eq!(all[0].status_of("a")["shared"], true);
    assert_matches(&all[0].status().text(), "^- a: ready; .*; shared$");
}

/// Only there is the figure known well enough to be checked against another reading.
#[cfg(target_os = "linux")]
#[test]
fn memory_is_that_of_the_whole_tree() {
    let (sandbox, server) = shared(Spec::default().on_start(vec![Step::Grandchild; 4]));
    let _window = windows::<1>(&sandbox, Era::Legacy);
    let pss_of = |pid: u32| {
        let maps = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        let mut words = maps.split_whitespace().skip_while(|word| *word != "Pss:");
        words.nth(1).unwrap().parse::<u64>().unwrap() * 1024
    };
    // A share of the code changes whenever another test starts or ends a server.
    wait_for("two readings that agree", || {
        let bytes = report(&sandbox)["sharedServers"][0]["memoryBytes"].as_u64();
        let below: u64 = server.grandchildren().into_iter().map(pss_of).sum();
        bytes.unwrap().abs_diff(pss_of(server.pid()) + below) < below / 4
    });
}

#[test]
fn copies_that_did_not_merge_are_told_apart_by_names_alone() {
    let (sandbox, _server) = shared_with(Spec::default(), json!({"env": {"REGION": "${KEY}"}}));
    let proxy = ("NO_PROXY", "proxied.example");
    let mut all = [
        &[("KEY", "first-value")][..],
        &[("KEY", "first-value")],
        &[("KEY", "other-value")],
        &[("KEY", "first-value"), proxy],
    ]
    .map(|variables| window_with(&sandbox, &[], variables));
    let [first, _, other, proxied] = all.each_mut().map(|it| it.pid_behind("a_echo"));
    let (report, text) = (report_of(&sandbox, 4), printed(&sandbox));
    let copies = report["sharedServers"].as_array().unwrap();
    for (pid, name) in [(other, "env.REGION"), (proxied, "the host's NO_PROXY")] {
        let copy = copies.iter().find(|copy| copy["pid"] == pid).unwrap();
        assert_eq!(copy["differs"], json!({"fromPid": first, "names": [name]}));
        let line = format!("^a: processes {first} and {pid} did not merge, .* in: {name}$");
        assert_matches(&text, &line);
    }
    for output in [text, report.to_string()] {
        assert!(!output.contains("-value") && !output.contains(proxy.1));
        assert_no_hash(&output);
    }
}

#[test]
fn a_project_is_the_one_reason_between_two_workspaces() {
    let (sandbox, _server) = shared_with(Spec::default(), json!({"share": "workspace"}));
    let _all = ["p", "q"].map(|name| window_on(&sandbox, &sandbox.path(name)));
    let copies = report_of(&sandbox, 2)["sharedServers"].clone();
    assert_eq!(copies[1]["differs"]["names"], json!(["project"]));
    let folders = ["p", "q"].map(|name| sandbox.path(name).display().to_string());
    assert_mentions(&copies.to_string(), &[&json!(folders[0]).to_string()]);
    assert_matches(
        &printed(&sandbox),
        &format!("^a +running .* {}$", regex::escape(&folders[1])),
    );
}

#[test]
fn a_lingering_server_is_shown_when_no_gateway_runs() {
    let (sandbox, server) = shared(Spec::default());
    sandbox.set_setting("shareLingerMs", 25_000);
    let [mut window] = windows(&sandbox, Era::Legacy);
    window.finish();
    wait_for("its lingering", || {
        report(&sandbox)["sharedServers"][0]["state"] == "lingering"
    });
    let (ran, pid) = (sandbox.run(&["status"]).exits(0), server.pid());
    assert_mentions(&ran.stderr, &["No gateway is running"]);
    assert_matches(&ran.stdout, &format!("^a +lingering +{pid} .* none +-$"));

    // A killed broker leaves its files, and is not a silent one.
    let broker = broker_of(pid);
    kill(broker);
    wait_for("its end", || !is_running(broker));
    assert_eq!(printed(&sandbox), "");
}

#[cfg(unix)]
#[test]
fn a_broker_that_does_not_answer_is_named() {
    let (sandbox, server) = shared(Spec::default());
    let [window] = windows(&sandbox, Era::Legacy);
    let (pid, broker) = (server.pid(), broker_of(server.pid()));
    assert_eq!(report_of(&sandbox, 1)["silentBrokers"], 0);
    send_signal(broker, Signal::STOP);
    let ran = sandbox.run(&["status"]);
    send_signal(broker, Signal::CONT);
    let row = format!(r"^a +unknown +{pid} +{broker} .* 1 \({}\)", window.pid());
    assert_matches(&ran.stdout, &row);
    assert_mentions(&ran.stdout, &["a broker runs but does not answer"]);
}

#[test]
fn a_server_with_share_that_runs_privately_says_why() {
    for (share, why) in [("user", "cannot be shared"), ("workspace", "no project")] {
        let (sandbox, _server) = shared_with(Spec::default(), json!({"share": share}));
        sandbox.write("trunkline/brokers", "a file in the folder's place");
        let mut all = [(); 2].map(|()| {
            let mut command = sandbox.trunkline(&["serve"]);
            Host::spawn(command.current_dir(sandbox.path("home")), Era::Modern)
        });
        let _ = all.each_mut().map(|window| window.pid_behind("a_echo"));
        let report = report_of(&sandbox, 2);
        let server = &report["gateways"][0]["servers"][1];
        assert_eq!(server["shared"], false);
        assert_eq!(server["notShared"]["code"], "not-shared");
        assert_eq!(report["sharingAdvice"], json!([]));
        assert_matches(&printed(&sandbox), &format!("^a: .*{why}"));
        assert_matches(&all[0].status().text(), &format!("not shared: .*{why}"));
    }
}

#[test]
fn an_entry_in_several_windows_gets_the_saving_and_a_command_that_works() {
    let sandbox = Sandbox::new();
    sandbox.set_setting("shareLingerMs", 0);
    sandbox.add("a", Spec::default());
    let first = sandbox.host();
    assert_eq!(report_of(&sandbox, 1)["sharingAdvice"], json!([]));
    let mut all = [
        first,
        sandbox.host(),
        window_on(&sandbox, &sandbox.path("p")),
    ];
    let report = report_of(&sandbox, 3);
    let advice = &report["sharingAdvice"][0];
    let [saved, used] = ["savingBytes", "memoryBytes"].map(|key| advice[key].as_u64().unwrap());
    assert!(0 < saved && saved < used, "{advice}");
    let text = printed(&sandbox);
    assert_matches(
        &text,
        "^a runs in 3 windows.* leave 1, and save .* MB of .* MB:\n  trunkline set a share=true$",
    );
    assert!(text.contains("docs/sharing.md") && !text.contains("SHARED"));
    assert_no_hash(&format!("{text}{report}{}", all[0].status().raw));
    follow(&sandbox, advice, &mut all);
}

#[test]
fn there_is_no_advice_where_sharing_would_merge_nothing_or_do_harm() {
    let sandbox = Sandbox::new();
    for (id, keys) in [
        ("plain", json!({})),
        ("keyed", json!({"env": {"TOKEN": "${KEY}"}})),
        ("decided", json!({"share": false})),
        ("Playwright", json!({})),
    ] {
        sandbox.add_with(id, Spec::default(), keys);
    }
    let browser = sandbox.server("chrome-devtools-mcp", Spec::default());
    sandbox.set_entry("browser", browser.entry());
    let _alike = ["x", "y"].map(|key| window_with(&sandbox, &[], &[("KEY", key)]));
    let mut command = sandbox.trunkline(&["serve"]);
    let mut other_host = Host::spawn(command.env("KEY", "x"), Era::Legacy);
    other_host.capabilities = json!({});
    let _other_host = other_host.initialized();

    let advice = report_of(&sandbox, 3)["sharingAdvice"].clone();
    assert_eq!(advice.as_array().unwrap().len(), 1, "{advice}");
    let fields = ["id", "processes", "processesIfShared"].map(|key| &advice[0][key]);
    assert_eq!(json!(fields), json!(["plain", 3, 2]));
}

#[test]
fn an_entry_that_depends_on_the_project_is_to_be_shared_by_workspace() {
    for uses_roots in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.set_setting("shareLingerMs", 0);
        let keys = match uses_roots {
            true => json!({}),
            false => json!({"env": {"ROOT": "${workspaceFolder}"}}),
        };
        sandbox.add_with("a", Spec::default(), keys);
        let mut all = ["p", "p", "q"].map(|name| window_on(&sandbox, &sandbox.path(name)));
        report_of(&sandbox, 3);
        if uses_roots {
            all[2].start("a_run", [Step::ask("roots/list", json!({}))]);
            let request = all[2].expect("roots/list");
            all[2].answer(&request, json!({"roots": []}));
        }
        let advice = wait_for_some("the advice", || {
            Some(report(&sandbox)["sharingAdvice"][0].clone())
                .filter(|advice| advice["command"] == "trunkline set a share=workspace")
        });
        assert_eq!(advice["processesIfShared"], 2);
        follow(&sandbox, &advice, &mut all[..2]);
    }
}

#[test]
fn the_command_reaches_an_entry_of_another_file() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let config = json!({"mcpServers": {"a": server.entry()}, "trunkline": {"shareLingerMs": 0}});
    let file = sandbox.write("it's mine/servers.json", config.to_string());
    let arguments = ["--config", file.to_str().unwrap()];
    let mut all = [(); 2].map(|()| window_with(&sandbox, &arguments, &[]));
    let report = report_of(&sandbox, 2);
    follow(&sandbox, &report["sharingAdvice"][0], &mut all);
}

#[test]
fn the_command_reaches_an_entry_of_a_project_above_the_windows() {
    let sandbox = Sandbox::new();
    sandbox.set_setting("shareLingerMs", 0);
    let (server, project) = (sandbox.server("a", Spec::default()), sandbox.path("my app"));
    std::fs::create_dir_all(&project).unwrap();
    let ([program, spec], folder) = (server.command_line(), project.to_str().unwrap());
    let add = ["add", "a", "--project", "--workspace", folder, "--"];
    sandbox
        .run(&[&add[..], &[&program, &spec]].concat())
        .exits(0);
    let mut all = [(); 2].map(|()| window_on(&sandbox, &project.join("src")));
    let report = report_of(&sandbox, 2);
    let advice = &report["sharingAdvice"][0];
    assert_mentions(&advice.to_string(), &["share=workspace --project"]);
    follow(&sandbox, advice, &mut all);
}

#[test]
fn the_status_file_of_a_gateway_from_before_sharing_still_reads() {
    let sandbox = Sandbox::new();
    let lock = std::fs::File::open(sandbox.write("trunkline/run/7.lock", "")).unwrap();
    lock.lock().unwrap();
    let old = json!({
        "version": 1, "gatewayVersion": "0.1.0", "pid": 7, "started": null, "workspace": null,
        "configFiles": [], "transcript": null, "problems": [], "warnings": [],
        "servers": [{
            "id": "a", "state": "ready", "pid": 8, "protocol": "2025-11-25", "tools": 2,
            "restarts": 0, "calls": 0, "errors": 0, "medianMs": null, "p99Ms": null,
            "oldestOpenCall": null, "lastFailure": null, "warnings": [],
        }],
    });
    sandbox.write("trunkline/run/7.json", old.to_string());
    assert_matches(&printed(&sandbox), "^a +ready +8 +2 +0 +0 +0 +- +- +-$");
}
