//! Non-blocking pipes and stream sockets, at one system call per read or write.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::io::{Errno, ioctl_fionbio};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::unix::pipe::{Receiver, Sender};

/// A read this long is probably part of a large message.
const LARGE_READ_BYTES: usize = 32 * 1024;

pub struct PipeReader {
    pipe: Receiver,
    widened: bool,
}

impl PipeReader {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&fd, true)?;
        let pipe = Receiver::from_owned_fd_unchecked(fd)?;
        let widened = false;
        Ok(Self { pipe, widened })
    }
}

impl AsyncRead for PipeReader {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { pipe, widened } = self.get_mut();
        loop {
            ready!(pipe.poll_read_ready(cx))?;
            let room = buf.remaining();
            let mut read = 0;
            // A short read has emptied the pipe. Saying `WouldBlock` for it makes tokio wait for
            // the next event, where it would spend another read on finding that out.
            let outcome = pipe.try_io(|| {
                read = pipe.try_read_buf(buf)?;
                if 0 < read && read < room {
                    return Err(ErrorKind::WouldBlock.into());
                }
                Ok(())
            });
            if read >= LARGE_READ_BYTES {
                widen(&*pipe, widened);
            }
            match outcome {
                _ if read > 0 => return Poll::Ready(Ok(())),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }
}

/// Known to the event loop only while it is full: a registered socket would wake us each time its
/// peer reads.
pub struct PipeWriter {
    state: State,
    widened: bool,
}

enum State {
    Free(OwnedFd),
    Full(Sender),
    Closed,
}

impl PipeWriter {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&fd, true)?;
        let (state, widened) = (State::Free(fd), false);
        Ok(Self { state, widened })
    }

    fn switch(&mut self) -> io::Result<()> {
        self.state = match std::mem::replace(&mut self.state, State::Closed) {
            State::Free(fd) => {
                widen(&fd, &mut self.widened);
                State::Full(Sender::from_owned_fd_unchecked(fd)?)
            }
            State::Full(sender) => State::Free(sender.into_nonblocking_fd()?),
            State::Closed => State::Closed,
        };
        Ok(())
    }
}

impl AsyncWrite for PipeWriter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            match &mut self.state {
                State::Free(fd) => match rustix::io::write(&*fd, buf) {
                    Err(Errno::AGAIN) => self.switch()?,
                    written => return Poll::Ready(Ok(written?)),
                },
                State::Full(sender) => {
                    let written = ready!(Pin::new(sender).poll_write(cx, buf))?;
                    if written == buf.len() {
                        self.switch()?;
                    }
                    return Poll::Ready(Ok(written));
                }
                State::Closed => return Poll::Ready(Err(ErrorKind::BrokenPipe.into())),
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.state = State::Closed;
        Poll::Ready(Ok(()))
    }
}

/// A wider pipe moves a large message in fewer turns. Linux charges the space to the user and
/// shrinks all their new pipes past 64 MiB, so only a few get it, once they have shown the need.
#[cfg(target_os = "linux")]
fn widen(pipe: impl AsFd, widened: &mut bool) {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

    const WIDE_BYTES: usize = 256 * 1024;
    const MOST_WIDE_PIPES: usize = 16;
    static WIDE_PIPES: AtomicUsize = AtomicUsize::new(0);

    if !std::mem::replace(widened, true)
        && fcntl_getpipe_size(&pipe).is_ok_and(|size| size < WIDE_BYTES)
        && WIDE_PIPES.fetch_add(1, Ordering::Relaxed) < MOST_WIDE_PIPES
    {
        let _ = fcntl_setpipe_size(&pipe, WIDE_BYTES);
    }
}

#[cfg(not(target_os = "linux"))]
fn widen(_pipe: impl AsFd, _widened: &mut bool) {}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn carries_every_size(source: OwnedFd, sink: OwnedFd) {
        let mut reader = PipeReader::new(source).unwrap();
        let mut writer = PipeWriter::new(sink).unwrap();
        for size in [1, 4096, 65_536, 3_000_000, 2] {
            let sent: Vec<u8> = (0..size).map(|n| (n % 251) as u8).collect();
            let mut received = vec![0; size];
            tokio::try_join!(writer.write_all(&sent), reader.read_exact(&mut received)).unwrap();
            assert!(sent == received, "{size} bytes");
            assert!(matches!(writer.state, State::Free(_)));
        }
        // The end must not be missed when it comes with the last bytes, in one event.
        writer.write_all(b"last").await.unwrap();
        drop(writer);
        let mut rest = String::new();
        reader.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "last");
    }

    #[tokio::test]
    async fn a_pipe_carries_every_size() {
        let (source, sink) = io::pipe().unwrap();
        carries_every_size(source.into(), sink.into()).await;
    }

    #[tokio::test]
    async fn a_socket_carries_every_size() {
        let (source, sink) = UnixStream::pair().unwrap();
        carries_every_size(source.into(), sink.into()).await;
    }
}
