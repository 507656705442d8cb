//! Stops the servers if we are killed outright.
//!
//! Closing the jobs is not enough: that misses a server that is not in its job yet, and kills the
//! browsers that servers opened. So while any server runs, one `trunkline watchdog` holds the jobs
//! open, and reads a pipe that only we write to. Each line has the number of a handle that it was
//! given: first our process, then `+JOB` or `-JOB`. If it is killed too, the jobs close.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Write};
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use super::job::Job;
use super::process::{self, Process};
use crate::transport::child::grace_periods::{EXIT_GRACE, POLL_INTERVAL};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    last_key: 0,
    jobs: BTreeMap::new(),
    watchdog: None,
});

struct Registry {
    last_key: u64,
    jobs: BTreeMap<u64, Arc<Job>>,
    watchdog: Option<Watchdog>,
}

struct Watchdog {
    process: Child,
    /// The number of its handle to each job, by key.
    handles: HashMap<u64, usize>,
}

/// A job stays registered with the watchdog until this is dropped.
pub(super) struct Registration(u64);

impl Registration {
    pub fn of(job: &Arc<Job>) -> Self {
        let mut registry = registry();
        registry.last_key += 1;
        let key = registry.last_key;
        registry.jobs.insert(key, Arc::clone(job));
        if let Err(error) = registry.share_jobs() {
            tracing::warn!(
                "cannot start the watchdog, so a server may outlive a killed gateway: {error}"
            );
        }
        Self(key)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.jobs.remove(&self.0);
        if registry.jobs.is_empty() {
            registry.watchdog = None;
        } else if let Some(watchdog) = &mut registry.watchdog
            && let Some(handle) = watchdog.handles.remove(&self.0)
        {
            let _ = watchdog.send(&format!("-{handle}\n"));
        }
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// Starts a watchdog if there is none, or if someone has killed it.
    fn share_jobs(&mut self) -> io::Result<()> {
        (self.watchdog).take_if(|old| !matches!(old.process.try_wait(), Ok(None)));
        let watchdog = match &mut self.watchdog {
            Some(running) => running,
            none => none.insert(Watchdog::start()?),
        };
        for (key, job) in &self.jobs {
            if !watchdog.handles.contains_key(key) {
                let handle = watchdog.share("+", job.as_handle())?;
                watchdog.handles.insert(*key, handle);
            }
        }
        Ok(())
    }
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let program = std::env::current_exe()?;
        let process = Command::new(&program)
            .arg("watchdog")
            // Nobody can delete a folder that is a process's working directory.
            .current_dir(program.parent().unwrap_or(&program))
            // Out of reach of Ctrl-C, and of the closing of our console.
            .creation_flags(DETACHED_PROCESS)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let handles = HashMap::new();
        let mut watchdog = Self { process, handles };
        watchdog.share("", Process::open(std::process::id())?.as_handle())?;
        Ok(watchdog)
    }

    fn share(&mut self, prefix: &str, handle: BorrowedHandle) -> io::Result<usize> {
        let number = process::share(handle, self.process.as_handle())?;
        self.send(&format!("{prefix}{number}\n"))?;
        Ok(number)
    }

    fn send(&mut self, line: &str) -> io::Result<()> {
        let pipe = self.process.stdin.as_mut().expect("stdin is piped");
        pipe.write_all(line.as_bytes())
    }
}

impl Drop for Watchdog {
    /// Before its pipe closes, which it would take for our death.
    fn drop(&mut self) {
        let _ = self.process.kill();
    }
}

/// The main function of the watchdog process.
pub fn watch(pipe: impl BufRead) {
    let mut lines = pipe.lines().map_while(Result::ok);
    let Some(gateway) = lines.next().as_deref().and_then(received).map(Process) else {
        return;
    };
    let mut jobs = HashMap::new();
    for line in lines {
        if let Some(number) = line.strip_prefix('-') {
            jobs.remove(number);
        } else if let Some(number) = line.strip_prefix('+')
            && let Some(handle) = received(number)
        {
            jobs.insert(number.to_owned(), Job::from_handle(handle, gateway.id()));
        }
    }
    // Our death has closed the servers' stdin, so the usual sequence is already under way.
    let deadline = Instant::now() + EXIT_GRACE;
    while !jobs.values().all(Job::is_gone) && Instant::now() < deadline {
        std::thread::sleep(POLL_INTERVAL);
    }
    jobs.values().for_each(Job::kill);
    let _ = kill_children(&gateway);
}

#[expect(unsafe_code)]
fn received(number: &str) -> Option<OwnedHandle> {
    // SAFETY: the gateway made this handle for us, and names it once.
    unsafe { process::owned(number.parse::<usize>().ok()? as _) }.ok()
}

/// Finds a server that was created, and never put in its job.
fn kill_children(gateway: &Process) -> io::Result<()> {
    let started = gateway.start_time()?;
    for (id, parent) in process::parents()? {
        if parent == gateway.id()
            && id != std::process::id()
            && let Ok(child) = Process::open(id)
            // An older one is the child of an earlier process that had the same id.
            && child.start_time().is_ok_and(|time| time >= started)
        {
            child.kill();
        }
    }
    Ok(())
}
