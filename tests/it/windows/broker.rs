//! A broker and the host's job object, the host's handles, and its own named pipe.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::ptr;

use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, HANDLE};
use windows_sys::Win32::Security::Authorization::{GetSecurityInfo, SE_KERNEL_OBJECT};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, DACL_SECURITY_INFORMATION, EqualSid, GetAce, GetTokenInformation,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, GetCurrentProcess, PROCESS_DUP_HANDLE,
};

use crate::share::{broker_of, shared, windows};
use crate::support::*;

/// `prepare` is given the gateway's process id before it runs.
fn window_after<T>(sandbox: &Sandbox, prepare: impl FnOnce(u32) -> T) -> (Host, T) {
    let mut command = sandbox.trunkline(&["serve"]);
    let window = Host::spawn(command.creation_flags(CREATE_SUSPENDED), Era::Legacy);
    let prepared = prepare(window.pid());
    resume(window.pid());
    (window.initialized(), prepared)
}

fn window_in_job(sandbox: &Sandbox, flags: u32) -> (Host, Job) {
    let flags = flags | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    window_after(sandbox, |pid| Job::around(pid, flags))
}

#[test]
fn it_outlives_a_job_that_allows_breakaway_and_is_killed_whole() {
    let (asked, silent) = (
        JOB_OBJECT_LIMIT_BREAKAWAY_OK,
        JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK,
    );
    // Node.js sets both.
    for flags in [asked, asked | silent] {
        let (sandbox, server) = shared(Spec::default());
        let (mut first, job) = window_in_job(&sandbox, flags);
        let pid = first.pid_behind("a_echo");
        let [mut second] = windows(&sandbox, Era::Legacy);
        job.kill();
        assert!(!first.wait_for_exit().success());
        assert_eq!(second.pid_behind("a_echo"), pid);
        assert_eq!((server.launches().len(), &*second.stderr()), (1, ""));
    }
}

#[test]
fn a_job_that_forbids_breakaway_starts_no_broker_but_joins_one() {
    let (sandbox, _server) = shared(Spec::default());
    let (mut early, _job) = window_in_job(&sandbox, 0);
    let private = early.pid_behind("a_echo");
    assert_eq!(parent_of(private), Some(early.pid()));
    assert_mentions(
        &early.wait_for_stderr("cannot be shared"),
        &["the host lets no process leave its job"],
    );

    let [mut free] = windows(&sandbox, Era::Legacy);
    let (mut late, job) = window_in_job(&sandbox, 0);
    let pid = late.pid_behind("a_echo");
    assert_ne!(pid, private);
    assert_eq!(late.stderr(), "");
    job.kill();
    late.wait_for_exit();
    assert_eq!(free.pid_behind("a_echo"), pid);
}

#[test]
fn a_broker_that_leaves_only_a_launchers_job_ends_with_the_hosts_and_is_replaced() {
    let (sandbox, _server) = shared(Spec::default());
    let (mut first, [of_host, _of_launcher]) = window_after(&sandbox, |pid| {
        [0, JOB_OBJECT_LIMIT_BREAKAWAY_OK].map(|flags| Job::around(pid, flags))
    });
    let old = first.pid_behind("a_echo");
    let [mut second] = windows(&sandbox, Era::Legacy);
    of_host.kill();
    second.wait_for_stderr("broker");
    let new = second.pid_behind("a_echo");
    assert!(new != old && parent_of(new) != Some(second.pid()));
    wait_for("the old server's end", || !is_running(old));
}

#[test]
fn it_holds_no_pipe_that_the_host_left_open() {
    let (sandbox, server) = shared(Spec::default());
    let (mut reader, writer) = std::io::pipe().unwrap();
    let (mut first, ()) = window_after(&sandbox, move |pid| {
        let gateway = open_process(pid, PROCESS_DUP_HANDLE).unwrap();
        // SAFETY: both handles are open.
        let is_given = unsafe {
            DuplicateHandle(
                GetCurrentProcess(),
                writer.as_raw_handle(),
                gateway.as_raw_handle(),
                &mut ptr::null_mut(),
                0,
                true.into(),
                DUPLICATE_SAME_ACCESS,
            )
        };
        assert_ne!(is_given, 0);
    });
    let pid = first.pid_behind("a_echo");
    let _second = windows::<1>(&sandbox, Era::Legacy);
    // This waits for the end of its stdout and stderr.
    first.finish();
    let reading = std::thread::spawn(move || reader.read_to_end(&mut Vec::new()));
    wait_for("the end of the other pipe", || reading.is_finished());
    assert!(is_running(server.pid()) && is_running(broker_of(pid)));
}

#[test]
fn the_pipes_access_list_names_this_user_alone() {
    const OWN_TOKEN: HANDLE = -4_isize as HANDLE;
    const ACCESS_ALLOWED: u8 = 0;

    let (sandbox, _server) = shared(Spec::default());
    let _first = windows::<1>(&sandbox, Era::Legacy);
    let mut files = sandbox.files("trunkline/brokers");
    files.retain(|file| file.extension() == Some("address".as_ref()));
    let name = std::fs::read_to_string(&files[0]).unwrap();
    let open = || File::open(format!(r"\\.\pipe\trunkline-{name}")).ok();
    let pipe = wait_for_some("a free instance", open);

    let (mut list, mut entry) = (ptr::null_mut(), ptr::null_mut());
    let (mut user, mut length) = ([0_u64; 32], 0);
    let (bytes, user) = (size_of_val(&user) as u32, user.as_mut_ptr());
    // SAFETY: each pointer is read only once the call that fills it has succeeded.
    unsafe {
        let error = GetSecurityInfo(
            pipe.as_raw_handle(),
            SE_KERNEL_OBJECT,
            DACL_SECURITY_INFORMATION,
            ptr::null_mut(),
            ptr::null_mut(),
            &mut list,
            ptr::null_mut(),
            &mut ptr::null_mut(),
        );
        assert_eq!((error, list.as_ref().map(|it| it.AceCount)), (0, Some(1)));
        assert_ne!(GetAce(list, 0, &mut entry), 0);
        let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
        assert_eq!((*entry).Header.AceType, ACCESS_ALLOWED);
        let is_read = GetTokenInformation(OWN_TOKEN, TokenUser, user.cast(), bytes, &mut length);
        assert_ne!(is_read, 0);
        let own = (*user.cast::<TOKEN_USER>()).User.Sid;
        assert_ne!(EqualSid((&raw mut (*entry).SidStart).cast(), own), 0);
    }
}
