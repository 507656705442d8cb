//! Whatever a server prints, the host gets its messages and nothing else.

use serde_json::json;

use super::{log_line, plain, progress_line, with_token};
use crate::support::*;

/// Each is printed on a line of its own, just before a reply.
const NOISE: [&str; 14] = [
    "Server listening on stdio",
    "[INFO] a line that starts like an array",
    r#"{"level":"info","msg":"a JSON log"}"#,
    r#"{"id":$ID,"msg":"a JSON log with the call's id"}"#,
    "{\n  \"pretty\": \"printed\",\n  \"list\": [\n    1\n  ]\n}",
    "{ python: 'style', unclosed: [",
    r#"{"config": "#,
    r#"{"unclosed": "string"#,
    r#"["an", "unclosed", "#,
    "}]} stray ends",
    "\"just a string\"",
    "null",
    "\u{1b}[32m✔ 已启动\u{1b}[0m",
    "Content-Length: 99999",
];

#[test]
fn noise_never_swallows_or_delays_the_next_message() {
    let (_sandbox, _, mut host) = plain();
    for noise in NOISE {
        let together = [Step::Stdout(format!("{noise}\n$REPLY\n"))];
        assert_eq!(host.run("a_run", together).text(), "done", "after {noise}");
        let apart = [Step::Stdout(format!("{noise}\n")), Step::Sleep(5)];
        assert_eq!(
            host.run("a_run", apart).text(),
            "done",
            "some time after {noise}"
        );
    }
    host.finish();
}

#[test]
fn noise_and_stderr_go_to_our_stderr_under_the_servers_id() {
    let banner = [
        Step::stdout("a banner\n\n\r\n"),
        Step::stderr("a complaint"),
    ];
    let (_sandbox, _, mut host) = one_server(Era::Legacy, Spec::default().on_start(banner));
    let escapes = Step::stdout("\u{1b}]0;title\u{7}\u{1b}[2Jcleared\n");
    host.run(
        "a_run",
        [escapes, Step::Bytes(b"GBK \xc4\xe3\xba\xc3\n".into())],
    )
    .text();
    assert_eq!(host.wait_for_stderr("a banner"), "[a] a banner");
    assert_eq!(host.wait_for_stderr("a complaint"), "[a] a complaint");
    assert!(host.wait_for_stderr("GBK").starts_with("[a] "));
    assert!(
        !host
            .wait_for_stderr("cleared")
            .contains(['\u{1b}', '\u{7}'])
    );
}

#[test]
fn a_reply_is_recovered_from_whatever_it_is_joined_to() {
    let (_sandbox, _, mut host) = plain();
    for glued in [
        "Loading... $REPLY\n",
        "$REPLY took 3 ms\n",
        "\u{1b}[0m$REPLY\u{1b}[K\n",
        "\u{feff}$REPLY\r\n",
        "50%\r100%\r$REPLY\n",
        "{\"log\":1}$REPLY{\"log\":2}\n",
        "[warn] {unclosed $REPLY\n",
        "it said \"$REPLY\n",
        "$REPLY",
        "$REPLY",
    ] {
        assert_eq!(
            host.run("a_run", [Step::stdout(glued)]).text(),
            "done",
            "{glued:?}"
        );
    }
    assert!(host.wait_for_stderr("Loading...").starts_with("[a] "));
    host.finish();
}

#[test]
fn a_reply_over_several_lines_or_in_a_frame_is_recovered() {
    let (_sandbox, _, mut host) = plain();
    let content = json!([{"type": "text", "text": "two\nlines }"}]);
    let reply = json!({"jsonrpc": "2.0", "result": {"content": content}, "id": "$ID"});
    let [pretty, compact] =
        [format!("{reply:#}"), reply.to_string()].map(|text| text.replace("\"$ID\"", "$ID"));
    let frame = format!(
        "Content-Length: {}\r\nContent-Type: application/json\r\n\r\n",
        compact.len() - 1
    );
    for text in [
        pretty.clone() + "\n",
        pretty.replace('\n', "\r\n"),
        frame.clone() + &compact,
        frame + &pretty,
    ] {
        let reply = host.run("a_run", [Step::Stdout(text), Step::NoReply]);
        assert_eq!(reply.text(), "two\nlines }");
    }
}

