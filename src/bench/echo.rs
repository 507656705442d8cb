//! The embedded echo server. It has no runtime and copies no payload, so it costs almost nothing.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use crate::protocol::LATEST_LEGACY;
use crate::wire::{Json, Message};

/// The name of both the server and its one tool.
pub const NAME: &str = "echo";

const TOOLS: &str = r#""result":{"tools":[{"name":"echo","description":"Returns its text","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}},"annotations":{"readOnlyHint":true}}]}"#;
const INITIALIZE_END: &str =
    r#"","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}"#;
const UNKNOWN_METHOD: &str = r#""error":{"code":-32601,"message":"Method not found"}"#;

pub fn serve(input: impl Read, output: impl Write) -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(input), BufWriter::new(output));
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        if let Ok(request) = Message::parse(&line)
            && let (Some(id), Some(_)) = (request.id, request.method)
        {
            let [before, value, after] = outcome(&request);
            for part in [
                r#"{"jsonrpc":"2.0","id":"#,
                id.raw(),
                ",",
                before,
                value,
                after,
                "}\n",
            ] {
                output.write_all(part.as_bytes())?;
            }
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

fn outcome<'a>(request: &Message<'a>) -> [&'a str; 3] {
    match &*request.method_name() {
        "tools/call" => {
            let text = request.param("arguments").and_then(|all| all.get("text"));
            let text = text
                .filter(|text| text.is_string())
                .map_or(r#""""#, Json::raw);
            [
                r#""result":{"content":[{"type":"text","text":"#,
                text,
                "}]}",
            ]
        }
        "initialize" => [
            r#""result":{"protocolVersion":""#,
            LATEST_LEGACY,
            INITIALIZE_END,
        ],
        "tools/list" => [TOOLS, "", ""],
        "ping" => [r#""result":{}"#, "", ""],
        _ => [UNKNOWN_METHOD, "", ""],
    }
}
