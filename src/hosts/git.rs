//! Whether a file is shared through git.

use std::path::Path;
use std::process::Command;

use crate::files;

pub fn is_tracked(file: &Path) -> bool {
    let file = files::resolve(file);
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else {
        return false;
    };
    // On a Mac without the developer tools, running git opens a dialog.
    let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    is_in_repository
        && Command::new("git")
            // Else a repository's own config could name a program for git to run.
            .args(["-c", "core.fsmonitor=false"])
            .args(["ls-files", "--error-unmatch", "--"])
            .arg(name)
            .current_dir(folder)
            .output()
            .is_ok_and(|output| output.status.success())
}
