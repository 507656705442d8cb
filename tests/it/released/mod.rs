//! The files that release 0.1.0 wrote stay readable.
//!
//! `0.1.0/` is that release's TRUNKLINE_HOME after `add`, `serve`, a memo entry and a `login` to a
//! mock. Its files are never regenerated or edited.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::remote::mock::{AuthorizationServer, Mock, Style};
use crate::support::*;

const RUN: &str = "20261226-123305-dd4203";

/// A sandbox with a copy of the release's files.
pub fn released_home() -> Sandbox {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() {
                copy(&from, &to);
            } else {
                fs::copy(from, to).unwrap();
            }
        }
    }
    let sandbox = Sandbox::new();
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/released/0.1.0");
    copy(&files, &sandbox.path("trunkline"));
    sandbox
}

/// A gateway that looks for the config's `trunkline echo` in this folder alone.
#[cfg(unix)]
fn host_with_path(sandbox: &Sandbox, folder: &Path) -> Host {
    let mut command = sandbox.trunkline(&["serve"]);
    let mut host = Host::spawn(command.env("PATH", folder), Era::Legacy);
    // As when the files were written: client capabilities are part of the cache key.
    host.capabilities = json!({});
    host.initialized()
}

#[test]
fn the_config_is_edited_and_restored_byte_for_byte() {
    let sandbox = released_home();
    let before = fs::read(sandbox.config_file()).unwrap();
    sandbox.run(&["disable", "local"]).exits(0);
    assert_ne!(fs::read(sandbox.config_file()).unwrap(), before);
    sandbox.run(&["enable", "local"]).exits(0);
    assert_eq!(fs::read(sandbox.config_file()).unwrap(), before);
}

#[cfg(unix)]
#[test]
fn the_configured_server_starts_and_still_matches_its_pin() {
    let sandbox = released_home();
    fs::remove_dir_all(sandbox.path("trunkline/cache")).unwrap();
    let mut host = host_with_path(&sandbox, Path::new(TRUNKLINE).parent().unwrap());
    assert_eq!(host.echo("local_echo", "hi").text(), "hi");
}

#[test]
fn the_pin_withholds_a_changed_tool() {
    let sandbox = released_home();
    fs::remove_file(sandbox.config_file()).unwrap();
    sandbox.add_with("local", Spec::default(), json!({"pin": true}));
    let failure = sandbox.host().echo("local_echo", "hi").raw;
    assert_mentions(&failure, &["has changed", "approve"]);
}

/// The cache key holds the entry's `cwd`, which is `/`.
#[cfg(unix)]
#[test]
fn the_cache_lists_a_lazy_server_that_cannot_start() {
    let sandbox = released_home();
    sandbox.write("home/.profile", "PATH=$HOME");
    let mut host = host_with_path(&sandbox, &sandbox.path("home"));
    assert!(host.names("tools").contains(&"local_echo".to_owned()));
}

#[test]
fn the_memo_is_read_and_appended_to() {
    let sandbox = released_home();
    let append = ["call", "geek-memo_append_memo", "entry=A later entry"];
    sandbox.run(&append).exits(0);
    let memo = sandbox
        .run(&["call", "geek-memo_read_memo"])
        .exits(0)
        .stdout;
    assert_mentions(&memo, &["- Written by release 0.1.0", "- A later entry"]);
}

#[test]
fn the_transcript_is_listed_shown_counted_and_exported() {
    let sandbox = released_home();
    let transcript = |args: &[&str]| sandbox.run(&[&["transcript"], args].concat()).exits(0);
    assert_mentions(
        &transcript(&["list"]).stdout,
        &[RUN, "2026-12-26 12:33:05 ", "serve"],
    );
    let shown = transcript(&["show", RUN]);
    assert_mentions(&shown.stdout, &["tools/call echo  ok in", "← hello"]);
    assert_eq!(shown.stderr, "");
    let row = &transcript(&["stats", RUN, "--json"]).json()["tools"][0];
    assert_eq!(
        json!([row["server"], row["tool"], row["calls"]]),
        json!(["local", "echo", 1])
    );
    let summary = transcript(&["export", RUN, "-o", "report.jsonl"]).stdout;
    assert_mentions(&summary, &["0.1.0 on linux", "1, of which 0 failed"]);
}

/// The file and its name hold the mock's address, so it is moved to the port of this test's mock.
pub fn expired_login(sandbox: &Sandbox, mock: &Mock, authority: &AuthorizationServer) -> PathBuf {
    const RECORDED_ORIGIN: &str = "http://127.0.0.1:36373";
    let token_file = |origin: &str| {
        let owner = json!([format!("{origin}/mcp"), null, null]).to_string();
        let name = hex::encode(&Sha256::digest(owner)[..16]);
        format!("trunkline/tokens/{name}.json")
    };
    let login = fs::read_to_string(released_home().path(&token_file(RECORDED_ORIGIN))).unwrap();
    authority.grants().refresh = Some("fake-refresh-token".into());
    let origin = mock.origin();
    sandbox.write(
        &token_file(&origin),
        login.replace(RECORDED_ORIGIN, &origin),
    )
}

#[test]
fn the_expired_login_is_refreshed_and_used() {
    let (sandbox, mock) = (released_home(), Mock::start(Style::Json));
    let authority = AuthorizationServer::guard(&mock);
    expired_login(&sandbox, &mock, &authority);
    fs::remove_file(sandbox.config_file()).unwrap();
    sandbox.set_entry("remote", json!({"url": mock.url()}));
    assert_eq!(sandbox.host().echo("remote_echo", "hi").text(), "hi");
    assert_eq!(authority.grants().refreshes, 1);
}
