//! The login shell's environment. A GUI host passes on much less than a terminal does.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::Values;
use crate::files::Environment;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 4 << 20;
/// Lets a profile skip its slow parts, and stops one that runs us from looping.
const GUARD_VARIABLE: &str = "TRUNKLINE_LOGIN_SHELL";
/// Separates the environment from whatever a profile prints.
const MARKER: &str = "--trunkline-environment--";
/// Runs its arguments, and kills their process group when our end of its stdin closes, so that
/// a profile that hangs does not outlive a gateway that is killed.
const KILL_ON_EOF_SCRIPT: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null & exec "$@" </dev/null 3<&-"#;

/// Asks the user's login shell, the first time only. It blocks for up to five seconds.
pub fn login_shell_env(ours: &Environment) -> Option<&'static Values> {
    static ENVIRONMENT: OnceLock<Option<Values>> = OnceLock::new();
    ENVIRONMENT.get_or_init(|| ask_shell(ours)).as_ref()
}

fn ask_shell(ours: &Environment) -> Option<Values> {
    if ours.get(GUARD_VARIABLE).is_some() {
        return None;
    }
    let mut child = command(&ours.text("SHELL").unwrap_or_default())
        .spawn()
        .ok()?;
    let output = child.stdout.take()?;
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(parse_output(output)));
    let answer = receiver.recv_timeout(TIMEOUT);
    if answer.is_err() {
        tracing::warn!(
            "your login shell gave no answer in 5 s, so its PATH and variables are not used"
        );
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    answer.ok()?
}

fn command(shell: &str) -> Command {
    let shell = match shell {
        "" if cfg!(target_os = "macos") => "/bin/zsh",
        "" => "/bin/sh",
        chosen => chosen,
    };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", KILL_ON_EOF_SCRIPT, "sh", shell]);
    // csh takes -l only as its sole argument.
    if !shell.ends_with("csh") {
        command.arg("-l");
    }
    // nvm and its like set themselves up in the files of an interactive shell. Under a
    // terminal we have their result already, and such a shell would fight for the terminal.
    if std::fs::File::open("/dev/tty").is_err() {
        command.arg("-i");
    }
    // The `env` of older macOS has no -0.
    let script = format!("echo {MARKER}; /usr/bin/env -0 || /usr/bin/env; echo {MARKER}");
    command
        .args(["-c", &script])
        .env(GUARD_VARIABLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0);
    command
}

/// Stops at the second marker, because something that a profile started may keep the pipe open.
fn parse_output(output: impl Read) -> Option<Values> {
    let mut lines = BufReader::new(output.take(MAX_OUTPUT_BYTES)).split(b'\n');
    let mut next_line = || Some(String::from_utf8_lossy(&lines.next()?.ok()?).into_owned());
    while !next_line()?.ends_with(MARKER) {}
    let mut listing = next_line()?;
    while !listing.ends_with(MARKER) {
        listing.extend(["\n", &next_line()?]);
    }
    let separator = if listing.contains('\0') { '\0' } else { '\n' };
    let variables = (listing.strip_suffix(MARKER)?.split(separator))
        .filter_map(|variable| variable.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    Some(variables.collect())
}
