//! What the standard library cannot do with a Windows process.
#![expect(unsafe_code)]

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    DUPLICATE_SAME_ACCESS, DuplicateHandle, FILETIME, HANDLE, HANDLE_FLAG_INHERIT,
    INVALID_HANDLE_VALUE, NTSTATUS, RtlNtStatusToDosError, SetHandleInformation,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetProcessId, GetProcessTimes, OpenProcess, PROCESS_QUERY_INFORMATION,
    PROCESS_TERMINATE, QueryFullProcessImageNameW, TerminateProcess,
};

/// Where an executable says where its PE header is, and where that header names the subsystem.
const PE_HEADER_POINTER: u64 = 0x3c;
const SUBSYSTEM_OFFSET: u64 = 92;
const IMAGE_SUBSYSTEM_WINDOWS_GUI: u16 = 2;
const MAX_PATH_LENGTH: usize = 32_768;

// `ResumeThread` needs the main thread's handle, which the standard library keeps to itself.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// While this is open, no other process can get the same id.
pub struct Process(pub OwnedHandle);

impl Process {
    pub fn open(id: u32) -> io::Result<Self> {
        let access = PROCESS_QUERY_INFORMATION | PROCESS_TERMINATE;
        // SAFETY: the new handle is ours alone.
        unsafe { owned(OpenProcess(access, 0, id)) }.map(Self)
    }

    pub fn of_child(child: &tokio::process::Child) -> io::Result<Self> {
        let handle = child.raw_handle().ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: the child keeps its handle open while it is borrowed.
        let handle = unsafe { BorrowedHandle::borrow_raw(handle) };
        handle.try_clone_to_owned().map(Self)
    }

    pub fn id(&self) -> u32 {
        // SAFETY: the handle is open.
        unsafe { GetProcessId(self.0.as_raw_handle()) }
    }

    pub fn resume(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        let error = unsafe { RtlNtStatusToDosError(NtResumeProcess(self.0.as_raw_handle())) };
        match error {
            0 => Ok(()),
            _ => Err(io::Error::from_raw_os_error(error as i32)),
        }
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.0.as_raw_handle(), 1) };
    }

    /// For comparing only.
    pub fn start_time(&self) -> io::Result<u64> {
        let [mut start, mut exit, mut kernel, mut user] = [FILETIME::default(); 4];
        let process = self.0.as_raw_handle();
        // SAFETY: the handle is open.
        check(unsafe { GetProcessTimes(process, &mut start, &mut exit, &mut kernel, &mut user) })?;
        Ok(u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime))
    }

    /// Whether it was built to have windows and no console.
    pub fn is_desktop_program(&self) -> bool {
        matches!(self.subsystem(), Ok(IMAGE_SUBSYSTEM_WINDOWS_GUI))
    }

    fn subsystem(&self) -> io::Result<u16> {
        let (mut path, mut length) = (vec![0; MAX_PATH_LENGTH], MAX_PATH_LENGTH as u32);
        let process = self.0.as_raw_handle();
        // SAFETY: the handle is open, and the buffer has the length that is given.
        check(unsafe { QueryFullProcessImageNameW(process, 0, path.as_mut_ptr(), &mut length) })?;
        let file = File::open(OsString::from_wide(&path[..length as usize]))?;
        let (mut header, mut subsystem) = ([0; 4], [0; 2]);
        file.seek_read(&mut header, PE_HEADER_POINTER)?;
        let header = u64::from(u32::from_le_bytes(header));
        file.seek_read(&mut subsystem, header + SUBSYSTEM_OFFSET)?;
        Ok(u16::from_le_bytes(subsystem))
    }
}

impl AsHandle for Process {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

/// The id of each process's parent, by its own id.
pub fn parents() -> io::Result<HashMap<u32, u32>> {
    // SAFETY: the new handle is ours alone.
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let mut parents = HashMap::new();
    // SAFETY: the handle is open, and the entry holds its own size.
    let mut found = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) };
    while found != 0 {
        parents.insert(entry.th32ProcessID, entry.th32ParentProcessID);
        // SAFETY: as above.
        found = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) };
    }
    Ok(parents)
}

/// Gives `receiver` a copy of the handle, and returns the number that it has there.
pub fn share(handle: BorrowedHandle, receiver: BorrowedHandle) -> io::Result<usize> {
    let (handle, receiver) = (handle.as_raw_handle(), receiver.as_raw_handle());
    let mut copy = ptr::null_mut();
    // SAFETY: both handles are open.
    check(unsafe {
        let us = GetCurrentProcess();
        DuplicateHandle(us, handle, receiver, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS)
    })?;
    Ok(copy as usize)
}

/// A child inherits the host's pipes besides its own. If a browser held on to them, the host
/// would never see the end of our output.
pub fn keep_stdio_from_children() {
    let (input, output, error) = (io::stdin(), io::stdout(), io::stderr());
    for handle in [input.as_handle(), output.as_handle(), error.as_handle()] {
        // SAFETY: for a handle that is missing, this only fails.
        unsafe { SetHandleInformation(handle.as_raw_handle(), HANDLE_FLAG_INHERIT, 0) };
    }
}

pub fn check(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// # Safety
///
/// Unless it stands for a failure, `handle` must be open and have no other owner.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
