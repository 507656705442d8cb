//! The variables and working directory that a command was started with.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

/// Read in `cli/` and passed down. It has no `Debug`, because it holds secrets.
#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<[(OsString, OsString)]>,
    cwd: Option<Arc<Path>>,
}

impl Environment {
    pub fn of_process() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            cwd: std::env::current_dir().ok().map(Arc::from),
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        Some(
            self.variables()
                .find(|(own, _)| is_same_variable(own, name))?
                .1,
        )
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().into_owned())
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        (self.variables.iter()).map(|(name, value)| (&**name, &**value))
    }

    /// `None` if it has been deleted.
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }
}

/// Windows ignores case in names.
pub fn is_same_variable(one: impl AsRef<OsStr>, other: &str) -> bool {
    let one = one.as_ref();
    one == other || cfg!(windows) && one.eq_ignore_ascii_case(other)
}
