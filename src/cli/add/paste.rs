//! A snippet on stdin.

use std::io::{BufRead, IsTerminal};
use std::time::Duration;

use crate::cli::output;
use crate::config;
use crate::diagnose::Diagnosis;

/// A terminal hands over a long paste in pieces.
const QUIET_TIME: Duration = Duration::from_millis(150);

/// At a terminal, the paste is over when it is complete: few know how to type the end of input.
pub fn read() -> Result<String, Diagnosis> {
    let stdin = std::io::stdin().lock();
    let is_terminal = stdin.is_terminal();
    if is_terminal {
        output::note("Paste the snippet, then press Enter on an empty line:");
    }
    let mut text = String::new();
    for line in std::io::Read::take(stdin, config::MAX_FILE_BYTES as u64).lines() {
        let line = line.map_err(|error| {
            let cause = format!("cannot read the snippet: {error}");
            Diagnosis::usage(cause, "give it as UTF-8 text")
        })?;
        let is_balanced =
            || text.contains('{') && text.matches('{').count() <= text.matches('}').count();
        if is_terminal && line.trim().is_empty() && (is_balanced() || text.ends_with("\n\n")) {
            break;
        }
        text += &(line + "\n");
    }
    Ok(text)
}

/// Drops what was pasted after the empty line, which must not answer a question about the snippet.
pub fn discard_rest() {
    while std::io::stdin().is_terminal() {
        std::thread::sleep(QUIET_TIME);
        if !discard_waiting_input() {
            break;
        }
    }
}

/// Returns whether there was any.
#[cfg(unix)]
fn discard_waiting_input() -> bool {
    use rustix::termios::{QueueSelector, tcflush};
    let waiting = rustix::io::ioctl_fionread(std::io::stdin()).unwrap_or(0);
    tcflush(std::io::stdin(), QueueSelector::IFlush).is_ok() && waiting > 0
}

#[cfg(windows)]
#[expect(unsafe_code)]
fn discard_waiting_input() -> bool {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::System::Console::{
        FlushConsoleInputBuffer, GetNumberOfConsoleInputEvents,
    };
    let (console, mut waiting) = (std::io::stdin().as_raw_handle(), 0);
    // SAFETY: stdin's handle stays open, and `waiting` outlives the call.
    unsafe {
        GetNumberOfConsoleInputEvents(console, &mut waiting);
        FlushConsoleInputBuffer(console) != 0 && waiting > 0
    }
}
