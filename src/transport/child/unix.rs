//! On Unix, a server and all that it starts are a process group.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

use super::open_file_limit;
use super::process_group::ProcessGroup;
use super::watchdog::Registration;
use crate::transport::pipe::{PipeReader, PipeWriter};
use crate::transport::{Reader, Writer};

/// Kills what is left of the group when dropped.
pub struct ProcessTree {
    leader: Child,
    group: ProcessGroup,
    /// Once a group is empty its id may be reused by another process.
    gone: bool,
    _registration: Registration,
}

/// Returns the child with its stdin, stdout and stderr.
pub fn spawn(mut command: Command) -> io::Result<(ProcessTree, Writer, Reader, Reader)> {
    open_file_limit::ensure_capacity()?;
    command.process_group(0);
    let (mut leader, _registration) = Registration::spawn(&mut command)?;
    let group = leader.id().and_then(ProcessGroup::led_by);
    let group = group.expect("a new child has an id");
    let stdin = leader.stdin.take().expect("stdin is piped");
    let stdout = leader.stdout.take().expect("stdout is piped");
    let stderr = leader.stderr.take().expect("stderr is piped");
    let tree = ProcessTree {
        leader,
        group,
        gone: false,
        _registration,
    };
    let stdin = Box::new(PipeWriter::new(stdin.into_owned_fd()?, None)?);
    let stdout = Box::new(PipeReader::new(stdout.into_owned_fd()?, None)?);
    let stderr = Box::new(PipeReader::new(stderr.into_owned_fd()?, None)?);
    Ok((tree, stdin, stdout, stderr))
}

impl ProcessTree {
    pub fn pid(&self) -> u32 {
        self.group.id()
    }

    /// Waits for the process that we started, and no other.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    pub fn is_gone(&mut self) -> bool {
        self.gone = self.gone || self.group.is_gone();
        self.gone
    }

    pub fn terminate(&mut self) {
        if !self.gone {
            self.group.terminate();
        }
    }

    pub fn kill(&mut self) {
        if !self.gone {
            self.group.kill();
        }
        // The leader may have moved to another group.
        let _ = self.leader.start_kill();
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
