//! Owner-only and atomic writes.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::path::Path;

use super::resolve;
use super::sharing::{is_in_use, retry_while_in_use};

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

pub fn write_atomic_from(path: &Path, mut content: impl Read) -> io::Result<()> {
    let target = resolve(path);
    let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
    create_private_dir(folder)?;
    let existing = fs::metadata(&target).ok().map(|old| old.permissions());
    // A rename would bypass the read-only flag.
    if existing.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "the file is read-only",
        ));
    }
    let mut temporary = tempfile::Builder::new()
        .prefix(".trunkline-")
        .suffix(".tmp")
        .tempfile_in(folder)?;
    io::copy(&mut content, &mut temporary)?;
    if let Some(permissions) = existing {
        temporary.as_file().set_permissions(permissions)?;
    }
    temporary.as_file().sync_all()?;
    // Unlike `persist`, `rename` can replace a file that is open with FILE_SHARE_DELETE.
    let temporary = temporary.keep()?.1;
    let opened = match retry_while_in_use(|| fs::rename(&temporary, &target)) {
        Ok(()) => return Ok(()),
        Err(error) if is_in_use(&error) && target.is_file() => {
            retry_while_in_use(|| OpenOptions::new().write(true).open(&target))
        }
        Err(error) => Err(error),
    };
    let outcome = match opened {
        // If this stops half-way, the temporary file is the one whole copy, and stays.
        Ok(file) => Ok(overwrite(file, &temporary)?),
        Err(error) => Err(error),
    };
    let _ = super::remove_file(&temporary);
    outcome
}

fn overwrite(mut file: File, from: &Path) -> io::Result<()> {
    let length = io::copy(&mut File::open(from)?, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}
