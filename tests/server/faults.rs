//! Misbehaviour at the level of the process: hanging, signals, children, ports and locks.

use std::process::{Command, Stdio, exit};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::server::{Server, write_stderr};
use crate::spec::Event;

pub const GRANDCHILD_FLAG: &str = "--grandchild";

/// Even if its test was killed before it could clean up, a server does not wait for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(180);

/// Exits when the spec file disappears, so that a failed test leaves no process behind.
pub fn wait_until(server: &Server, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        if !server.path.exists() || start.elapsed() > LONGEST_WAIT {
            exit(0);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn hang(server: &Server) {
    wait_until(server, || false);
}

/// By SIGKILL where there is one, because that leaves no core file.
pub fn abort() -> ! {
    #[cfg(unix)]
    rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL).ok();
    std::process::abort()
}

pub fn start_grandchild(server: &Server) {
    let mut command = Command::new(std::env::current_exe().expect("we know our own path"));
    start(command.arg(&server.path).arg(GRANDCHILD_FLAG));
}

pub fn start(command: &mut Command) {
    let mut child = command.stdin(Stdio::null()).spawn().expect("it starts");
    std::thread::spawn(move || child.wait());
}

pub fn run_as_grandchild(server: &Arc<Server>) {
    ignore_signals(server);
    let pid = std::process::id();
    server.journal(&Event::Grandchild { pid });
    hang(server);
}

pub fn hold_port(port: u16) {
    let Ok(listener) = std::net::TcpListener::bind(("127.0.0.1", port)) else {
        let complaint = "Error: listen EADDRINUSE: address already in use";
        write_stderr(&format!("{complaint} 127.0.0.1:{port}\n"));
        exit(1);
    };
    std::mem::forget(listener);
}

pub fn hold_lock(server: &Server, name: &str) {
    let file = std::fs::File::create(server.path.with_file_name(format!("{name}.lock")));
    let file = file.expect("the lock file opens");
    if file.try_lock().is_err() {
        write_stderr("Error: database is locked\n");
        exit(1);
    }
    std::mem::forget(file);
}

#[cfg(unix)]
pub fn close_stdout() {
    let nowhere = std::fs::File::create("/dev/null").expect("/dev/null opens");
    rustix::stdio::dup2_stdout(nowhere).expect("stdout can be replaced");
}

#[cfg(unix)]
pub fn ignore_signals(server: &Arc<Server>) {
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    let runtime = runtime.expect("a runtime starts");
    for (name, kind) in [
        ("TERM", SignalKind::terminate()),
        ("INT", SignalKind::interrupt()),
        ("HUP", SignalKind::hangup()),
    ] {
        let _inside = runtime.enter();
        let mut signals = signal(kind).expect("a signal handler is installed");
        let server = server.clone();
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                let (pid, signal) = (std::process::id(), name.to_owned());
                server.journal(&Event::Signalled { pid, signal });
            }
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
}

#[cfg(not(unix))]
pub fn close_stdout() {
    panic!("closing stdout needs Unix");
}

/// Windows has no signal that could be ignored.
#[cfg(not(unix))]
pub fn ignore_signals(_server: &Arc<Server>) {}
