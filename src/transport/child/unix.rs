//! On Unix, a server and all that it starts are a process group.

use std::ffi::OsString;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::io::{FdFlags, fcntl_setfd};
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

/// Starts a child that a signal to our group does not reach.
pub fn spawn_apart(mut command: Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// For a process that starts `program` and exits. The child gets a session of its own, and none of
/// the descriptors that a host has left open in us, which it may be waiting to see closed.
#[expect(unsafe_code)]
pub fn detach(program: &Path, arguments: &[OsString]) -> io::Result<()> {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|file| file.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|number| *number > 2) {
        // SAFETY: it has just been listed, and this process has no other thread that could close it.
        let _ = fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC);
    }
    let mut command = std::process::Command::new(program);
    // SAFETY: between fork and exec this makes one system call.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.arg0("trunkline").args(arguments).spawn().map(drop)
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
