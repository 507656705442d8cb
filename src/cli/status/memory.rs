//! The memory of a server's whole tree of processes, such as npx, its shell and node.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Resident size counts shared code again in each copy, so it is only the last choice.
pub const MEASURE: &str = match (cfg!(target_os = "linux"), cfg!(windows)) {
    (true, _) => "pss",
    (_, true) => "private",
    _ => "resident",
};
/// What can be said of a figure by that measure.
pub const ABOUT: &str = match cfg!(any(target_os = "linux", windows)) {
    true => "about",
    false => "up to",
};

/// In bytes.
#[derive(Clone, Copy)]
pub struct Memory {
    pub used: u64,
    /// What its end would free. The rest would only be counted to other processes.
    pub private: u64,
}

/// The system's processes, which are read at the first question.
#[derive(Default)]
pub struct Processes(OnceCell<System>);

impl Processes {
    pub fn parent_of(&self, pid: u32) -> Option<u32> {
        Some(self.all().process(Pid::from_u32(pid))?.parent()?.as_u32())
    }

    /// `None` if the process has gone, or cannot be read.
    pub fn memory_of_tree(&self, root: u32) -> Option<Memory> {
        let mut unvisited = vec![self.all().process(Pid::from_u32(root))?];
        let (mut visited, mut parts) = (BTreeSet::new(), Vec::new());
        while let Some(parent) = unvisited.pop() {
            if visited.insert(parent.pid()) {
                parts.extend(memory_of(parent));
                // On Windows an orphan keeps its parent's id, which a later process may have.
                unvisited.extend(self.all().processes().values().filter(|child| {
                    child.parent() == Some(parent.pid())
                        && child.start_time() >= parent.start_time()
                }));
            }
        }
        parts.into_iter().reduce(|sum, part| Memory {
            used: sum.used + part.used,
            private: sum.private + part.private,
        })
    }

    fn all(&self) -> &System {
        self.0.get_or_init(|| {
            let mut system = System::new();
            let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
            system
        })
    }
}

fn memory_of(process: &Process) -> Option<Memory> {
    if cfg!(target_os = "linux") {
        let read = |file| std::fs::read(format!("/proc/{}/{file}", process.pid()));
        let maps = read("smaps_rollup").or_else(|_| read("smaps")).ok()?;
        return Some(from_smaps(&String::from_utf8_lossy(&maps)));
    }
    // On Windows, sysinfo gives the private bytes under this name.
    let used = match cfg!(windows) {
        true => process.virtual_memory(),
        false => process.memory(),
    };
    Some(Memory {
        used,
        private: used,
    })
}

fn from_smaps(text: &str) -> Memory {
    let sum = |field: &str| -> u64 {
        let values = text.lines().filter_map(|line| line.strip_prefix(field));
        let kibibytes = values.filter_map(|it| it.split_whitespace().next()?.parse::<u64>().ok());
        kibibytes.sum::<u64>() * 1024
    };
    Memory {
        used: sum("Pss:"),
        private: sum("Private_Clean:") + sum("Private_Dirty:"),
    }
}

pub fn megabytes(bytes: u64) -> String {
    let decimals = usize::from(bytes < 10_000_000);
    format!("{:.decimals$} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mapping_counts_with_its_share_and_not_its_resident_size() {
        let mapping =
            "Rss: 90 kB\nPss:  40 kB\nPss_Dirty: 7 kB\nPrivate_Clean: 3 kB\nPrivate_Dirty: 7 kB\n";
        let memory = from_smaps(&mapping.repeat(2));
        assert_eq!((memory.used, memory.private), (80 * 1024, 20 * 1024));
    }
}
