//! On Unix, a server and all that it starts are a process group.

use std::io;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};

use super::watchdog::Ticket;
use super::{Spawned, descriptors};
use crate::transport::stdio::pipe::{PipeReader, PipeWriter};

/// Kills what is left of the group when dropped.
pub struct Tree {
    leader: Child,
    group: Group,
    /// Once a group is empty its number may go to a stranger.
    gone: bool,
    _ticket: Ticket,
}

pub fn spawn(mut command: Command) -> io::Result<Spawned> {
    descriptors::make_room()?;
    command.process_group(0);
    let (mut leader, _ticket) = Ticket::spawn(&mut command)?;
    let group = leader.id().and_then(Group::led_by);
    let pipes = (
        leader.stdin.take(),
        leader.stdout.take(),
        leader.stderr.take(),
    );
    let (Some(group), (Some(stdin), Some(stdout), Some(stderr))) = (group, pipes) else {
        unreachable!("a new child has an id and the pipes that were asked for");
    };
    Ok(Spawned {
        tree: Tree {
            leader,
            group,
            gone: false,
            _ticket,
        },
        stdin: Box::new(PipeWriter::new(stdin.into_owned_fd()?)?),
        stdout: Box::new(PipeReader::new(stdout.into_owned_fd()?)?),
        stderr: Box::new(PipeReader::new(stderr.into_owned_fd()?)?),
    })
}

impl Tree {
    pub fn pid(&self) -> u32 {
        self.group.0.as_raw_pid().unsigned_abs()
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

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Clone, Copy)]
pub struct Group(Pid);

impl Group {
    /// Never 0 or 1, which to `kill` mean our own group and everything.
    pub fn led_by(pid: u32) -> Option<Self> {
        let pid = i32::try_from(pid).ok().filter(|&pid| pid > 1)?;
        Pid::from_raw(pid).map(Self)
    }

    pub fn is_gone(self) -> bool {
        test_kill_process_group(self.0).is_err()
    }

    pub fn terminate(self) {
        let _ = kill_process_group(self.0, Signal::TERM);
        // One that tried to prompt on the terminal has been stopped, and would not notice.
        let _ = kill_process_group(self.0, Signal::CONT);
    }

    pub fn kill(self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