#[test]
fn a_reply_in_pieces_or_in_another_code_page_is_recovered() {
    let (_sandbox, _, mut host) = plain();
    let head =
        Step::stdout(r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"<"#);
    let mut reply_with = |first: &[u8], second: &[u8]| {
        let [first, second] = [first, second].map(|bytes| Step::Bytes(bytes.into()));
        let tail = Step::stdout(">\"}]}}\n");
        host.run(
            "a_run",
            [
                head.clone(),
                first,
                Step::Sleep(30),
                second,
                tail,
                Step::NoReply,
            ],
        )
        .text()
    };
    assert_eq!(reply_with(b"\xe4\xbd", b"\xa0"), "<你>");
    assert_eq!(reply_with(b"caf", b"\xe9"), "<caf\u{fffd}>");
}

#[test]
fn a_log_line_that_quotes_a_message_is_noise() {
    let (_sandbox, _, mut host) = plain();
    let request = r#"{"jsonrpc":"2.0","id":$ID,"method":"tools/call","params":{"name":"run"}}"#;
    let server_request = r#"{"jsonrpc":"2.0","id":0,"method":"roots/list"}"#;
    let old_reply = r#"{"jsonrpc":"2.0","id":987654,"result":{}}"#;
    let this_reply = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}"#;
    let quotations = [
        format!("DEBUG received {request}\n"),
        format!("DEBUG will send {server_request}\n"),
        format!("DEBUG sent earlier {old_reply}\n"),
        format!("DEBUG example {}\n", progress_line("\"other\"")),
        format!("{{\"level\":\"debug\",\"sending\":{this_reply}}}\n"),
        format!("{}\n", json!({"level": "debug", "text": this_reply})),
    ];
    host.list("tools");
    let before = host.history().len();
    assert_eq!(
        host.run("a_run", quotations.map(Step::Stdout)).text(),
        "done"
    );
    assert_eq!(host.history().len(), before + 1, "{:#?}", host.history());
    assert_mentions(&host.wait_for_stderr("DEBUG will send"), &["roots/list"]);
}

#[test]
fn an_expected_notification_is_recovered_from_a_mixed_line() {
    let (_sandbox, _, mut host) = plain();
    let line = format!(
        "working... {}\n{}$REPLY\n",
        progress_line("$TOKEN"),
        log_line("glued")
    );
    let call = host.start_with("a_run", [Step::Stdout(line)], with_token("t"));
    assert_eq!(host.reply(call).text(), "done");
    assert_eq!(host.take("notifications/progress").len(), 1);
    assert_eq!(host.take("notifications/message").len(), 1);
}

#[test]
fn a_server_that_is_noisy_from_the_first_byte_still_starts() {
    let glued = [Step::stdout("\u{feff}ready> $REPLY")];
    let spec = Spec::default()
        .on("initialize", glued.clone())
        .on("tools/list", glued);
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
}

#[test]
fn a_malformed_reply_never_reaches_the_host_as_it_is() {
    let (_sandbox, _, mut host) = plain();
    for malformed in [
        r#"{"id":$ID,"result":{"content":[]}}"#,
        r#"{"jsonrpc":"2.0","id":$ID}"#,
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[]},"error":null}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
    ] {
        // The host's protocol checker does the checking. The reply may be this one, repaired, or the next.
        host.run("a_run", [Step::Stdout(format!("{malformed}\n"))]);
    }
    host.finish();
}

#[test]
fn a_reply_with_neither_result_nor_error_fails_its_call() {
    let (_sandbox, _, mut host) = plain();
    let empty = Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":$ID}\n");
    let reply = host.run("a_run", [empty, Step::NoReply]);
    assert_mentions(&reply.failure(), &["not valid MCP", "may have run"]);
}

#[test]
fn a_handshake_without_the_jsonrpc_member_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    let bare = Step::stdout("{\"id\":$ID,\"result\":{}}\n");
    let spec = Spec::default().on("initialize", [bare, Step::NoReply]);
    sandbox.add_with("a", spec, json!({"startTimeoutMs": 1500}));
    let report = sandbox.run(&["doctor", "a"]).exits(1).stdout;
    assert_mentions(&report, &["its reply lacks \"jsonrpc\""]);
}
