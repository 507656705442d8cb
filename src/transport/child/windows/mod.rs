//! On Windows, a server and all that it starts are a job object.

mod detach;
mod job;
mod process;
pub mod watchdog;

use std::io;
use std::os::windows::io::AsHandle;
use std::process::ExitStatus;
use std::sync::Arc;

use tokio::process::{Child, Command};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, CREATE_SUSPENDED, DETACHED_PROCESS,
};

pub use self::detach::detach;
use self::job::Job;
use self::process::Process;
use self::watchdog::Registration;
use crate::transport::{Reader, Writer};

/// Kills what is left of the server when dropped.
pub struct ProcessTree {
    leader: Child,
    pid: u32,
    job: Arc<Job>,
    _registration: Registration,
}

/// Returns the child with its stdin, stdout and stderr.
pub fn spawn(mut command: Command) -> io::Result<(ProcessTree, Writer, Reader, Reader)> {
    process::keep_stdio_from_children();
    let job = Arc::new(Job::new()?);
    let _registration = Registration::of(&job);
    // Suspended, so that it starts nothing before it is in the job. A console program started
    // from a GUI would otherwise open a window.
    command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
    let mut leader = command.kill_on_drop(true).spawn()?;
    let pid = leader.id().expect("a new child has an id");
    let process = Process::of_child(&leader)?;
    job.add(process.as_handle())?;
    process.resume()?;
    let stdin = leader.stdin.take().expect("stdin is piped");
    let stdout = leader.stdout.take().expect("stdout is piped");
    let stderr = leader.stderr.take().expect("stderr is piped");
    let tree = ProcessTree {
        leader,
        pid,
        job,
        _registration,
    };
    Ok((tree, Box::new(stdin), Box::new(stdout), Box::new(stderr)))
}

/// Starts a child outside the host's job, which may be killed whole. That job must allow it.
pub fn spawn_apart(mut command: Command) -> io::Result<Child> {
    process::keep_stdio_from_children();
    let outcome = command
        .creation_flags(CREATE_BREAKAWAY_FROM_JOB | DETACHED_PROCESS)
        .spawn();
    outcome.map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            io::Error::other("the host lets no process leave its job")
        }
        _ => error,
    })
}

impl ProcessTree {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Waits for the process that we started, and no other.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    pub fn is_gone(&mut self) -> bool {
        self.job.is_gone()
    }

    /// Windows has no way to ask a process without a window to stop.
    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        self.job.kill();
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
