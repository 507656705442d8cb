//! What a gateway or a broker holds, from /proc.

use crate::support::{Sandbox, proc_status};

/// Room for the allocator and for a file that happens to be open. A leak of 30 bytes a call, or of
/// a descriptor a restart, is past it at the full size.
const SPARE_KIB: usize = 4096;
const SPARE_DESCRIPTORS: usize = 4;

#[derive(Debug)]
pub struct Usage {
    heap_kib: usize,
    descriptors: usize,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        let heap = proc_status(pid, "RssAnon").expect("it is running");
        Self {
            heap_kib: heap.trim_end_matches(" kB").parse().unwrap(),
            descriptors: std::fs::read_dir(format!("/proc/{pid}/fd"))
                .unwrap()
                .count(),
        }
    }

    pub fn assert_flat_since(&self, early: &Self) {
        assert!(
            self.heap_kib <= early.heap_kib + SPARE_KIB,
            "from {early:?} to {self:?}"
        );
        assert!(
            self.descriptors <= early.descriptors + SPARE_DESCRIPTORS,
            "from {early:?} to {self:?}"
        );
    }
}

/// The processes that work in the sandbox, as all that a gateway starts there does.
pub fn processes_in(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let processes = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let root = sandbox.path("");
    let is_inside = |process: &std::path::PathBuf| {
        process
            .join("cwd")
            .read_link()
            .is_ok_and(|cwd| cwd.starts_with(&root))
    };
    processes.filter(is_inside).collect()
}
