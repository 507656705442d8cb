//! The queue of lines for one peer. Adding to it never waits; a task writes it out.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::IoSlice;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::AsyncWrite;
use tokio::sync::Notify;

use super::Writer;
use super::inbox::shrink_later;
use crate::wire::{Buffer, Splice};

/// Writes from a shorter queue wake nobody, which keeps the usual case cheap.
const BACKED_UP_BYTES: usize = 64 * 1024;
/// A line this long is worth a write of its own, which saves copying it.
const DIRECT_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    Closing,
    /// The writer is gone: closed by us, or broken by the peer.
    Finished,
}

#[derive(Default)]
pub struct Outbox {
    queue: Rc<RefCell<Buffer>>,
    writer: RefCell<Option<Writer>>,
    writer_waker: Cell<Option<Waker>>,
    state: Cell<State>,
    progress: Notify,
}

/// Marks the outbox as finished however its task ends, even by a panic.
struct WriterTask(Rc<Outbox>);

impl Drop for WriterTask {
    fn drop(&mut self) {
        self.0.state.set(State::Finished);
        self.0.queue.take();
        self.0.writer.take();
        self.0.progress.notify_waiters();
    }
}

impl Outbox {
    pub fn start(writer: Writer) -> Rc<Self> {
        let outbox = Rc::new(Self::default());
        outbox.writer.replace(Some(writer));
        let task = WriterTask(Rc::clone(&outbox));
        tokio::task::spawn_local(async move {
            // A broken pipe needs no report of its own: `finished` tells whoever waits.
            let _ = poll_fn(|context| task.0.poll_write(context)).await;
            drop(task);
        });
        outbox
    }

    /// Queues one line. Returns false, and drops it, once the outbox is closed.
    pub fn push(&self, line: &Splice<'_>) -> bool {
        self.push_then(line, |_| ())
    }

    /// The same, and `then` follows unless the line is dropped. It gets a short line in one piece.
    #[inline(always)]
    pub fn push_then(&self, line: &Splice<'_>, then: impl FnOnce(Option<&[u8]>)) -> bool {
        if self.state.get() != State::Open {
            return false;
        }
        let mut queue = self.queue.borrow_mut();
        if line.original().len() >= DIRECT_BYTES && queue.is_empty() {
            self.write_now(line, &mut queue);
            then(None);
        } else {
            then(Some(append(line, queue.tail())));
        }
        self.wake_writer();
        true
    }

    /// Writes what the peer takes at once, and queues the rest. The task does any waiting, and meets
    /// any error again.
    fn write_now(&self, line: &Splice<'_>, queue: &mut Buffer) {
        let mut parts = Vec::new();
        line.write(|piece| parts.push(IoSlice::new(piece.as_bytes())));
        parts.push(IoSlice::new(b"\n"));
        let (mut rest, context) = (&mut parts[..], &mut Context::from_waker(Waker::noop()));
        if let Some(writer) = &mut *self.writer.borrow_mut()
            && let Poll::Ready(Ok(written)) = Pin::new(writer).poll_write_vectored(context, rest)
        {
            IoSlice::advance_slices(&mut rest, written);
        }
        for part in rest {
            queue.tail().extend_from_slice(part);
        }
    }

    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queue.borrow().len()
    }

    /// Writes what is queued, then closes the stream.
    pub fn close(&self) {
        if self.state.get() == State::Open {
            self.state.set(State::Closing);
        }
        self.wake_writer();
    }

    /// Closes the stream without writing what is queued.
    pub fn abort(&self) {
        self.queue.take();
        self.close();
    }

    pub async fn below(&self, bytes: usize) {
        while self.queued_bytes() > bytes.max(BACKED_UP_BYTES) {
            self.progress.notified().await;
        }
    }

    pub async fn finished(&self) {
        while self.state.get() != State::Finished {
            self.progress.notified().await;
        }
    }

    #[inline]
    fn wake_writer(&self) {
        if let Some(task) = self.writer_waker.take() {
            task.wake();
        }
    }

    fn poll_write(&self, context: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        let Some(writer) = &mut *self.writer.borrow_mut() else {
            return Poll::Ready(Ok(()));
        };
        let mut queue = self.queue.borrow_mut();
        let was_backed_up = queue.len() > BACKED_UP_BYTES;
        while !queue.is_empty() {
            match ready!(Pin::new(&mut *writer).poll_write(context, queue.unread()))? {
                0 => return Poll::Ready(Err(std::io::ErrorKind::WriteZero.into())),
                written => queue.take(written),
            };
            if was_backed_up {
                self.progress.notify_waiters();
            }
        }
        if queue.needs_shrink() {
            shrink_later(&self.queue, |queue| queue);
        }
        // Set before the flush, which may be slow: a line queued meanwhile must wake us.
        self.writer_waker.set(Some(context.waker().clone()));
        ready!(Pin::new(&mut *writer).poll_flush(context))?;
        match self.state.get() {
            State::Closing => Pin::new(writer).poll_shutdown(context),
            _ => Poll::Pending,
        }
    }
}

/// Returns the line without its end.
#[inline(never)]
fn append<'a>(line: &Splice<'_>, bytes: &'a mut Vec<u8>) -> &'a [u8] {
    let start = bytes.len();
    line.write(|piece| bytes.extend_from_slice(piece.as_bytes()));
    bytes.push(b'\n');
    &bytes[start..bytes.len() - 1]
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::task::LocalSet;

    use super::*;
    use crate::transport::testing::PanickingStream;
    use crate::wire::Json;

    #[tokio::test]
    async fn closing_writes_what_is_queued_and_nothing_later() {
        let (writer, mut reader) = tokio::io::duplex(2);
        let mut written = String::new();
        let work = async {
            let outbox = Outbox::start(Box::new(writer));
            outbox.push(&Splice::new("first"));
            outbox.close();
            outbox.push(&Splice::new("late"));
            reader.read_to_string(&mut written).await.unwrap();
            outbox.finished().await;
        };
        LocalSet::new().run_until(work).await;
        assert_eq!(written, "first\n");
    }

    #[tokio::test]
    async fn long_lines_arrive_whole_and_in_order_however_much_is_taken_at_once() {
        let long = format!(r#"[1,"{}"]"#, "x".repeat(DIRECT_BYTES));
        let mut edited = Splice::new(&long);
        edited.replace_with_number(Json::parse(&long).unwrap().items().next().unwrap(), 23);
        let lines = [&edited, &Splice::new("short"), &edited];
        let expected = lines.map(|line| line.to_text() + "\n").concat();
        for room in [2, 100, long.len() + 1, long.len() + 2, 3 * long.len()] {
            let (writer, mut reader) = tokio::io::duplex(room);
            let mut written = String::new();
            let work = async {
                let outbox = Outbox::start(Box::new(writer));
                assert!(outbox.push(lines[0]));
                assert_eq!(outbox.queued_bytes(), (long.len() + 2).saturating_sub(room));
                assert!(outbox.push(lines[1]) && outbox.push(lines[2]));
                outbox.close();
                reader.read_to_string(&mut written).await.unwrap();
            };
            LocalSet::new().run_until(work).await;
            assert!(written == expected, "with room for {room}");
        }
    }

    #[tokio::test]
    async fn a_panic_in_the_writer_finishes_the_outbox() {
        let work = async {
            let outbox = Outbox::start(Box::new(PanickingStream));
            outbox.push(&Splice::new("line"));
            outbox.finished().await;
            assert_eq!(outbox.queued_bytes(), 0);
        };
        LocalSet::new().run_until(work).await;
    }
}
