//! A password manager may ask on the terminal, which only the foreground process group can use.

use std::io::{self, stdin};
use std::path::PathBuf;
use std::process::{self, Stdio};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, ttyname};
use tokio::sync::Semaphore;

use super::capture::{Captured, read_until_ended};
use super::launch_errors::cannot_start;
use crate::diagnose::Diagnosis;
use crate::transport::Ending;

/// Never under a host, whose own terminal is not ours to ask on.
pub fn has_terminal() -> bool {
    tcgetpgrp(stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

/// The program joins our process group, so Ctrl-C reaches it, and an agent that it starts lives on.
pub async fn capture(mut process: process::Command, limit: usize) -> Result<Captured, Diagnosis> {
    /// Two questions at once would share the keyboard.
    static TURN: Semaphore = Semaphore::const_new(1);
    let (_turn, _modes) = (TURN.acquire().await, tcgetattr(stdin()).map(Modes));
    // Otherwise gpg takes its stdin for the terminal.
    if process.get_envs().all(|(name, _)| name != "GPG_TTY")
        && let Ok(terminal) = ttyname(stdin(), Vec::new())
    {
        process.env("GPG_TTY", &*terminal.to_string_lossy());
    }
    process.stdin(Stdio::null()).stderr(Stdio::null());
    let program = PathBuf::from(process.get_program());
    let failed = |error: io::Error| cannot_start(&program, &error);
    let mut process = tokio::process::Command::from(process);
    let mut child = process.kill_on_drop(true).spawn().map_err(failed)?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let ending = async { child.wait().await.ok().map(Ending::Exited) };
    Ok(read_until_ended(stdout, ending, limit).await)
}

/// Puts them back, since a program that is stopped at its prompt leaves the echo off.
struct Modes(Termios);

impl Drop for Modes {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
