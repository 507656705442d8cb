//! Remote servers that cannot be used.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};

use insta::assert_snapshot;
use serde_json::json;

use super::normalized_output::*;
use crate::support::*;

/// The address of a server that gives every request this answer.
fn answering(status: &'static str, header: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.read_exact(&mut [0]).ok();
            let answer = format!(
                "HTTP/1.1 {status}\r\n{header}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
            stream.write_all(answer.as_bytes()).ok();
            // Closing with the request unread would reset the connection.
            stream.shutdown(Shutdown::Write).ok();
            std::io::copy(&mut stream, &mut std::io::sink()).ok();
        }
    });
    address
}

#[test]
fn connection_refused() {
    assert_snapshot!(of_entry(
        json!({"url": format!("http://127.0.0.1:{}/mcp", free_port())})
    ));
}

#[test]
fn tls() {
    let address = answering("400 Bad Request", "Server: plain");
    let printed = of_entry(json!({"url": format!("https://{address}/mcp")}));
    // Each TLS library has its own words.
    let detail = regex::Regex::new(r"\(Connect\): .+").unwrap();
    assert_snapshot!(detail.replace(&printed, "(Connect): [detail]"));
}

#[test]
fn login_needed() {
    let address = answering("401 Unauthorized", "WWW-Authenticate: Bearer");
    assert_snapshot!(of_entry(json!({"url": format!("http://{address}/mcp")})));
}

#[test]
fn token_refused() {
    let address = answering("401 Unauthorized", "WWW-Authenticate: Bearer");
    let headers = json!({"Authorization": "Bearer hunter2hunter2"});
    assert_snapshot!(of_entry(
        json!({"url": format!("http://{address}/mcp"), "headers": headers})
    ));
}

#[test]
fn wrong_transport() {
    let address = answering("405 Method Not Allowed", "Allow: POST");
    assert_snapshot!(of_entry(
        json!({"url": format!("http://{address}/mcp"), "type": "sse"})
    ));
}
