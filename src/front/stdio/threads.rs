//! Blocking streams on threads of their own: files, terminals, and all stdio on Windows.
//!
//! Unlike tokio's pool, these threads are never joined, so a pending read cannot hang the exit.

use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::io::AsyncWrite;
use tokio::sync::{mpsc, oneshot};
use tokio_util::io::StreamReader;

use crate::transport::{Reader, Writer};

const CHUNK_BYTES: usize = 256 * 1024;
const RETRY_DELAY: Duration = Duration::from_millis(5);

pub fn reader(mut source: impl Read + Send + 'static) -> io::Result<Reader> {
    let (sender, mut chunks) = mpsc::channel(1);
    thread::Builder::new().name("stdin".into()).spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let read = retrying(|| source.read(&mut buffer));
            let last = matches!(read, Ok(0) | Err(_));
            let chunk = read.map(|length| Bytes::copy_from_slice(&buffer[..length]));
            if sender.blocking_send(chunk).is_err() || last {
                return;
            }
        }
    })?;
    let chunks = futures::stream::poll_fn(move |cx| chunks.poll_recv(cx));
    Ok(Box::new(StreamReader::new(chunks)))
}

pub fn writer(mut sink: impl Write + Send + 'static) -> io::Result<Writer> {
    let (jobs, received) = std::sync::mpsc::channel::<Job>();
    let serve = move || {
        for (chunk, done) in received {
            let _ = done.send(write_out(&mut sink, &chunk));
        }
    };
    thread::Builder::new().name("stdout".into()).spawn(serve)?;
    Ok(Box::new(ThreadWriter {
        jobs,
        in_flight: None,
    }))
}

fn write_out(sink: &mut impl Write, mut chunk: &[u8]) -> io::Result<()> {
    while !chunk.is_empty() {
        match retrying(|| sink.write(chunk))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => chunk.advance(written),
        }
    }
    retrying(|| sink.flush())
}

/// Another process may have left the descriptor non-blocking, as Node.js does.
fn retrying<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(RETRY_DELAY),
            outcome => return outcome,
        }
    }
}

type Job = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// Has at most one chunk in flight.
struct ThreadWriter {
    jobs: std::sync::mpsc::Sender<Job>,
    in_flight: Option<oneshot::Receiver<io::Result<()>>>,
}

impl AsyncWrite for ThreadWriter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let chunk = &buf[..buf.len().min(CHUNK_BYTES)];
        let (done, in_flight) = oneshot::channel();
        self.jobs
            .send((chunk.to_vec(), done))
            .map_err(|_| ErrorKind::BrokenPipe)?;
        self.in_flight = Some(in_flight);
        Poll::Ready(Ok(chunk.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let Some(in_flight) = &mut self.in_flight else {
            return Poll::Ready(Ok(()));
        };
        let outcome = ready!(Pin::new(in_flight).poll(cx));
        self.in_flight = None;
        Poll::Ready(outcome.map_err(|_| ErrorKind::BrokenPipe)?)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn bytes_cross_both_threads_in_order() {
        let (source, sink) = io::pipe().unwrap();
        let (mut reader, mut writer) = (reader(source).unwrap(), writer(sink).unwrap());
        let sent: Vec<u8> = (0..3 * CHUNK_BYTES + 7).map(|n| (n % 251) as u8).collect();
        let mut received = Vec::new();
        let write = async {
            writer.write_all(&sent).await.unwrap();
            writer.flush().await.unwrap();
            drop(writer);
        };
        tokio::join!(write, reader.read_to_end(&mut received))
            .1
            .unwrap();
        assert!(sent == received);
    }

    #[tokio::test]
    async fn a_failed_write_shows_at_the_flush() {
        let (source, sink) = io::pipe().unwrap();
        drop(source);
        let mut writer = writer(sink).unwrap();
        writer.write_all(b"lost\n").await.unwrap();
        assert_eq!(
            writer.flush().await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    }
}
