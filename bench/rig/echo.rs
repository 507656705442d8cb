//! A server whose tools all return a result of the size and shape that their arguments ask for.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::time::Duration;

use crate::json::member;
use crate::{BUFFER_BYTES, number, raw};

const IDENTITY: &str = r#"{"name":"echo","version":"1"}"#;
const CACHEABLE: &str = r#""resultType":"complete","ttlMs":3600000,"cacheScope":"private","#;
/// Escapes and non-ASCII text, as in the source files that tools often return.
const TEXT_LINE: &str = r#"\tlet greeting = format!(\"héllo, {}\", user.name); // shown once\n"#;

pub fn serve(tools: usize, delay_ms: usize, modern: bool) -> io::Result<()> {
    std::thread::sleep(Duration::from_millis(delay_ms as u64));
    let mut input = BufReader::with_capacity(BUFFER_BYTES, raw(io::stdin())?);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, raw(io::stdout())?);
    let (mut line, mut last_arguments, mut last_result) =
        (String::new(), String::new(), String::new());
    while input.read_line(&mut line)? > 0 {
        if let (Some(id), Some(method)) = (member(&line, "id"), member(&line, "method")) {
            let params = member(&line, "params").unwrap_or("{}");
            let rare;
            let outcome = if method == r#""tools/call""# {
                let arguments = member(params, "arguments").unwrap_or("{}");
                if arguments != last_arguments {
                    last_result = call_result(arguments, modern)?;
                    arguments.clone_into(&mut last_arguments);
                }
                &last_result
            } else {
                rare = answer(method.trim_matches('"'), params, tools, modern);
                &rare
            };
            for part in [r#"{"jsonrpc":"2.0","id":"#, id, ",", outcome, "}\n"] {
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

fn answer(method: &str, params: &str, tools: usize, modern: bool) -> String {
    let result = match (method, modern) {
        ("initialize", false) => {
            let version = member(params, "protocolVersion").unwrap_or("null");
            format!(
                r#""protocolVersion":{version},"capabilities":{{"tools":{{}}}},"serverInfo":{IDENTITY}"#
            )
        }
        ("server/discover", true) => format!(
            r#"{CACHEABLE}"supportedVersions":["2026-07-28"],"capabilities":{{"tools":{{}}}},"_meta":{{"io.modelcontextprotocol/serverInfo":{IDENTITY}}}"#
        ),
        ("tools/list", _) => {
            let definitions: Vec<_> = (0..tools).map(definition).collect();
            let hints = if modern { CACHEABLE } else { "" };
            format!(r#"{hints}"tools":[{}]"#, definitions.join(","))
        }
        ("ping", false) => String::new(),
        _ => return r#""error":{"code":-32601,"message":"Method not found"}"#.to_owned(),
    };
    format!(r#""result":{{{result}}}"#)
}

fn definition(number: usize) -> String {
    format!(
        r#"{{"name":"tool_{number:05}","description":"Returns a result of the given size and shape (variant {number})","inputSchema":{{"type":"object","properties":{{"bytes":{{"type":"integer"}},"shape":{{"type":"string"}}}}}},"annotations":{{"readOnlyHint":true}}}}"#
    )
}

fn call_result(arguments: &str, modern: bool) -> io::Result<String> {
    let bytes = number(member(arguments, "bytes").unwrap_or("100"))?;
    let kind = if modern {
        r#""resultType":"complete","#
    } else {
        ""
    };
    let body = if member(arguments, "shape") == Some(r#""structured""#) {
        let row = |id| {
            format!(r#"{{"id":{id},"title":"Row {id}","open":true,"score":0.5,"tags":["a","b"]}}"#)
        };
        let rows: Vec<_> = (1_000_000..)
            .map(row)
            .take(bytes.div_ceil(row(1_000_000).len() + 1))
            .collect();
        format!(
            r#""content":[],"structuredContent":{{"rows":[{}]}}"#,
            rows.join(",")
        )
    } else {
        let text = TEXT_LINE.repeat(bytes / TEXT_LINE.len()) + &" ".repeat(bytes % TEXT_LINE.len());
        format!(r#""content":[{{"type":"text","text":"{text}"}}]"#)
    };
    Ok(format!(r#""result":{{{kind}{body}}}"#))
}
