//! Waits for another program to finish its save. Editors and hosts know nothing of our locks.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

const MAX_WAIT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A file that was written this recently may be getting more.
const SETTLE_TIME: Duration = Duration::from_millis(50);
/// A save in place empties the file first.
const SETTLE_TIME_IF_EMPTY: Duration = Duration::from_secs(1);

/// Fails if the file is still being written after some seconds.
pub fn wait_for_writers(path: &Path) -> io::Result<()> {
    let began = Instant::now();
    while is_unsettled(path) || is_open_for_writing(path) {
        if began.elapsed() > MAX_WAIT {
            let why = "another program is writing it";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, why));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn is_unsettled(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| {
        let needed = match file.len() {
            0 => SETTLE_TIME_IF_EMPTY,
            _ => SETTLE_TIME,
        };
        super::age(&file).is_some_and(|age| age < needed)
    })
}

#[cfg(target_os = "linux")]
fn is_open_for_writing(path: &Path) -> bool {
    let target = super::resolve(path);
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut descriptors =
        list("/proc".as_ref()).flat_map(|process| list(&process.path().join("fd")));
    // A descriptor's link has the permissions that it was opened with.
    descriptors.any(|link| {
        fs::read_link(link.path()).is_ok_and(|file| file == target)
            && link
                .metadata()
                .is_ok_and(|mode| !mode.permissions().readonly())
    })
}

#[cfg(windows)]
fn is_open_for_writing(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ_AND_DELETE: u32 = 1 | 4;
    let mut options = fs::File::options();
    let opened = options
        .read(true)
        .share_mode(FILE_SHARE_READ_AND_DELETE)
        .open(path);
    opened.is_err_and(|error| error.raw_os_error() == Some(super::sharing::ERROR_SHARING_VIOLATION))
}

/// macOS has no quick way to ask.
#[cfg(not(any(target_os = "linux", windows)))]
fn is_open_for_writing(_path: &Path) -> bool {
    false
}
