//! Bodies that are compressed, or are not UTF-8.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::json;

use super::mock::{Mock, Style, one_remote};
use crate::support::*;

fn compress(coding: &str, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder: Box<dyn Write> = match coding {
        "gzip" => Box::new(GzEncoder::new(&mut bytes, Compression::fast())),
        _ => Box::new(ZlibEncoder::new(&mut bytes, Compression::fast())),
    };
    encoder.write_all(text.as_bytes()).unwrap();
    drop(encoder);
    bytes
}

#[test]
fn a_compressed_reply_is_decoded_and_an_unknown_coding_is_named() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    for coding in ["gzip", "deflate", "br"] {
        mock.once("tools/call", move |request, response| {
            let body = compress(coding, &Mock::text_reply(request, "你好").to_string());
            response.send(200, &[("Content-Encoding", coding)], body);
        });
        let reply = host.echo("r_echo", "");
        match coding {
            "br" => assert_mentions(&reply.failure(), &["compressed", "may have run"]),
            _ => assert_eq!(reply.text(), "你好"),
        }
    }
}

#[test]
fn an_event_in_a_compressed_stream_arrives_while_the_stream_is_open() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.once("tools/call", |request, response| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        write!(encoder, "data: {}\n\n", Mock::text_reply(request, "early")).unwrap();
        encoder.flush().unwrap();
        response.begin_stream(&[("Content-Encoding", "gzip")]);
        response.chunk(encoder.get_ref());
        response.wait_until_closed();
    });
    assert_eq!(host.echo("r_echo", "").text(), "early");
}

#[test]
fn the_size_limit_counts_decoded_bytes() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    let body = compress("gzip", &format!("data: {}", "x".repeat(66 << 20)));
    assert!(body.len() < 1 << 20);
    for kind in ["application/json", "text/event-stream"] {
        let (headers, body) = (
            [("Content-Encoding", "gzip"), ("Content-Type", kind)],
            body.clone(),
        );
        mock.once("tools/call", move |_, response| {
            response.send(200, &headers, body)
        });
        assert_mentions(&host.echo("r_echo", "").failure(), &["over 64 MiB"]);
    }
    assert_eq!(host.echo("r_echo", "next").text(), "next");
}

#[test]
fn a_bad_byte_in_an_event_is_replaced_and_the_stream_goes_on() {
    let (_sandbox, mock, mut host) = one_remote(Style::Sse);
    let stream = mock.stream();
    let params = json!({"level": "error", "data": "caf? 你"});
    let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params});
    for byte in format!("id: ?\ndata: {log}\n\n").bytes() {
        stream.chunk([if byte == b'?' { 0xe9 } else { byte }]);
    }
    let received = host.expect("notifications/message");
    assert_eq!(received["params"]["data"], "caf\u{fffd} 你");
    assert_eq!(host.echo("r_echo", "next").text(), "next");
    assert_eq!(mock.received("notifications/initialized").len(), 1);
}
