//! Stops the servers if we are killed outright.
//!
//! While any server runs, so does one `trunkline watchdog`, reading a pipe that only we write to.
//! A line `KEY GROUP` registers a process group, and a line `KEY` removes it. However we die, the
//! system closes the pipe, and the watchdog stops the groups that are still registered.

use std::collections::BTreeMap;
use std::io::{self, BufRead, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use super::grace_periods::{EXIT_GRACE, POLL_INTERVAL, TERMINATE_GRACE};
use super::process_group::ProcessGroup;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    last_key: 0,
    groups: BTreeMap::new(),
    watchdog: None,
});

struct Registry {
    last_key: u64,
    /// By key. `None` while the server is being started.
    groups: BTreeMap<u64, Option<u32>>,
    watchdog: Option<Watchdog>,
}

struct Watchdog {
    process: std::process::Child,
    /// With the reading end open here too, a write can never raise SIGPIPE in a new child.
    pipe: Arc<(PipeReader, PipeWriter)>,
}

/// A server's group stays registered with the watchdog until this is dropped.
pub struct Registration(u64);

impl Registration {
    /// Spawns `command`, which must lead a new process group.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let (registration, watchdog) = registry().register();
        let key = registration.0;
        match watchdog {
            Ok(pipe) => register_before_exec(command, key, pipe),
            Err(error) => tracing::warn!(
                "cannot start the watchdog, so servers may outlive a killed gateway: {error}"
            ),
        }
        let child = command.spawn()?;
        registry().groups.insert(key, child.id());
        Ok((child, registration))
    }
}

/// The child reports itself, so there is no moment at which it runs and the watchdog is unaware.
#[expect(unsafe_code)]
fn register_before_exec(command: &mut Command, key: u64, pipe: Arc<(PipeReader, PipeWriter)>) {
    let report = move || {
        let mut line = io::Cursor::new([0; 40]);
        let _ = writeln!(line, "{key} {}", std::process::id());
        let _ = (&pipe.1).write(&line.get_ref()[..line.position() as usize]);
        Ok(())
    };
    // SAFETY: between fork and exec this only formats on the stack and calls getpid and write.
    // It takes no lock and allocates nothing.
    unsafe { command.pre_exec(report) };
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.groups.remove(&self.0);
        let Some(watchdog) = &registry.watchdog else {
            return;
        };
        watchdog.send(&format!("{}\n", self.0));
        if registry.groups.is_empty()
            && let Some(Watchdog { mut process, .. }) = registry.watchdog.take()
        {
            let _ = process.kill();
            let _ = thread::Builder::new().spawn(move || process.wait());
        }
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    fn register(&mut self) -> (Registration, io::Result<Arc<(PipeReader, PipeWriter)>>) {
        self.last_key += 1;
        self.groups.insert(self.last_key, None);
        (Registration(self.last_key), self.pipe())
    }

    /// Starts a watchdog if there is none, or if someone has killed it.
    fn pipe(&mut self) -> io::Result<Arc<(PipeReader, PipeWriter)>> {
        if let Some(watchdog) = &mut self.watchdog
            && matches!(watchdog.process.try_wait(), Ok(None))
        {
            return Ok(Arc::clone(&watchdog.pipe));
        }
        let watchdog = self.watchdog.insert(Watchdog::start()?);
        for (key, group) in &self.groups {
            if let Some(group) = group {
                watchdog.send(&format!("{key} {group}\n"));
            }
        }
        Ok(Arc::clone(&watchdog.pipe))
    }
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        let process = std::process::Command::new(crate::files::own_program()?)
            .arg0("trunkline")
            .arg("watchdog")
            .current_dir("/")
            // Out of reach of Ctrl-C, and of a host that kills our whole group.
            .process_group(0)
            .stdin(reader.try_clone()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let pipe = Arc::new((reader, writer));
        Ok(Self { process, pipe })
    }

    fn send(&self, line: &str) {
        let _ = (&self.pipe.1).write_all(line.as_bytes());
    }
}

/// The main function of the watchdog process.
pub fn watch(pipe: impl BufRead) {
    // If this fails, it still serves a host that signals the gateway alone.
    let _runtime = ignore_sigterm();
    let mut groups = BTreeMap::new();
    for line in pipe.lines().map_while(Result::ok) {
        let (key, leader) = line.split_once(' ').unwrap_or((&line, ""));
        match leader.parse().ok().and_then(ProcessGroup::led_by) {
            Some(group) => groups.insert(key.to_owned(), group),
            None => groups.remove(key),
        };
    }
    // Our death has closed the servers' stdin, so the usual sequence is already under way.
    let mut groups: Vec<ProcessGroup> = groups.into_values().collect();
    wait_for_exit(&mut groups, EXIT_GRACE);
    groups.iter().for_each(|group| group.terminate());
    wait_for_exit(&mut groups, TERMINATE_GRACE);
    groups.iter().for_each(|group| group.kill());
}

/// Copilot CLI and opencode send SIGTERM to every descendant, and a server may ignore it.
fn ignore_sigterm() -> io::Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    // Tokio's handler stays when its listener is dropped.
    runtime.block_on(async { signal(SignalKind::terminate()).map(drop) })?;
    Ok(runtime)
}

fn wait_for_exit(groups: &mut Vec<ProcessGroup>, grace: Duration) {
    let deadline = Instant::now() + grace;
    while !groups.is_empty() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
        groups.retain(|group| !group.is_gone());
    }
}
