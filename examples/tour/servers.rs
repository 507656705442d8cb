//! Two MCP servers of one tool each. One of them makes the commonest mistake.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::Outcome;

pub fn calculator() -> Outcome {
    let properties = json!({ "a": { "type": "number" }, "b": { "type": "number" } });
    serve("add", "Adds two numbers", properties, |arguments| {
        let sum: f64 = ["a", "b"]
            .iter()
            .filter_map(|key| arguments[key].as_f64())
            .sum();
        Ok(sum.to_string())
    })
}

pub fn greeter() -> Outcome {
    let properties = json!({ "name": { "type": "string" } });
    serve("greet", "Says hello", properties, |arguments| {
        let name = arguments["name"].as_str().unwrap_or("stranger");
        // The mistake: stdout belongs to the protocol.
        writeln!(io::stdout(), "DEBUG: about to greet {name}")?;
        Ok(format!("Hello, {name}!"))
    })
}

fn serve(
    tool: &str,
    description: &str,
    properties: Value,
    call: fn(&Value) -> Outcome<String>,
) -> Outcome {
    let schema = json!({ "type": "object", "properties": properties });
    for line in io::stdin().lines() {
        let request: Value = line?.parse()?;
        let Some(id) = request.get("id") else {
            continue;
        };
        let mut reply = json!({ "jsonrpc": "2.0", "id": id });
        match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                reply["result"] = json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": tool, "version": "1" },
                });
            }
            "tools/list" => {
                reply["result"] = json!({ "tools": [{ "name": tool, "description": description, "inputSchema": schema }] })
            }
            "tools/call" => {
                let text = call(&request["params"]["arguments"])?;
                reply["result"] = json!({ "content": [{ "type": "text", "text": text }] });
            }
            "ping" => reply["result"] = json!({}),
            _ => reply["error"] = json!({ "code": -32601, "message": "Method not found" }),
        }
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}
