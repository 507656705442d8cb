//! Where a broker is found: a lock that elects it, and a file with its socket's address.
//!
//! Each socket has a new name, so a broker that exits cannot remove its successor's.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Accepted, Carries, Stream, socket};
use crate::files::{self, run_blocking_limited};

const LOCK: &str = "lock";
const ADDRESS: &str = "address";
const MAX_FILE_AGE: Duration = Duration::from_secs(3600);
const MAX_BUSY_PAUSE: Duration = Duration::from_millis(50);
const UNUSED_FILE_AGE: Duration = Duration::from_secs(24 * 3600);

/// The path of both files, less the ending.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Endpoint(PathBuf);

impl Endpoint {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self(folder.join(name))
    }

    pub fn name(&self) -> String {
        let name = self.0.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// Those whose name starts with `prefix`. One may be left from a broker that was killed.
    pub async fn all(folder: PathBuf, prefix: String) -> Vec<Self> {
        run_blocking_limited(move || {
            let names = fs::read_dir(&folder).into_iter().flatten().flatten();
            let names = names.filter_map(|file| file.file_name().into_string().ok());
            let endpoint = |name: String| {
                let name = name.strip_suffix(ADDRESS)?.strip_suffix('.')?;
                name.starts_with(&prefix).then(|| Self::new(&folder, name))
            };
            names.filter_map(endpoint).collect()
        })
        .await
    }

    /// `None` if no broker listens there. A slow one is waited for.
    pub async fn connect(&self, carries: Carries) -> io::Result<Option<Stream>> {
        let mut pause = Duration::from_millis(1);
        loop {
            let own = self.clone();
            // Only the lock tells a busy broker from a dead one, so each try looks at it.
            let connecting = async {
                let address = run_blocking_limited(move || own.live_address()).await?;
                socket::connect(&address, carries).await
            };
            match connecting.await {
                Ok(stream) => return Ok(Some(stream)),
                Err(error) if socket::is_busy(&error) => tokio::time::sleep(pause).await,
                Err(error) if is_absent(&error) => return Ok(None),
                Err(error) => return Err(error),
            }
            pause = (pause * 2).min(MAX_BUSY_PAUSE);
        }
    }

    /// `None` if another process holds the lock.
    pub fn elect(&self) -> io::Result<Option<Elected>> {
        socket::check_folder()?;
        let lock = files::open_private(&self.file(LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Elected {
                listener: self.listen()?,
                endpoint: self.clone(),
                lock,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// A lock outlasts its broker, since another may be opening it just then. So each edit of an
    /// entry leaves one, until this runs.
    pub fn remove_unused_neighbours(&self) -> io::Result<()> {
        for file in fs::read_dir(self.0.parent().unwrap_or(&self.0))?.flatten() {
            let (path, about) = (file.path(), file.metadata().ok());
            if path.extension() == Some(LOCK.as_ref())
                && about.as_ref().and_then(files::age) > Some(UNUSED_FILE_AGE)
                && let Ok(lock) = File::options().write(true).open(&path)
                && lock.try_lock().is_ok()
            {
                let unused = Self(path.with_extension(""));
                unused.remove_socket();
                let _ = fs::remove_file(unused.file(ADDRESS));
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// That of a broker that was killed.
    fn remove_socket(&self) {
        if let Ok(stale) = self.address() {
            socket::remove(&stale);
        }
    }

    fn listen(&self) -> io::Result<socket::Listener> {
        self.remove_socket();
        let name = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let listener = socket::Listener::bind(&format!("{name:016x}"))?;
        files::write_atomic(&self.file(ADDRESS), listener.name().as_bytes())?;
        Ok(listener)
    }

    /// A dead broker's name is free for another user to take, so it is never used.
    fn live_address(&self) -> io::Result<String> {
        socket::check_folder()?;
        let lock = File::open(self.file(LOCK))?;
        if lock.try_lock_shared().is_ok() {
            // Closing is not enough while a child between fork and exec shares the descriptor.
            let _ = lock.unlock();
            return Err(io::ErrorKind::NotFound.into());
        }
        self.address()
    }

    fn address(&self) -> io::Result<String> {
        let name = String::from_utf8_lossy(&files::read(&self.file(ADDRESS))?).into_owned();
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_name
            .then_some(name)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.0.with_extension(ending)
    }
}

fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected, NotFound};
    matches!(
        error.kind(),
        NotFound | ConnectionAborted | ConnectionReset | NotConnected | BrokenPipe
    )
}

/// The one broker of an endpoint, until this is dropped.
pub struct Elected {
    endpoint: Endpoint,
    listener: socket::Listener,
    lock: File,
}

impl Elected {
    pub async fn accept(&mut self) -> io::Result<Accepted> {
        loop {
            match self.listener.accept().await {
                // macOS cannot say who a client was that has left already.
                Err(error) if is_absent(&error) => tokio::task::yield_now().await,
                outcome => return outcome,
            }
        }
    }

    /// Systems delete what has not changed for days in their temporary folder.
    pub fn refresh(&mut self) -> io::Result<()> {
        // Without the lock's file, another broker may have been elected.
        let age = files::age(&fs::metadata(self.endpoint.file(LOCK))?);
        let is_old = age.is_none_or(|age| age > MAX_FILE_AGE);
        if !self.listener.exists() || !self.endpoint.file(ADDRESS).exists() {
            self.listener = self.endpoint.listen()?;
        }
        for ending in [LOCK, ADDRESS].into_iter().filter(|_| is_old) {
            let file = File::options()
                .write(true)
                .open(self.endpoint.file(ending))?;
            file.set_modified(SystemTime::now())?;
        }
        Ok(())
    }
}

impl Drop for Elected {
    fn drop(&mut self) {
        if self
            .endpoint
            .address()
            .is_ok_and(|name| name == self.listener.name())
        {
            let _ = files::remove_file(&self.endpoint.file(ADDRESS));
        }
        socket::remove(self.listener.name());
        let _ = self.lock.unlock();
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_full_backlog_is_waited_for_until_the_broker_accepts_or_goes() {
        for stays in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let endpoint = Endpoint::new(folder.path(), "a");
            let mut elected = endpoint.elect().unwrap().unwrap();
            let _first = endpoint.connect(Carries::Control).await.unwrap().unwrap();
            let waiting = loop {
                let mut connecting = Box::pin(endpoint.connect(Carries::Control));
                match timeout(Duration::from_millis(300), &mut connecting).await {
                    Ok(outcome) => assert!(outcome.unwrap().is_some()),
                    Err(_) => break connecting,
                }
            };
            if stays {
                let (connected, accepted) = tokio::join!(waiting, elected.accept());
                assert!(connected.unwrap().is_some() && accepted.is_ok());
            } else {
                drop(elected);
                assert!(waiting.await.unwrap().is_none());
            }
        }
    }
}
