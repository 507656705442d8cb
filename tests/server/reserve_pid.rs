//! Windows reuses a process's id as soon as its last handle closes. A test that asks whether a
//! server still runs could then be told about another test's.
#![expect(unsafe_code)]

use std::path::Path;
use std::ptr;

use windows_sys::Win32::Foundation::{CloseHandle, DuplicateHandle};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE};

/// Gives the test's process a handle to ours, which it never closes.
pub fn reserve_pid(test_pid_file: &Path) {
    let text = std::fs::read_to_string(test_pid_file).unwrap_or_default();
    let Ok(test_pid) = text.parse() else { return };
    // SAFETY: if the test cannot be opened, the other two calls only fail.
    unsafe {
        let (us, test) = (
            GetCurrentProcess(),
            OpenProcess(PROCESS_DUP_HANDLE, 0, test_pid),
        );
        DuplicateHandle(us, us, test, &mut ptr::null_mut(), 0, 0, 0);
        CloseHandle(test);
    }
}
