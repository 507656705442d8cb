//! `share`: one process of a server behind several gateways.

mod commands;
mod identity;
mod life;
mod output;
mod restart;
mod routing;
mod server_requests;
mod status;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

pub const ERAS: [(Era, Era); 4] = [
    (Era::Legacy, Era::Legacy),
    (Era::Legacy, Era::Modern),
    (Era::Modern, Era::Legacy),
    (Era::Modern, Era::Modern),
];

/// A sandbox whose server `a` is shared, and stops with its last window.
pub fn shared(spec: Spec) -> (Sandbox, TestServer) {
    shared_with(spec, json!({}))
}

pub fn shared_with(spec: Spec, keys: Value) -> (Sandbox, TestServer) {
    let sandbox = Sandbox::new();
    sandbox.set_setting("shareLingerMs", 0);
    let server = sandbox.add_with("a", spec, merged(json!({"share": true}), keys));
    (sandbox, server)
}

/// Gateways that have each made a call, to the same process.
#[track_caller]
pub fn windows<const N: usize>(sandbox: &Sandbox, era: Era) -> [Host; N] {
    let mut all = [(); N].map(|()| sandbox.host_of(era));
    let pids = all.each_mut().map(|window| window.pid_behind("a_echo"));
    assert_eq!(pids, [pids[0]; N], "each window has a process of its own");
    all
}

/// Begins a call that the server has received, and that stays open until the gate `name` opens.
#[track_caller]
pub fn open_call(sandbox: &Sandbox, window: &mut Host, name: &str) -> u64 {
    let begun = format!("{name}-begun");
    let id = window.start("a_run", [Step::open(&begun), Step::wait_for(name)]);
    sandbox.wait_for_gate(&begun);
    id
}

/// The broker of a server's process.
#[track_caller]
pub fn broker_of(server: u32) -> u32 {
    parent_of(server).expect("the server runs")
}

/// All that a gateway has recorded, once it has finished.
#[track_caller]
pub fn transcript_of(sandbox: &Sandbox, window: &Host) -> (PathBuf, String) {
    let read = |file: PathBuf| (file.clone(), std::fs::read_to_string(file).unwrap());
    let mut all = sandbox.files("trunkline/transcripts").into_iter().map(read);
    let is_own =
        |text: &str| text.lines().next().unwrap().parse::<Value>().unwrap()["pid"] == window.pid();
    all.find(|(_, text)| is_own(text)).expect("its transcript")
}
