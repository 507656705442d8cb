//! Servers that start and do not get through the handshake.

use insta::assert_snapshot;
use serde_json::json;

use super::normalized_output::*;
use crate::support::*;

fn exiting(lines: &[&str], code: i32) -> Spec {
    let steps = lines
        .iter()
        .copied()
        .map(Step::stderr)
        .chain([Step::Exit(code)]);
    Spec::default().on_start(steps.collect::<Vec<_>>())
}

#[test]
fn wrong_package() {
    let npm = [
        "npm error code E404",
        "npm error 404  '@acme/sever@*' is not in this registry.",
    ];
    assert_snapshot!(of_server(exiting(&npm, 1)));
}

#[test]
fn missing_key() {
    assert_snapshot!(of_server(exiting(
        &["Error: MAPS_API_KEY environment variable is required"],
        1
    )));
}

#[test]
fn written_for_mcp_1() {
    let python = [
        "    @server.list_tools()",
        "AttributeError: 'Server' object has no attribute 'list_tools'",
    ];
    assert_snapshot!(of_server(exiting(&python, 1)));
}

#[test]
fn port_in_use() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    assert_snapshot!(of_server(Spec::default().on_start([Step::HoldPort(port)])));
}

#[test]
fn not_a_server() {
    assert_snapshot!(of_server(exiting(&[], 0)));
}

#[cfg(unix)]
#[test]
fn killed() {
    assert_snapshot!(of_server(
        Spec::default().on_start([Step::stderr("loading"), Step::Abort])
    ));
}

#[cfg(windows)]
#[test]
fn crashed_on_windows() {
    assert_snapshot!(of_server(exiting(&["loading"], 0xC000_0005_u32 as i32)));
}

#[test]
fn refused_handshake() {
    let refusal = Step::error(-32603, "the licence has expired");
    assert_snapshot!(of_server(Spec::default().on("initialize", [refusal])));
}

#[test]
fn reads_only_frames() {
    let spec = Spec {
        reads_frames: true,
        ..Spec::default()
    };
    let said = of_server_with(spec, json!({"startTimeoutMs": 5000}));
    assert_mentions(&said, &["reads only", "Content-Length", "one line of JSON"]);
}

/// Side by side, since each waits out the ten seconds before the likely cause is given.
#[test]
fn no_answer() {
    let saying = |step| Spec::default().on_start([step, Step::wait_for("never")]);
    let cases = [
        (
            "unflushed",
            Spec::default().on("initialize", [Step::NoReply]),
        ),
        (
            "unfinished",
            saying(Step::stdout(r#"{"jsonrpc":"2.0","id":1,"result":{"#)),
        ),
        (
            "prompt_on_stdout",
            saying(Step::stdout("Ok to proceed? (y) ")),
        ),
        (
            "prompt_on_stderr",
            saying(Step::FloodStderr("Password: ".into(), 1)),
        ),
        (
            "serves_http",
            saying(Step::stderr("Uvicorn running on http://127.0.0.1:8000")),
        ),
        (
            "downloading",
            saying(Step::stderr("Downloading lxml (5MiB)")),
        ),
        ("no_list", Spec::default().on("tools/list", [Step::NoReply])),
    ];
    let runs = cases.map(|(name, spec)| {
        let keys = json!({"startTimeoutMs": 11_500});
        (name, std::thread::spawn(move || of_server_with(spec, keys)))
    });
    for (name, run) in runs {
        assert_snapshot!(name, run.join().unwrap());
    }
}
