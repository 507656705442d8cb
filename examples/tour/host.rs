//! A minimal host. Like a real one, it fails on any line that is not JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::Outcome;

pub struct Host {
    server: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Host {
    pub fn connect(command: &mut Command) -> Outcome<Self> {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let input = server.stdin.take().ok_or("no stdin")?;
        let output = BufReader::new(server.stdout.take().ok_or("no stdout")?);
        let mut host = Self {
            server,
            input,
            output,
            last_id: 0,
        };
        let identity = json!({ "name": "tour", "version": "1" });
        host.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity }),
        )?;
        host.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(host)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Outcome<Value> {
        self.last_id += 1;
        self.send(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )?;
        for line in (&mut self.output).lines() {
            let mut message: Value = line?.parse()?;
            if message["id"] != self.last_id {
                continue;
            }
            if message["result"].is_null() || message["result"]["isError"] == true {
                return Err(format!("{method} failed: {message}").into());
            }
            return Ok(message["result"].take());
        }
        Err(format!("the gateway ended before it answered {method}").into())
    }

    /// Closes the server's input, waits for it to stop, and returns what it wrote to stderr.
    pub fn disconnect(self) -> Outcome<String> {
        drop(self.input);
        let stderr = self.server.wait_with_output()?.stderr;
        Ok(String::from_utf8_lossy(&stderr).into_owned())
    }

    fn send(&mut self, message: &Value) -> Outcome {
        Ok(self.input.write_all(format!("{message}\n").as_bytes())?)
    }
}
