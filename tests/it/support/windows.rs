//! Looking at processes and files as only Windows can.
#![expect(unsafe_code)]

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS, WAIT_TIMEOUT};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SUSPEND_RESUME, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess,
    WaitForSingleObject,
};

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtSuspendProcess(process: HANDLE) -> NTSTATUS;
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

fn open(pid: u32) -> Option<OwnedHandle> {
    open_process(pid, PROCESS_SYNCHRONIZE | PROCESS_TERMINATE)
}

pub fn open_process(pid: u32, access: u32) -> Option<OwnedHandle> {
    // SAFETY: a handle that is not null is open, and ours alone.
    unsafe {
        let handle = OpenProcess(access, 0, pid);
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))
    }
}

struct Listed {
    pid: u32,
    parent: u32,
    program: String,
}

fn processes() -> Vec<Listed> {
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let mut listed = Vec::new();
    // SAFETY: the snapshot is ours alone, and the entry holds its own size.
    unsafe {
        let all = OwnedHandle::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
        let mut found = Process32FirstW(all.as_raw_handle(), &mut entry);
        while found != 0 {
            let name = entry.szExeFile.split(|unit| *unit == 0).next().unwrap();
            listed.push(Listed {
                pid: entry.th32ProcessID,
                parent: entry.th32ParentProcessID,
                program: String::from_utf16_lossy(name),
            });
            found = Process32NextW(all.as_raw_handle(), &mut entry);
        }
    }
    assert!(!listed.is_empty(), "the processes cannot be listed");
    listed
}

pub fn parent_of(pid: u32) -> Option<u32> {
    Some(processes().into_iter().find(|it| it.pid == pid)?.parent)
}

/// Those that run the program of this file name, suspended ones included.
pub fn children_named(parent: u32, program: &str) -> Vec<u32> {
    let mut all = processes();
    all.retain(|it| it.parent == parent && it.program == program && is_running(it.pid));
    all.iter().map(|it| it.pid).collect()
}

pub fn is_running(pid: u32) -> bool {
    // SAFETY: the handle is open.
    open(pid).is_some_and(
        |process| unsafe { WaitForSingleObject(process.as_raw_handle(), 0) } == WAIT_TIMEOUT,
    )
}

/// Only for a process that the test started, itself or through the gateway.
pub fn kill(pid: u32) {
    let process = open(pid).expect("the process exists");
    // SAFETY: the handle is open.
    unsafe { TerminateProcess(process.as_raw_handle(), 1) };
}

pub fn suspend(pid: u32) {
    let process = open_process(pid, PROCESS_SUSPEND_RESUME).expect("the process exists");
    // SAFETY: the handle is open.
    assert_eq!(unsafe { NtSuspendProcess(process.as_raw_handle()) }, 0);
}

pub fn resume(pid: u32) {
    let process = open_process(pid, PROCESS_SUSPEND_RESUME).expect("the process exists");
    // SAFETY: the handle is open.
    assert_eq!(unsafe { NtResumeProcess(process.as_raw_handle()) }, 0);
}

/// What a program that has a file open lets others do with it.
#[derive(Clone, Copy)]
pub enum Sharing {
    Nothing = 0,
    /// As C's `fopen` and Python's `open` do.
    ReadAndWrite = 3,
}

pub fn hold_open(path: &Path, sharing: Sharing) -> File {
    let mut options = File::options();
    options.read(true).share_mode(sharing as u32);
    super::wait_for_some("the file to be free", || options.open(path).ok())
}
