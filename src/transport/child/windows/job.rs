//! A job object that holds one server.
//!
//! Whatever a server starts joins its job, also the browser that it opens for a login. With a
//! direct connection that browser would stay open. So a desktop program, and what that program
//! starts, does not count as part of the server.
#![expect(unsafe_code)]

use std::collections::{HashMap, HashSet};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::{io, iter, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};

use super::process::{self, Process, check, owned};

/// A job with more processes is killed whole.
const MAX_PROCESSES: usize = 1024;

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for the ids.
#[repr(C)]
struct ProcessIdList {
    assigned: u32,
    listed: u32,
    ids: [usize; MAX_PROCESSES],
}

pub struct Job {
    handle: OwnedHandle,
    /// The process that started the server.
    gateway: u32,
}

impl Job {
    /// Until `kill`, the system kills all of it when its last handle closes.
    pub fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the new handle is ours alone.
        let handle = unsafe { owned(CreateJobObjectW(ptr::null(), ptr::null())) }?;
        let job = Self::from_handle(handle, std::process::id());
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(job)
    }

    pub fn from_handle(handle: OwnedHandle, gateway: u32) -> Self {
        Self { handle, gateway }
    }

    pub fn add(&self, process: BorrowedHandle) -> io::Result<()> {
        let (job, process) = (self.handle.as_raw_handle(), process.as_raw_handle());
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(job, process) })
    }

    /// Whether nothing of the server runs.
    pub fn is_gone(&self) -> bool {
        self.server_processes().is_ok_and(|left| left.is_empty())
    }

    /// Kills the server, and lets the desktop programs outlive the job.
    pub fn kill(&self) {
        if self.kill_server_processes().is_err() || self.set_limits(0).is_err() {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.handle.as_raw_handle(), 1) };
        }
    }

    /// Looks again until none is new, since one may start another meanwhile.
    fn kill_server_processes(&self) -> io::Result<()> {
        let mut killed = HashSet::new();
        while killed.len() < MAX_PROCESSES {
            let mut found = self.server_processes()?;
            found.retain(|process| killed.insert(process.id()));
            if found.is_empty() {
                return Ok(());
            }
            found.iter().for_each(Process::kill);
        }
        Err(io::ErrorKind::QuotaExceeded.into())
    }

    fn server_processes(&self) -> io::Result<Vec<Process>> {
        let mut members = self.members()?;
        let desktop = members.iter().filter(|it| it.is_desktop_program());
        let mut desktop: HashSet<u32> = desktop.map(Process::id).collect();
        if desktop.is_empty() {
            return Ok(members);
        }
        let mut parents = process::parents()?;
        // The server itself may be one, such as pythonw.exe.
        desktop.retain(|id| parents.get(id) != Some(&self.gateway));
        // A parent that started later than its child has only inherited the real parent's id.
        let start_time = |member: &Process| Some((member.id(), member.start_time().ok()?));
        let started: HashMap<u32, u64> = members.iter().filter_map(start_time).collect();
        parents.retain(|id, parent| {
            started
                .get(parent)
                .is_some_and(|at| Some(at) <= started.get(id))
        });
        members.retain(|member| {
            let lineage = iter::successors(Some(member.id()), |id| parents.get(id).copied());
            !lineage
                .take(started.len() + 1)
                .any(|id| desktop.contains(&id))
        });
        Ok(members)
    }

    fn members(&self) -> io::Result<Vec<Process>> {
        let mut list = ProcessIdList {
            assigned: 0,
            listed: 0,
            ids: [0; MAX_PROCESSES],
        };
        // SAFETY: the buffer has the layout that this class needs, and the size that is given.
        check(unsafe {
            QueryInformationJobObject(
                self.handle.as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size_of_val(&list) as u32,
                ptr::null_mut(),
            )
        })?;
        let ids = list.ids.iter().take(list.listed as usize);
        let opened = ids.filter_map(|&id| Process::open(id as u32).ok());
        // By now an id may belong to another process.
        Ok(opened.filter(|process| self.contains(process)).collect())
    }

    fn contains(&self, process: &Process) -> bool {
        let (process, mut answer) = (process.as_handle().as_raw_handle(), 0);
        // SAFETY: both handles are open.
        unsafe { IsProcessInJob(process, self.handle.as_raw_handle(), &mut answer) };
        answer != 0
    }

    /// A process that asks to leave the job always may, or Windows would refuse to start it.
    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: the buffer has the type that this class needs, and the size that is given.
        check(unsafe {
            SetInformationJobObject(
                self.handle.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })
    }
}

impl AsHandle for Job {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}
