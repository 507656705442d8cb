//! A pseudo-terminal, for what a command does only on one.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{CommandOutput, Running, wait_for_some};

/// The side that a terminal reads, and the side that a program writes to.
pub fn terminal() -> (File, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let program = rustix::fs::open(&*name, flags, Mode::empty()).unwrap();
    (screen.into(), program.into())
}

/// Runs a command on a terminal, and types each text once its prompt has been shown.
/// Both of its outputs come back as `stderr`.
#[track_caller]
#[expect(unsafe_code)]
pub fn run_on_terminal(mut command: Command, dialogue: &[(&str, &str)]) -> CommandOutput {
    let (mut screen, program) = terminal();
    let side = || program.try_clone().unwrap();
    command.env("NO_COLOR", "1");
    let take_terminal = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: between fork and exec this makes two system calls.
    unsafe { command.pre_exec(take_terminal) };
    let mut running = Running(
        command
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap(),
    );
    drop((command, program));
    let (mut keyboard, (sender, written)) = (screen.try_clone().unwrap(), mpsc::channel());
    let reader = std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(String::from_utf8_lossy(&buffer[..length]).into_owned());
        }
    });
    let (mut shown, mut seen) = (String::new(), 0);
    for (prompt, typed) in dialogue {
        seen += prompt.len()
            + wait_for_some(prompt, || {
                shown.extend(written.try_iter());
                shown[seen..].find(prompt)
            });
        keyboard.write_all(typed.as_bytes()).unwrap();
    }
    let status = wait_for_some("the command's end", || {
        running
            .0
            .try_wait()
            .unwrap()
            .filter(|_| reader.is_finished())
    });
    shown.extend(written.try_iter());
    CommandOutput {
        code: status.code(),
        stdout: String::new(),
        stderr: shown,
    }
}
