//! On Windows, a file that another program has open may refuse to be read, replaced or removed.
//! Editors, virus scanners, sync clients and other gateways all open ours, mostly for a moment.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

const PATIENCE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Also for replacing an open file, and for opening one that is being replaced.
const ERROR_ACCESS_DENIED: i32 = 5;
pub(super) const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_LOCK_VIOLATION: i32 = 33;

pub(super) fn is_in_use(error: &io::Error) -> bool {
    let in_use = [
        ERROR_ACCESS_DENIED,
        ERROR_SHARING_VIOLATION,
        ERROR_LOCK_VIOLATION,
    ];
    cfg!(windows)
        && error
            .raw_os_error()
            .is_some_and(|code| in_use.contains(&code))
}

/// It blocks for up to two seconds, and on other systems tries once.
pub fn retry_while_in_use<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        match attempt() {
            Err(error) if is_in_use(&error) && start.elapsed() < PATIENCE => {}
            outcome => return outcome,
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(MAX_PAUSE);
    }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    retry_while_in_use(|| fs::read(path))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    retry_while_in_use(|| fs::remove_file(path))
}
