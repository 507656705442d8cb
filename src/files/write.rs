//! Owner-only and atomic writes.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use tempfile::NamedTempFile;

use super::sharing::{is_in_use, retry_while_in_use};
use super::{resolve, temporary_in};

/// Creates the folder and its missing parents, for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for appending. If it is new, it and its folders are made owner-only.
pub fn open_private(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        create_private_dir(folder)?;
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Windows will not lock a handle that may only append.
    options.read(true).append(true).create(true);
    retry_while_in_use(|| options.open(path))
}

/// Replaces a file's content, so that a reader or a crash sees all of the old or all of the new.
///
/// A new file is owner-only. An existing one keeps its permissions, and a link stays a link.
/// On Windows, a file that another program keeps open can only be overwritten in place.
pub fn write_atomic(path: &Path, content: &[u8]) -> io::Result<()> {
    write_atomic_from(path, content)
}

pub fn write_atomic_from(path: &Path, content: impl Read) -> io::Result<()> {
    let target = resolve(path);
    rename_if(prepare(&target, content)?, &target, || Ok(true)).map(drop)
}

#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Replacement {
    Made,
    /// Another program has saved the file, and its text stays.
    Overtaken,
}

/// [`write_atomic`] for a file that others write too. `old` is what was read, if there was a file.
pub fn replace_if_unchanged(
    path: &Path,
    old: Option<&[u8]>,
    new: &[u8],
) -> io::Result<Replacement> {
    let target = resolve(path);
    let temporary = prepare(&target, new)?;
    let Some(old) = old else {
        return match temporary
            .persist_noclobber(&target)
            .map_err(io::Error::from)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Replacement::Overtaken),
            created => created.map(|_| Replacement::Made),
        };
    };
    let is_unchanged = || match fs::read(&target) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        now => Ok(now? == old),
    };
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if is_unchanged()?
        && let Some(outcome) = exchange_unless_changed(temporary.path(), &target, old)?
    {
        return Ok(outcome);
    }
    rename_if(temporary, &target, is_unchanged)
}

/// Shows what was displaced, so that a save at the last instant can be put back, with its
/// writer's descriptor still good. None if the file system cannot exchange two files.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange_unless_changed(
    new: &Path,
    target: &Path,
    old: &[u8],
) -> io::Result<Option<Replacement>> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let exchange = || renameat_with(CWD, new, CWD, target, RenameFlags::EXCHANGE);
    if exchange().is_err() {
        return Ok(None);
    }
    if fs::read(new).is_ok_and(|displaced| displaced != old) {
        exchange()?;
        return Ok(Some(Replacement::Overtaken));
    }
    Ok(Some(Replacement::Made))
}

/// The content on disk beside its target, with the target's permissions.
fn prepare(target: &Path, mut content: impl Read) -> io::Result<NamedTempFile> {
    let folder = target.parent().ok_or(ErrorKind::IsADirectory)?;
    create_private_dir(folder)?;
    let existing = fs::metadata(target).ok().map(|old| old.permissions());
    // A rename would bypass the read-only flag.
    if existing.as_ref().is_some_and(fs::Permissions::readonly) {
        let why = "the file is read-only";
        return Err(io::Error::new(ErrorKind::PermissionDenied, why));
    }
    let mut temporary = temporary_in(folder)?;
    io::copy(&mut content, &mut temporary)?;
    if let Some(permissions) = existing {
        temporary.as_file().set_permissions(permissions)?;
    }
    temporary.as_file().sync_all()?;
    Ok(temporary)
}

/// Asks `may_replace` before each attempt.
fn rename_if(
    temporary: NamedTempFile,
    target: &Path,
    may_replace: impl Fn() -> io::Result<bool>,
) -> io::Result<Replacement> {
    // Unlike `persist`, `rename` can replace a file that is open with FILE_SHARE_DELETE.
    let (_locked, temporary) = temporary.keep()?;
    let attempt = |replace: &dyn Fn() -> io::Result<()>| {
        retry_while_in_use(|| match may_replace()? {
            true => replace().map(|()| Replacement::Made),
            false => Ok(Replacement::Overtaken),
        })
    };
    let outcome = match attempt(&|| fs::rename(&temporary, target)) {
        Ok(Replacement::Made) => return Ok(Replacement::Made),
        Err(error) if is_in_use(&error) && target.is_file() => {
            attempt(&|| overwrite(target, &temporary))
        }
        outcome => outcome,
    };
    // After an overwrite that stopped half-way, the temporary file is the one whole copy.
    if !(cfg!(windows) && outcome.as_ref().is_err_and(|error| !is_in_use(error))) {
        let _ = super::remove_file(&temporary);
    }
    outcome
}

fn overwrite(target: &Path, from: &Path) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(target)?;
    let length = io::copy(&mut File::open(from)?, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_that_was_read_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let replace = |old: Option<&str>, new: &str| {
            let outcome = replace_if_unchanged(&file, old.map(str::as_bytes), new.as_bytes());
            (
                outcome.unwrap(),
                fs::read_to_string(&file).unwrap_or_default(),
            )
        };
        assert_eq!(
            replace(Some("gone"), "a"),
            (Replacement::Overtaken, "".into())
        );
        assert_eq!(replace(None, "a"), (Replacement::Made, "a".into()));
        assert_eq!(replace(None, "b"), (Replacement::Overtaken, "a".into()));
        assert_eq!(
            replace(Some("x"), "b"),
            (Replacement::Overtaken, "a".into())
        );
        assert_eq!(replace(Some("a"), "b"), (Replacement::Made, "b".into()));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn a_save_that_began_at_the_last_instant_goes_on_in_its_own_file() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, file] = ["ours", "file"].map(|name| folder.path().join(name));
        fs::write(&ours, "ours").unwrap();
        let mut editor = File::create(&file).unwrap();
        let outcome = exchange_unless_changed(&ours, &file, b"old").unwrap();
        io::Write::write_all(&mut editor, b"theirs").unwrap();
        assert_eq!(outcome, Some(Replacement::Overtaken));
        assert_eq!(fs::read_to_string(file).unwrap(), "theirs");
    }
}
