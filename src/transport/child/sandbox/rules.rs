//! An entry's rules against the disk as it is now. srt skips what it cannot enforce, so we refuse it.

use std::path::{Path, PathBuf};

use crate::config::Sandbox;
use crate::diagnose::{Diagnosis, Retry};
use crate::files::resolve;

/// Linux enforces a rule by a mount, which needs an existing file. macOS compares paths.
pub const USES_MOUNTS: bool = !cfg!(target_os = "macos");

pub struct Rules {
    pub sandbox: Sandbox,
    /// `allow_write`, with its links followed.
    pub writable: Vec<PathBuf>,
    /// What is closed for writing besides the entry's `deny_write` and our own files.
    pub protected: Vec<PathBuf>,
}

impl Rules {
    pub fn check(sandbox: &Sandbox) -> Result<Self, Diagnosis> {
        if cfg!(windows) {
            let cause = "on Windows the sandbox's program, `srt`, cannot enforce its rules: a server could get past the allowed domains, and read what another may write";
            let hint = "run Trunkline in WSL 2, or set \"sandboxEnabled\" to false";
            return Err(refusal(cause, hint));
        }
        let mut rules = Self {
            sandbox: sandbox.clone(),
            writable: sandbox.allow_write.iter().map(|it| resolve(it)).collect(),
            protected: Vec::new(),
        };
        let own = &sandbox.own;
        (own.folders.iter().chain(&own.config_files)).try_for_each(|it| rules.check_links(it))?;
        if USES_MOUNTS {
            check_globs(sandbox)?;
            for file in &own.config_files {
                rules.protect_config(&resolve(file))?;
            }
        }
        (sandbox.deny_read.iter().chain(&sandbox.deny_write))
            .try_for_each(|it| check_brackets(it))?;
        (sandbox.allow_write.iter()).try_for_each(|path| rules.check_allowed(path))?;
        Ok(rules)
    }

    /// Whether the server could change the file, or a link on the way to it.
    pub fn may_write(&self, path: &Path) -> bool {
        let is_covered = |path: &Path| self.writable.iter().any(|it| Sandbox::covers(it, path));
        path.ancestors().any(|step| is_covered(&resolve(step)))
    }

    pub fn is_in_own_folder(&self, path: &Path) -> bool {
        (self.sandbox.own.folders.iter()).any(|folder| path.starts_with(resolve(folder)))
    }

    /// Closes those that the server could write, unless the entry names them or a path inside.
    pub fn protect(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        // For a missing path, srt would put an empty file in the user's folder.
        for path in paths.into_iter().filter(|it| !USES_MOUNTS || it.exists()) {
            let path = resolve(&path);
            if self.may_write(&path) && !self.holds_writable(&path) {
                self.protected.push(path);
            }
        }
    }

    pub fn holds_writable(&self, folder: &Path) -> bool {
        self.writable.iter().any(|it| it.starts_with(folder))
    }

    pub fn check_unwritable(&self, srt: &Path) -> Result<(), Diagnosis> {
        let cause = format!("allowWrite would let it replace {}", srt.display());
        let hint = "allow a narrower folder, or install the sandbox's program elsewhere";
        match self.may_write(srt) {
            true => Err(refusal(&cause, hint)),
            false => Ok(()),
        }
    }

    /// srt protects where a link leads, but not the link.
    fn check_links(&self, own: &Path) -> Result<(), Diagnosis> {
        let is_open =
            |folder: &Path| self.may_write(folder) && !self.is_in_own_folder(&resolve(folder));
        let mut links = own.ancestors().filter(|step| step.is_symlink());
        let Some(link) = links.find(|link| link.parent().is_some_and(is_open)) else {
            return Ok(());
        };
        let cause = format!(
            "allowWrite would let it redirect {}, a link to Trunkline's files",
            link.display()
        );
        Err(refusal(&cause, "allow a narrower folder"))
    }

    /// A save replaces the file and ends a mount on it, so its whole folder has to be closed.
    fn protect_config(&mut self, file: &Path) -> Result<(), Diagnosis> {
        let folder = file.parent().unwrap_or(file);
        if self.is_in_own_folder(file) || !self.may_write(file) {
            return Ok(());
        }
        if self.holds_writable(folder) {
            let cause = format!("allowWrite would let it rewrite {}", file.display());
            let hint = "move that config file into a folder of its own, or allow a narrower folder";
            return Err(refusal(&cause, hint));
        }
        self.protected.push(folder.to_owned());
        Ok(())
    }

    fn check_allowed(&self, path: &Path) -> Result<(), Diagnosis> {
        let (shown, real) = (path.display(), resolve(path));
        if self.is_in_own_folder(&real) {
            let cause = format!("allowWrite has {shown}, which is among Trunkline's own files");
            return Err(refusal(&cause, "keep the server's data in another folder"));
        }
        // A server or a cloned repository could aim a link anywhere. Not so /tmp, or the home folder.
        let home = std::env::home_dir().unwrap_or_default();
        let is_fixed = |link: &Path| home.starts_with(link) || link.components().count() <= 2;
        if path.ancestors().any(|it| it.is_symlink() && !is_fixed(it)) {
            let cause = format!("allowWrite has {shown}, which goes through a link");
            let hint = format!("if you mean {}, write that", real.display());
            return Err(refusal(&cause, &hint));
        }
        Ok(())
    }
}

fn check_globs(sandbox: &Sandbox) -> Result<(), Diagnosis> {
    let starts_at_root =
        |rule: &&PathBuf| Sandbox::is_glob(&PathBuf::from_iter(rule.iter().take(2)));
    let mut for_writes = sandbox.allow_write.iter().chain(&sandbox.deny_write);
    let (rule, hint) = match for_writes.find(|rule| Sandbox::is_glob(rule)) {
        Some(rule) => (
            rule,
            "in allowWrite and denyWrite, name each file or folder",
        ),
        None => match sandbox.deny_read.iter().find(starts_at_root) {
            Some(rule) => (rule, "begin it with a folder, as in ~/**/*.pem"),
            None => return Ok(()),
        },
    };
    let cause = format!("on Linux, the sandbox cannot enforce {}", rule.display());
    Err(refusal(&cause, hint))
}

/// They are taken as part of a name, which is safe only if that name exists.
fn check_brackets(rule: &Path) -> Result<(), Diagnosis> {
    let has_bracket =
        |it: &Path| (it.file_name()).is_some_and(|it| it.to_string_lossy().contains('['));
    if Sandbox::is_glob(rule) || !rule.ancestors().any(|it| has_bracket(it) && !it.exists()) {
        return Ok(());
    }
    let cause = format!("its sandbox denies {}, which is no file", rule.display());
    Err(refusal(&cause, "brackets make a glob only beside * or ?"))
}

fn refusal(why: &str, hint: &str) -> Diagnosis {
    let cause = format!("it is not started, because {why}");
    Diagnosis::new("sandbox-unenforceable", cause, hint).with_retry(Retry::Never)
}
