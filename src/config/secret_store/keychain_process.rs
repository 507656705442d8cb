//! The hidden `trunkline keychain`: one call of the keyring crate.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use keyring::{Entry, Error};

use super::keychain::{Failure, Reply, Request};

const SERVICE: &str = "trunkline";
/// Connecting involves no person. With no desktop, as under WSL, D-Bus can wait minutes for a service.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Reads a request from stdin, and returns the reply. It gives up when stdin ends.
pub fn answer_keychain_request() -> Option<Vec<u8>> {
    let request = serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    });
    serde_json::to_vec(&connect().and_then(|()| carry_out(request))).ok()
}

fn connect() -> Result<(), Failure> {
    let (sender, status) = mpsc::channel();
    std::thread::spawn(move || sender.send(Entry::store_status().as_ref().map_err(detail)));
    match status.recv_timeout(CONNECT_TIMEOUT) {
        Ok(status) => status.copied().map_err(Failure::Unreachable),
        Err(_) => Err(Failure::Unreachable(format!(
            "none answered in {CONNECT_TIMEOUT:?}"
        ))),
    }
}

fn carry_out(request: Request) -> Reply {
    let (Request::Get { account } | Request::Set { account, .. } | Request::Delete { account }) =
        &request;
    let outcome = Entry::new(SERVICE, account).and_then(|entry| match &request {
        Request::Get { .. } => entry.get_password(),
        Request::Set { value, .. } => entry.set_password(value).map(|()| String::new()),
        Request::Delete { .. } => entry.delete_credential().map(|()| String::new()),
    });
    outcome.map_err(|error| match (&error, detail(&error)) {
        (Error::NoEntry, _) => Failure::Missing,
        (Error::TooLong(..), _) => Failure::TooLong,
        // A Secret Service with no keyring, as under WSL. The crate has no kind for it.
        (Error::NoStorageAccess(_), why) if why.contains("result not returned") => {
            Failure::Unreachable("the Secret Service has no default keyring".into())
        }
        // Windows says this of a sign-in that has no credential store, as over SSH.
        (Error::NoStorageAccess(_), why) if cfg!(windows) => Failure::Unreachable(why),
        (Error::NoStorageAccess(_), why) => Failure::Locked(why),
        (_, why) => Failure::Other(why),
    })
}

fn detail(error: &Error) -> String {
    match error {
        Error::PlatformFailure(inner) | Error::NoStorageAccess(inner) => inner.to_string(),
        other => other.to_string(),
    }
}
