//! Signals to a Unix process group.

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

#[derive(Clone, Copy)]
pub struct ProcessGroup(Pid);

impl ProcessGroup {
    /// Never 0 or 1, which to `kill` mean our own group and everything.
    pub fn led_by(pid: u32) -> Option<Self> {
        let pid = i32::try_from(pid).ok().filter(|&pid| pid > 1)?;
        Pid::from_raw(pid).map(Self)
    }

    pub fn id(self) -> u32 {
        self.0.as_raw_pid().unsigned_abs()
    }

    pub fn is_gone(self) -> bool {
        test_kill_process_group(self.0).is_err()
    }

    pub fn terminate(self) {
        let _ = kill_process_group(self.0, Signal::TERM);
        // A process that tried to prompt on the terminal has been stopped, and would not notice.
        let _ = kill_process_group(self.0, Signal::CONT);
    }

    pub fn kill(self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
