//! Remote servers on loopback, which a test can watch and make misbehave.

mod http;
mod mcp;
mod oauth;

pub use http::{Request, Response, browse};
pub use mcp::{Mock, Style};
pub use oauth::{AuthorizationServer, LoginProcess};
use serde_json::json;

use crate::support::{Host, Sandbox};

/// The mock as the server `r`, behind a gateway that has listed its tools.
pub fn one_remote(style: Style) -> (Sandbox, Mock, Host) {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(style));
    sandbox.set_entry("r", json!({"url": mock.url()}));
    let mut host = sandbox.host();
    host.wait_for_tool("r_echo");
    (sandbox, mock, host)
}

/// Fails if the secret is in any file of ours but the config and the tokens.
#[track_caller]
pub fn assert_not_written(sandbox: &Sandbox, secret: &str) {
    let may_hold_secrets = |file: &std::path::PathBuf| {
        *file == sandbox.config_file() || file.starts_with(sandbox.path("trunkline/tokens"))
    };
    assert!(!sandbox.files("trunkline/transcripts").is_empty());
    for file in sandbox
        .files("trunkline")
        .iter()
        .filter(|file| !may_hold_secrets(file))
    {
        let text = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        assert!(!text.contains(secret), "{secret} is in {file:?}:\n{text}");
    }
}
