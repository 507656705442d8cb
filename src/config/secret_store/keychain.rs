//! Asks the system's keychain, through a process of our own. The keyring crate cannot give up on a
//! call, connects only once, and takes the D-Bus address from its process's environment.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::index::Item;
use crate::config::Problem;
use crate::files::{self, Environment};

/// With the value `off`, no keychain is asked.
const SWITCH_VARIABLE: &str = "TRUNKLINE_KEYCHAIN";
const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";

#[derive(Serialize, Deserialize)]
pub enum Request {
    Get { account: String },
    Set { account: String, value: String },
    Delete { account: String },
}

/// Only `Get` has a value.
pub type Reply = Result<String, Failure>;

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Off,
    Unreachable(String),
    Locked(String),
    Silent(Duration),
    Missing,
    TooLong,
    Other(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Off => write!(out, "{SWITCH_VARIABLE} is off"),
            Self::Unreachable(why) => write!(out, "no keychain can be reached ({why})"),
            Self::Locked(why) => write!(out, "the keychain is locked ({why})"),
            Self::Silent(waited) => write!(out, "the keychain gave no answer in {waited:?}"),
            Self::Missing => write!(out, "the keychain no longer has it"),
            Self::TooLong => write!(out, "it is too long for the system's keychain"),
            Self::Other(why) => write!(out, "the keychain refused ({why})"),
        }
    }
}

impl Failure {
    pub fn problem(&self, done: &str, name: &str) -> Problem {
        let again = format!("run `trunkline secret set {name}`");
        let in_a_file = format!("to keep it in a file instead, {again} with {SWITCH_VARIABLE}=off");
        let (code, hint) = match self {
            Self::Off => (
                "keychain-unavailable",
                format!("unset that variable, or {again}"),
            ),
            Self::Missing | Self::TooLong => ("unset-secret", again),
            Self::Unreachable(_) => (
                "keychain-unavailable",
                format!("sign in to your desktop; {in_a_file}"),
            ),
            Self::Locked(_) | Self::Other(_) => (
                "keychain-locked",
                format!("unlock it, and allow trunkline if it asks; {in_a_file}"),
            ),
            Self::Silent(_) => (
                "keychain-timeout",
                format!("look for a window that asks for its password; {in_a_file}"),
            ),
        };
        let cause = format!("the secret {name} cannot be {done}: {self}");
        Problem::new(code, cause, hint)
    }
}

#[derive(Clone)]
pub struct Keychain {
    environment: Environment,
    pub deadline: Duration,
}

impl Keychain {
    pub fn new(environment: &Environment, deadline: Duration) -> Self {
        Self {
            environment: environment.clone(),
            deadline,
        }
    }

    pub fn get(&self, item: &Item) -> Reply {
        let account = item.account.clone();
        Ok(self.ask(&Request::Get { account }, item.bus.clone())?.0)
    }

    /// Returns the D-Bus address that took it.
    pub fn set(&self, account: &str, value: &str) -> Result<Option<String>, Failure> {
        let (account, value) = (account.to_owned(), value.to_owned());
        Ok(self.ask(&Request::Set { account, value }, None)?.1)
    }

    pub fn delete(&self, item: &Item) -> Result<(), Failure> {
        let account = item.account.clone();
        match self.ask(&Request::Delete { account }, item.bus.clone()) {
            Ok(_) | Err(Failure::Missing) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    fn ask(
        &self,
        request: &Request,
        known_bus: Option<String>,
    ) -> Result<(String, Option<String>), Failure> {
        if (self.environment.get(SWITCH_VARIABLE)).is_some_and(|it| it.eq_ignore_ascii_case("off"))
        {
            return Err(Failure::Off);
        }
        let mut failure = Failure::Unreachable("there is no D-Bus session".into());
        for bus in self.buses(known_bus) {
            let reply = self.exchange(request, bus.as_deref());
            match reply.map_err(|error| Failure::Other(error.to_string()))? {
                Ok(value) => return Ok((value, bus)),
                Err(why @ Failure::Unreachable(_)) => failure = why,
                Err(why) => return Err(why),
            }
        }
        Err(failure)
    }

    /// The one that was used before may be of a session that has ended.
    #[cfg(all(unix, not(target_os = "macos")))]
    fn buses(&self, known: Option<String>) -> Vec<Option<String>> {
        let variable = |name| self.environment.text(name).filter(|it| !it.is_empty());
        let usual = || {
            let own = || format!("/run/user/{}", rustix::process::geteuid().as_raw());
            let socket = variable("XDG_RUNTIME_DIR").unwrap_or_else(own) + "/bus";
            (std::path::Path::new(&socket).exists()).then(|| format!("unix:path={socket}"))
        };
        let mut buses = vec![known, variable(BUS_VARIABLE).or_else(usual)];
        buses.retain(Option::is_some);
        buses.dedup();
        buses
    }

    #[cfg(any(windows, target_os = "macos"))]
    fn buses(&self, _: Option<String>) -> Vec<Option<String>> {
        vec![None]
    }

    /// The value goes through pipes alone. The process ends with its stdin, and so with us.
    fn exchange(&self, request: &Request, bus: Option<&str>) -> io::Result<Reply> {
        let mut command = Command::new(files::own_program()?);
        command
            .arg("keychain")
            .envs(bus.map(|address| (BUS_VARIABLE, address)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
        );
        let line = serde_json::to_string(request)? + "\n";
        let mut child = command.spawn()?;
        let mut input = child.stdin.take().expect("stdin is piped");
        let mut output = child.stdout.take().expect("stdout is piped");
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || {
            let mut reply = Vec::new();
            let _ =
                (input.write_all(line.as_bytes())).and_then(|()| output.read_to_end(&mut reply));
            sender.send(reply)
        });
        let reply = answer.recv_timeout(self.deadline);
        let _ = child.kill();
        let _ = child.wait();
        match reply {
            Ok(reply) => serde_json::from_slice(&reply)
                .map_err(|_| io::Error::other("the process that asks it ended with no answer")),
            Err(_) => Ok(Err(Failure::Silent(self.deadline))),
        }
    }
}
