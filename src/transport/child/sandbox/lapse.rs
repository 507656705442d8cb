//! On Linux a rule is a mount on a file, so it lapses when that file is created or replaced outside.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::rules::{Rules, USES_MOUNTS};
use crate::config::Sandbox;
use crate::diagnose::Diagnosis;
use crate::files::{resolve, run_blocking_limited};

const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// A file's inode and birth. None if there is no file.
type Identity = Option<(u64, Option<SystemTime>)>;

/// The file that each denied path named when the sandbox was built.
pub struct Mounts {
    files: BTreeMap<PathBuf, Identity>,
    /// Where srt puts an empty file to mount on, if there is none.
    placeholders: Vec<PathBuf>,
}

impl Mounts {
    pub(super) fn before_start(rules: &Rules) -> Self {
        let (sandbox, own) = (&rules.sandbox, &rules.sandbox.own);
        let is_outside = |path: &&PathBuf| !rules.is_in_own_folder(&resolve(path));
        let ours = own.hidden().chain(&own.read_only).filter(is_outside);
        let read_only = (sandbox.deny_write.iter().chain(ours)).filter(|it| rules.may_write(it));
        let hidden = (sandbox.deny_read.iter().chain(own.hidden())).filter(is_outside);
        let all = (hidden.chain(&own.folders).chain(read_only.clone()))
            .filter(|path| USES_MOUNTS && !Sandbox::is_glob(path));
        Self {
            files: all.map(|path| (path.clone(), identity(path))).collect(),
            placeholders: read_only.cloned().collect(),
        }
    }

    pub(super) fn after_start(mut self) -> Self {
        for path in &self.placeholders {
            if let Some(known @ None) = self.files.get_mut(path) {
                *known = identity(path);
            }
        }
        self
    }

    /// Resolves when the server has to be stopped. Its restart mounts on the new file.
    pub async fn lapsed(&self) -> Diagnosis {
        let files = Arc::new(self.files.clone());
        while !files.is_empty() {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let files = Arc::clone(&files);
            let changed = run_blocking_limited(move || {
                let mut changed = files.iter().filter(|(path, old)| identity(path) != **old);
                changed.next().map(|(path, _)| path.clone())
            });
            if let Some(path) = changed.await {
                let cause = format!(
                    "it was stopped because {}, which its sandbox denies, was created or replaced",
                    path.display()
                );
                let hint =
                    "it starts again by itself; a rule for a whole folder outlasts the files in it";
                return Diagnosis::new("sandbox-lapsed", cause, hint);
            }
        }
        std::future::pending().await
    }
}

fn identity(path: &Path) -> Identity {
    let file = path.metadata().ok()?;
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&file);
    #[cfg(not(unix))]
    let inode = 0;
    Some((inode, file.created().ok()))
}
