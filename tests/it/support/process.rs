//! Running commands, and looking at processes that a test started.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::wait_for_some;

/// What a finished command left.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match self.stdout.parse() {
            Ok(json) => json,
            Err(error) => panic!("stdout is not JSON ({error}): {self:#?}"),
        }
    }
}

/// Kills its process when dropped, so that a failed test leaves none behind.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Runs a command with this input. One that hangs fails the test.
#[track_caller]
pub fn run_to_end(command: &mut Command, input: &str) -> CommandOutput {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut running = Running(piped.spawn().expect("the command starts"));
    let (mut stdin, input) = (running.0.stdin.take().unwrap(), input.to_owned());
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let stdout = collect(running.0.stdout.take().unwrap());
    let stderr = collect(running.0.stderr.take().unwrap());
    let status = wait_for_some(&format!("the end of {command:?}"), || {
        let drained = stdout.is_finished() && stderr.is_finished();
        running.0.try_wait().unwrap().filter(|_| drained)
    });
    CommandOutput {
        code: status.code(),
        stdout: stdout.join().unwrap(),
        stderr: stderr.join().unwrap(),
    }
}

fn collect(mut pipe: impl Read + Send + 'static) -> std::thread::JoinHandle<String> {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).ok();
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// A zombie counts as ended: in a container, nothing may be there to collect an orphan.
#[cfg(unix)]
pub fn is_running(pid: u32) -> bool {
    if cfg!(target_os = "linux") {
        return proc_status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']));
    }
    let pid = pid.to_string();
    let state = run_to_end(Command::new("ps").args(["-o", "stat=", "-p", &pid]), "").stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

/// A field of Linux's /proc/PID/status.
#[cfg(unix)]
pub fn proc_status(pid: u32, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = |line: &str| {
        Some(
            line.strip_prefix(field)?
                .strip_prefix(':')?
                .trim()
                .to_owned(),
        )
    };
    status.lines().find_map(value)
}

#[cfg(unix)]
pub use rustix::process::Signal;

/// Only for a process that the test started, itself or through the gateway.
#[cfg(unix)]
pub fn send_signal(pid: u32, signal: Signal) {
    let pid = rustix::process::Pid::from_raw(pid as i32).expect("a process id");
    rustix::process::kill_process(pid, signal).expect("the process exists");
}

#[cfg(unix)]
pub fn kill(pid: u32) {
    send_signal(pid, Signal::KILL);
}

#[cfg(unix)]
pub fn suspend(pid: u32) {
    send_signal(pid, Signal::STOP);
}

#[cfg(unix)]
pub fn resume(pid: u32) {
    send_signal(pid, Signal::CONT);
}

/// A loopback port that was free just now.
pub fn free_port() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

#[cfg(unix)]
pub fn parent_of(pid: u32) -> Option<u32> {
    if cfg!(target_os = "linux") {
        return proc_status(pid, "PPid")?.parse().ok();
    }
    let pid = pid.to_string();
    let parent = run_to_end(Command::new("ps").args(["-o", "ppid=", "-p", &pid]), "").stdout;
    parent.trim().parse().ok()
}
