//! The path by which a host starts this program.

use std::path::PathBuf;

use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};

/// A package manager's link on the PATH outlives an upgrade, and the file behind it does not.
pub fn own_path(_dirs: &Dirs) -> Result<PathBuf, Diagnosis> {
    let real = std::env::current_exe().map_err(|error| {
        let cause = format!("cannot tell where this program is: {error}");
        Diagnosis::new("own-path", cause, "run it by its full path")
    })?;
    let real = files::resolve(&real);
    let link = which::which("trunkline").ok();
    Ok(link
        .filter(|link| link.is_absolute() && files::resolve(link) == real)
        .unwrap_or(real))
}
