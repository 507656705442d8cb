//! Unix sockets, in a folder that only this user can enter.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tokio::net::{UnixListener, UnixStream};

use super::Stream;
use crate::files;
use crate::transport::pipe::{PipeReader, PipeWriter};

pub struct Listener {
    socket: UnixListener,
    name: String,
}

impl Listener {
    pub fn bind(name: &str) -> io::Result<Self> {
        Ok(Self {
            socket: UnixListener::bind(path(name))?,
            name: name.to_owned(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn exists(&self) -> bool {
        path(&self.name).exists()
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        split(self.socket.accept().await?.0)
    }
}

pub async fn connect(name: &str) -> io::Result<Stream> {
    split(UnixStream::connect(path(name)).await?)
}

/// With a full backlog, Linux says to try again and macOS refuses.
pub fn is_busy(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, WouldBlock};
    matches!(error.kind(), WouldBlock | ConnectionRefused)
}

pub fn remove(name: &str) {
    let _ = std::fs::remove_file(path(name));
}

/// Makes the folder. Anyone can write to /tmp, so another user may have made it first.
pub fn check_folder() -> io::Result<()> {
    check_private(&files::socket_folder().unwrap_or_default())
}

fn check_private(folder: &Path) -> io::Result<()> {
    files::create_private_dir(folder)?;
    let found = std::fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    let cause = format!("{} is not a folder of this user's alone", folder.display());
    Err(io::Error::other(cause))
}

fn path(name: &str) -> PathBuf {
    files::socket_folder()
        .unwrap_or_default()
        .join(format!("{name}.sock"))
}

fn split(stream: UnixStream) -> io::Result<Stream> {
    // The folder does not keep root out.
    if stream.peer_cred()?.uid() != geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let socket = OwnedFd::from(stream.into_std()?);
    let reader = PipeReader::new(socket.try_clone()?, None)?;
    Ok((Box::new(reader), Box::new(PipeWriter::new(socket, None)?)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_folder_that_others_can_enter_or_a_link_is_refused() {
        let home = tempfile::tempdir().unwrap();
        let (folder, link) = (home.path().join("folder"), home.path().join("link"));
        check_private(&folder).unwrap();
        symlink(&folder, &link).unwrap();
        assert!(check_private(&link).is_err());
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o710)).unwrap();
        assert!(check_private(&folder).is_err());
    }
}
