//! Unix sockets, in a folder that only this user can enter.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tokio::net::{UnixListener, UnixStream};

use super::{Accepted, Carries, Stream};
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

    pub async fn accept(&mut self) -> io::Result<Accepted> {
        let socket = of_this_user(self.socket.accept().await?.0)?;
        Ok(Box::pin(async move {
            #[cfg(target_os = "linux")]
            if let Some(pipes) = super::pipes::receive(&socket).await? {
                return stream(pipes);
            }
            split(socket)
        }))
    }
}

pub async fn connect(name: &str, _carries: Carries) -> io::Result<Stream> {
    let socket = of_this_user(UnixStream::connect(path(name)).await?)?;
    #[cfg(target_os = "linux")]
    if let Some(pipes) = super::pipes::offer(&socket, _carries)? {
        return stream(pipes);
    }
    split(socket)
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

/// The folder does not keep root out.
fn of_this_user(socket: UnixStream) -> io::Result<UnixStream> {
    let is_ours = socket.peer_cred()?.uid() == geteuid().as_raw();
    is_ours
        .then_some(socket)
        .ok_or(io::ErrorKind::PermissionDenied.into())
}

fn split(socket: UnixStream) -> io::Result<Stream> {
    let socket = OwnedFd::from(socket.into_std()?);
    stream([socket.try_clone()?, socket])
}

fn stream([reader, writer]: [OwnedFd; 2]) -> io::Result<Stream> {
    let (reader, writer) = (
        PipeReader::new(reader, None)?,
        PipeWriter::new(writer, None)?,
    );
    Ok((Box::new(reader), Box::new(writer)))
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
