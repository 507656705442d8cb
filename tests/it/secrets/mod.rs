//! `${secret:…}`, `${cmd:…}` and `trunkline secret`. A sandbox has the keychain turned off:
//! tests/interop/keychain.test.mjs has a real one.

mod commands;
mod consent;
#[cfg(windows)]
mod credential_manager;
mod moving;
mod store;

use crate::support::*;

fn set_secret(sandbox: &Sandbox, name: &str, input: &str) -> CommandOutput {
    run_to_end(&mut sandbox.trunkline(&["secret", "set", name]), input)
}

/// The variable `V` of the latest launch.
fn given(server: &TestServer) -> String {
    server.launches().pop().unwrap().env["V"].clone()
}

/// Every file of ours but the store, as text.
fn written(sandbox: &Sandbox) -> String {
    let (files, store) = (
        sandbox.files("trunkline"),
        sandbox.path("trunkline/secrets"),
    );
    let others = files.iter().filter(|file| !file.starts_with(&store));
    let bytes = others.flat_map(|file| std::fs::read(file).unwrap_or_default());
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}
