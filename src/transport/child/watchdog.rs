//! Stops the servers if we are killed outright.
//!
//! While any server runs, so does one `trunkline watchdog`, reading a pipe that only we write to.
//! `TICKET GROUP` lines tell it of a process group and `TICKET` lines take one back. However we
//! die, the system closes the pipe, and the watchdog stops the groups that it still holds.

use std::collections::BTreeMap;
use std::io::{self, BufRead, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};

use super::platform::Group;
use super::{EXIT_GRACE, LOOK_INTERVAL, TERMINATE_GRACE};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    issued: 0,
    groups: BTreeMap::new(),
    watchdog: None,
});

struct Registry {
    issued: u64,
    /// By ticket. `None` while the server is being started.
    groups: BTreeMap<u64, Option<u32>>,
    watchdog: Option<Watchdog>,
}

struct Watchdog {
    process: std::process::Child,
    /// With the reading end open here too, a write can never raise SIGPIPE in a new child.
    pipe: Arc<(PipeReader, PipeWriter)>,
}

/// The watchdog holds a server's group until this is dropped.
pub struct Ticket(u64);

impl Ticket {
    /// Spawns `command`, which must lead a new process group.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let (ticket, watchdog) = registry().issue();
        let number = ticket.0;
        match watchdog {
            Ok(pipe) => announce_before_exec(command, number, pipe),
            Err(error) => tracing::warn!(
                "cannot start the watchdog, so servers may outlive a killed gateway: {error}"
            ),
        }
        let child = command.spawn()?;
        registry().groups.insert(number, child.id());
        Ok((child, ticket))
    }
}

/// The child reports itself, so there is no moment at which it runs and the watchdog is unaware.
#[expect(unsafe_code)]
fn announce_before_exec(command: &mut Command, ticket: u64, pipe: Arc<(PipeReader, PipeWriter)>) {
    let announce = move || {
        let mut line = io::Cursor::new([0; 40]);
        let _ = writeln!(line, "{ticket} {}", std::process::id());
        let _ = (&pipe.1).write(&line.get_ref()[..line.position() as usize]);
        Ok(())
    };
    // SAFETY: between fork and exec this only formats on the stack and calls getpid and write.
    // It takes no lock and allocates nothing.
    unsafe { command.pre_exec(announce) };
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.groups.remove(&self.0);
        let Some(watchdog) = &registry.watchdog else {
            return;
        };
        watchdog.tell(&format!("{}\n", self.0));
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
    fn issue(&mut self) -> (Ticket, io::Result<Arc<(PipeReader, PipeWriter)>>) {
        self.issued += 1;
        self.groups.insert(self.issued, None);
        (Ticket(self.issued), self.pipe())
    }

    /// Starts a watchdog if there is none, or if someone has killed it.
    fn pipe(&mut self) -> io::Result<Arc<(PipeReader, PipeWriter)>> {
        if let Some(watchdog) = &mut self.watchdog
            && matches!(watchdog.process.try_wait(), Ok(None))
        {
            return Ok(Arc::clone(&watchdog.pipe));
        }
        let watchdog = self.watchdog.insert(Watchdog::start()?);
        for (ticket, group) in &self.groups {
            if let Some(group) = group {
                watchdog.tell(&format!("{ticket} {group}\n"));
            }
        }
        Ok(Arc::clone(&watchdog.pipe))
    }
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        // After an upgrade has replaced our file, Linux still has the old one under /proc.
        let program = std::env::current_exe()
            .ok()
            .filter(|program| program.exists());
        let process =
            std::process::Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()))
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

    fn tell(&self, line: &str) {
        let _ = (&self.pipe.1).write_all(line.as_bytes());
    }
}

/// The whole life of the watchdog process.
pub fn watch(pipe: impl BufRead) {
    let mut groups = BTreeMap::new();
    for line in pipe.lines().map_while(Result::ok) {
        let (ticket, leader) = line.split_once(' ').unwrap_or((&line, ""));
        match leader.parse().ok().and_then(Group::led_by) {
            Some(group) => groups.insert(ticket.to_owned(), group),
            None => groups.remove(ticket),
        };
    }
    // Our death has closed the servers' stdin, so the usual sequence is already under way.
    let mut groups: Vec<Group> = groups.into_values().collect();
    outwait(&mut groups, EXIT_GRACE);
    groups.iter().for_each(|group| group.terminate());
    outwait(&mut groups, TERMINATE_GRACE);
    groups.iter().for_each(|group| group.kill());
}

fn outwait(groups: &mut Vec<Group>, grace: Duration) {
    let deadline = Instant::now() + grace;
    while !groups.is_empty() && Instant::now() < deadline {
        thread::sleep(LOOK_INTERVAL);
        groups.retain(|group| !group.is_gone());
    }
}
