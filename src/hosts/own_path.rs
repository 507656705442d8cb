//! The path by which a host starts this program. One that will not last is replaced by a copy.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};

const NAME: &str = "trunkline";
/// Starts the name of an earlier copy, which Windows keeps for as long as it runs.
const REPLACED: &str = "replaced-";

/// Folders that are emptied without notice, in lower case: those of npx, `pnpm dlx`, uvx and
/// `pipx run` on every system, and the temporary ones.
const CACHE_NAMES: [&str; 8] = [
    "_npx",
    "dlx",
    ".cache",
    "cache",
    "caches",
    "pnpm-cache",
    "tmp",
    "temp",
];
/// Those of bunx and `yarn dlx` end in a number.
const CACHE_PREFIXES: [&str; 2] = ["bunx-", "dlx-"];

/// Writes nothing: if this is the path of a copy, [`OwnCopy::needed`] has yet to be written.
pub fn own_path(dirs: &Dirs) -> Result<PathBuf, Diagnosis> {
    Ok(lasting_path(&running()?).unwrap_or_else(|| copy_path(dirs)))
}

/// False under npx or uvx, where the command exists only while it runs.
pub fn is_on_path() -> bool {
    let mut found = which::which_all(NAME).into_iter().flatten();
    found.any(|program| !is_in_cache(&program))
}

pub fn runs_from_cache() -> bool {
    running().is_ok_and(|program| is_in_cache(&program))
}

fn running() -> Result<PathBuf, Diagnosis> {
    let real = std::env::current_exe().map_err(|error| {
        let cause = format!("cannot tell where this program is: {error}");
        Diagnosis::new("own-path", cause, "run it by its full path")
    })?;
    Ok(files::resolve(&real))
}

/// A package manager's link on the PATH outlives an upgrade, and the file behind it does not.
/// npm's link is never chosen: it leads to the launcher, which needs `node` on the host's PATH.
fn lasting_path(real: &Path) -> Option<PathBuf> {
    if is_in_cache(real) {
        return None;
    }
    let mut links = which::which_all(NAME).into_iter().flatten();
    let link =
        links.find(|link| link.is_absolute() && files::resolve(link) == real && !is_in_cache(link));
    // As pnpm's folders do.
    let names_version = real.to_string_lossy().contains(env!("CARGO_PKG_VERSION"));
    link.or_else(|| (!names_version).then(|| real.to_owned()))
}

fn is_in_cache(program: &Path) -> bool {
    // A developer's entry should follow each new build, though Cargo tags its folder as a cache.
    if program.with_file_name(".cargo-lock").exists() {
        return false;
    }
    // uv and pipx tag a cache wherever it is moved to. uv tags lasting environments as well.
    let is_tagged =
        |folder: &Path| folder.join("CACHEDIR.TAG").exists() && !folder.join("pyvenv.cfg").exists();
    has_cache_name(program)
        || program.starts_with(files::resolve(&std::env::temp_dir()))
        || program.ancestors().any(is_tagged)
}

fn has_cache_name(program: &Path) -> bool {
    program.iter().filter_map(OsStr::to_str).any(|name| {
        let name = name.to_ascii_lowercase();
        CACHE_NAMES.contains(&&*name) || CACHE_PREFIXES.iter().any(|one| name.starts_with(one))
    })
}

fn copy_path(dirs: &Dirs) -> PathBuf {
    let mut folder = dirs.bin();
    // Some hosts split `command` at its spaces, and our folder on macOS has one.
    if let Some(home) = std::env::home_dir()
        && folder.starts_with(home.join("Library/Application Support"))
    {
        folder = home.join(".local/state/trunkline/bin");
    }
    folder.join(format!("{NAME}{}", std::env::consts::EXE_SUFFIX))
}

/// A copy of this program that hosts' entries name, and that is missing or of another build.
pub struct OwnCopy {
    pub path: PathBuf,
    program: Vec<u8>,
}

impl OwnCopy {
    pub fn needed(dirs: &Dirs) -> Result<Option<Self>, Diagnosis> {
        let (real, path) = (running()?, copy_path(dirs));
        if lasting_path(&real).is_some() {
            return Ok(None);
        }
        let program = fs::read(&real).map_err(|error| copy_failed(&real, &error))?;
        let is_current = fs::read(&path).is_ok_and(|copy| copy == program);
        Ok((!is_current).then_some(Self { path, program }))
    }

    /// Gateways that run the earlier copy go on running.
    pub fn write(&self) -> Result<(), Diagnosis> {
        replace_program(&self.path, &self.program).map_err(|error| copy_failed(&self.path, &error))
    }
}

fn replace_program(path: &Path, program: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    files::create_private_dir(folder)?;
    let mut new = files::temporary_in(folder)?;
    new.write_all(program)?;
    #[cfg(unix)]
    new.as_file()
        .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    new.as_file().sync_all()?;
    match new.into_temp_path().persist(path) {
        Ok(()) => {}
        // Windows does not replace a running program, but lets it be renamed.
        Err(refused) if cfg!(windows) && path.is_file() => {
            let unique = files::short_hash(&refused.path.to_string_lossy());
            let aside = folder.join(format!("{REPLACED}{unique}"));
            fs::rename(path, &aside)?;
            if let Err(refused) = refused.path.persist(path) {
                fs::rename(aside, path)?;
                return Err(refused.error);
            }
        }
        Err(refused) => return Err(refused.error),
    }
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(REPLACED) {
            // One that still runs is left for the next time.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn copy_failed(file: &Path, error: &io::Error) -> Diagnosis {
    let cause = "this program is in a folder that will not last, and cannot be copied out of it";
    let hint = "check the folder's permissions and the free space";
    Diagnosis::new("own-copy", cause, hint).with_evidence([format!("{}: {error}", file.display())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_cache_is_known_by_name_and_no_lasting_folder_is() {
        for folder in [
            "/home/me/.npm/_npx/1f/node_modules/trunkline-linux-x64",
            "C:/Users/me/AppData/Local/npm-cache/_npx/1f/node_modules/trunkline-win32-x64",
            "/home/me/.cache/uv/archive-v0/x/bin",
            "C:/Users/me/AppData/Local/uv/cache/archive-v0/x/Scripts",
            "/Users/me/Library/Caches/pipx/1f/bin",
            "C:/Users/me/AppData/Local/pipx/pipx/Cache/1f/Scripts",
            "/home/me/.local/pipx/.cache/1f/bin",
            "D:/pnpm/dlx/1f/node_modules/.pnpm/x",
            "/private/var/folders/x/T/bunx-501-trunkline@latest/node_modules/x",
            "/private/var/folders/x/T/xfs-1f/dlx-42/.yarn/unplugged/x",
            "C:/Users/me/AppData/Local/Temp/Temp1_trunkline.zip",
            "/var/tmp",
        ] {
            assert!(has_cache_name(Path::new(folder)), "{folder}");
        }
        for folder in [
            "/home/me/.cargo/bin",
            "/home/me/.local/share/uv/tools/trunkline/bin",
            "/home/me/.local/share/pipx/venvs/trunkline/bin",
            "/opt/homebrew/lib/node_modules/trunkline/node_modules/trunkline-darwin-arm64",
            "C:/Users/me/AppData/Roaming/npm/node_modules/trunkline-win32-x64",
            "C:/Users/templeton/bin",
        ] {
            assert!(!has_cache_name(Path::new(folder)), "{folder}");
        }
    }
}
