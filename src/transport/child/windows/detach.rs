//! Starts a process that has our stdio and no other handle of ours.
//!
//! The standard library passes on every handle that we have inherited. Behind a launcher, those
//! include second copies of the host's pipes, which the host waits to see closed.
#![expect(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::System::Threading::{
    CreateProcessW, DETACHED_PROCESS, EXTENDED_STARTUPINFO_PRESENT,
    InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROCESS_INFORMATION,
    STARTF_USESTDHANDLES, STARTUPINFOEXW, UpdateProcThreadAttribute,
};

use super::process::check;

/// For a process that starts `program` and exits. The arguments are plain words.
pub fn detach(program: &Path, arguments: &[OsString]) -> io::Result<()> {
    let mut line = OsString::from("trunkline ");
    line.push(arguments.join(OsStr::new(" ")));
    let wide = |text: &OsStr| Vec::from_iter(text.encode_wide().chain([0]));
    let (program, mut line) = (wide(program.as_os_str()), wide(&line));
    let handles = [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ];
    // Aligned, and with room for one attribute.
    let mut list = [0_usize; 32];
    let (mut bytes, list) = (size_of_val(&list), list.as_mut_ptr().cast());
    let mut startup = STARTUPINFOEXW {
        lpAttributeList: list,
        ..Default::default()
    };
    let info = &mut startup.StartupInfo;
    info.cb = size_of::<STARTUPINFOEXW>() as u32;
    info.dwFlags = STARTF_USESTDHANDLES;
    [info.hStdInput, info.hStdOutput, info.hStdError] = handles;
    // SAFETY: each buffer has the size that is given and outlives the last call, and both strings
    // end in a zero.
    unsafe {
        check(InitializeProcThreadAttributeList(list, 1, 0, &mut bytes))?;
        check(UpdateProcThreadAttribute(
            list,
            0,
            PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
            handles.as_ptr().cast(),
            size_of_val(&handles),
            ptr::null_mut(),
            ptr::null(),
        ))?;
        check(CreateProcessW(
            program.as_ptr(),
            line.as_mut_ptr(),
            ptr::null(),
            ptr::null(),
            true.into(),
            DETACHED_PROCESS | EXTENDED_STARTUPINFO_PRESENT,
            ptr::null(),
            ptr::null(),
            (&raw const startup).cast(),
            &mut PROCESS_INFORMATION::default(),
        ))
    }
}
