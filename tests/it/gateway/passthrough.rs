//! Payloads and ids pass as the bytes they came in.

use super::plain;
use crate::support::*;

/// What a parser and a printer would change: order, spacing, numbers, escapes, repeated keys.
const AWKWARD: &str = r#"{"z":1.10, "a" : [1E5,-0,1e999,123456789012345678901234567890],"s":"\u00e9é\/\ud83d","id":7,"name":"x","z":null}"#;

#[test]
fn ids_come_back_byte_for_byte_and_servers_see_integers() {
    let (_sandbox, server, mut host) = plain();
    let long = format!("\"{}\"", "i".repeat(5000));
    let ids = [
        "0",
        "\"0\"",
        "-5",
        "\"\"",
        r#""\u0041\"}""#,
        "\"标识\"",
        "1234567890123456789012345",
        &long,
    ];
    for id in ids {
        let params = r#"{"name":"a_echo"}"#;
        host.send_raw(format!(
            r#"{{"params":{params},"method":"tools/call","jsonrpc":"2.0","id":{id}}}"#
        ));
    }
    for id in ids {
        assert_eq!(host.reply(id).text(), "done");
    }
    assert!(
        server
            .received("tools/call")
            .iter()
            .all(|call| call["id"].is_u64())
    );
    host.finish();
}

#[test]
fn a_request_is_changed_only_in_its_id_and_name() {
    let (_sandbox, server, mut host) = plain();
    let rest = format!(r#""arguments":{AWKWARD},"unknown":[ ],"_meta":{{"traceparent":"00-1"}}"#);
    host.send_raw(format!(
        r#"{{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":{{"name":"a_echo",{rest}}}}}"#
    ));
    host.reply("\"raw\"");
    assert_mentions(
        &server.lines().pop().unwrap().raw,
        &[&format!(r#"{{"name":"echo",{rest}}}"#)],
    );
}

#[test]
fn results_and_errors_are_not_changed() {
    let (_sandbox, _, mut host) = plain();
    let result = format!(r#"{{"unknown":{AWKWARD},"content":[{{"type":"future","x":1.0}}]}}"#);
    assert_mentions(&host.run("a_run", [Step::result(&result)]).raw, &[&result]);
    let error = format!(r#"{{"message":"no","data":{AWKWARD},"code":-31999}}"#);
    assert_mentions(
        &host.run("a_run", [Step::Error(error.clone())]).raw,
        &[&error],
    );
}

#[test]
fn definitions_are_changed_only_in_their_name() {
    // Half a surrogate pair would cost some hosts the whole list, so that alone is repaired.
    let awkward = AWKWARD.replace(r"\ud83d", "");
    let rest = format!(r#""inputSchema":{{"type":"object","x":{awkward}}},"vendor":1.0}}"#);
    let spec = Spec::default().with_tool(format!(r#"{{"name":"odd",{rest}"#));
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    let list = host.request("tools/list", serde_json::json!({}));
    assert_mentions(&list.raw, &[&format!(r#"{{"name":"a_odd",{rest}"#)]);
}

#[test]
fn a_name_spelled_with_escapes_is_the_same_name() {
    let (_sandbox, _, mut host) = plain();
    host.send_raw(
        r#"{"jsonrpc":"2.0","id":"e","method":"tools\/call","params":{"n\u0061me":"a_\u0065cho"}}"#,
    );
    assert_eq!(host.reply("\"e\"").structured()["tool"], "echo");
}
