//! On Windows, a server and all that it starts are a job object. The system ends a job when its
//! last handle closes, so nothing outlives us however we die.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;

use crate::transport::{Reader, Writer};

/// A console program started from a GUI would otherwise open a window.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Kills what is left of the job when dropped.
pub struct ProcessTree {
    job: Box<dyn ChildWrapper>,
    pid: u32,
}

/// Returns the child with its stdin, stdout and stderr.
pub fn spawn(command: Command) -> io::Result<(ProcessTree, Writer, Reader, Reader)> {
    let mut job = CommandWrap::from(command)
        .wrap(CreationFlags(CREATE_NO_WINDOW))
        .wrap(KillOnDrop)
        .wrap(JobObject)
        .spawn()?;
    let pipes = (job.stdin().take(), job.stdout().take(), job.stderr().take());
    let (Some(pid), (Some(stdin), Some(stdout), Some(stderr))) = (job.id(), pipes) else {
        unreachable!("a new child has an id and the pipes that were asked for");
    };
    let tree = ProcessTree { job, pid };
    Ok((tree, Box::new(stdin), Box::new(stdout), Box::new(stderr)))
}

impl ProcessTree {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Waits for the process that we started, and no other.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.job.inner_mut().wait().await
    }

    pub fn is_gone(&mut self) -> bool {
        !matches!(self.job.try_wait(), Ok(None))
    }

    /// Windows has no way to ask a process without a window to stop.
    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        let _ = self.job.start_kill();
    }
}
