//! `serve`, seen from outside: a legacy host in front, and test servers behind.
//!
//! The ignored tests move too many bytes for a debug build, or take long. `.ci/run` runs them
//! against an optimised build, with a small soak:
//!
//! ```sh
//! cargo build --release && cargo build --example test-server
//! TRUNKLINE_BIN=target/release/trunkline SOAK_CALLS=60000 cargo test --test it gateway:: -- --ignored
//! ```

mod backpressure;
mod cancellation;
mod handshake;
mod host_input;
mod isolation;
mod lazy;
mod limits;
mod noise;
mod notifications;
mod passthrough;
mod progress;
mod result_caps;
mod routing;
mod server_requests;
mod shutdown;
#[cfg(target_os = "linux")]
mod soak;
mod status;
mod supervision;
mod timeouts;
mod undeclared;
mod unmatched_replies;

use serde_json::{Value, json};

use crate::support::{Era, Host, Sandbox, Spec, TestServer, one_server};

fn plain() -> (Sandbox, TestServer, Host) {
    one_server(Era::Legacy, Spec::default())
}

/// The params that ask for progress.
fn with_token(token: impl Into<Value>) -> Value {
    json!({"_meta": {"progressToken": token.into()}})
}

/// A line of progress for `Step::Stdout`. `token` is JSON text, or `$TOKEN`.
fn progress_line(token: &str) -> String {
    let params = format!(r#"{{"progressToken":{token},"progress":1}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#)
}

/// A line of log message for `Step::Stdout`.
fn log_line(text: &str) -> String {
    let params = json!({"level": "error", "data": text});
    json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params}).to_string()
}
