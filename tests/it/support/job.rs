//! The job objects that Windows hosts put their children in.
#![expect(unsafe_code)]

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr;
use std::sync::OnceLock;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{PROCESS_SET_QUOTA, PROCESS_TERMINATE};

use super::open_process;

pub struct Job(OwnedHandle);

impl Job {
    /// A new job with this process in it, nested in any that the process has already.
    pub fn around(pid: u32, flags: u32) -> Self {
        let process = open_process(pid, PROCESS_SET_QUOTA | PROCESS_TERMINATE).unwrap();
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (class, bytes) = (JobObjectExtendedLimitInformation, size_of_val(&limits));
        // SAFETY: the buffer has the type and size that are given, and the handle is ours alone.
        unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            let limits = (&raw const limits).cast();
            assert_ne!(SetInformationJobObject(job, class, limits, bytes as u32), 0);
            assert_ne!(AssignProcessToJobObject(job, process.as_raw_handle()), 0);
            Self(OwnedHandle::from_raw_handle(job))
        }
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        assert_ne!(unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) }, 0);
    }
}

/// Cargo runs tests in a job that lets no process leave, where no broker would start. Windows asks
/// only the innermost job. The outer one here makes Wine, which has no Cargo above it, the same.
pub(super) fn allow_breakaway() {
    static JOBS: OnceLock<[Job; 2]> = OnceLock::new();
    let around_us = |flags| Job::around(std::process::id(), flags);
    JOBS.get_or_init(|| [0, JOB_OBJECT_LIMIT_BREAKAWAY_OK].map(around_us));
}
