//! The queue of lines for one peer. Adding to it never waits; a task writes it out.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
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

#[derive(Default)]
pub struct Outbox {
    queue: Rc<RefCell<Buffer>>,
    writer_task: Cell<Option<Waker>>,
    closing: Cell<bool>,
    /// The writer is gone: closed by us, or broken by the peer.
    finished: Cell<bool>,
    progress: Notify,
}

impl Outbox {
    pub fn start(mut writer: Writer) -> Rc<Self> {
        let outbox = Rc::new(Self::default());
        let own = Rc::clone(&outbox);
        tokio::task::spawn_local(async move {
            // A broken pipe needs no report of its own: `finished` tells whoever cares.
            let _ = poll_fn(|context| own.poll_write(&mut writer, context)).await;
            own.finished.set(true);
            own.queue.take();
            own.progress.notify_waiters();
        });
        outbox
    }

    /// Queues one line, and shows `seen` the text that was queued.
    #[inline]
    pub fn push(&self, line: &Splice<'_>, seen: impl FnOnce(&str)) {
        if self.closing.get() || self.finished.get() {
            return;
        }
        let mut queue = self.queue.borrow_mut();
        let bytes = queue.tail();
        let start = bytes.len();
        line.write(|piece| bytes.extend_from_slice(piece.as_bytes()));
        seen(simdutf8::basic::from_utf8(&bytes[start..]).unwrap_or_default());
        bytes.push(b'\n');
        self.wake_writer();
    }

    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queue.borrow().len()
    }

    /// Writes what is queued, then closes the stream.
    pub fn close(&self) {
        self.closing.set(true);
        self.wake_writer();
    }

    pub async fn below(&self, bytes: usize) {
        while self.queued_bytes() > bytes.max(BACKED_UP_BYTES) {
            self.progress.notified().await;
        }
    }

    pub async fn finished(&self) {
        while !self.finished.get() {
            self.progress.notified().await;
        }
    }

    #[inline]
    fn wake_writer(&self) {
        if let Some(task) = self.writer_task.take() {
            task.wake();
        }
    }

    fn poll_write(
        &self,
        writer: &mut Writer,
        context: &mut Context<'_>,
    ) -> Poll<std::io::Result<()>> {
        let mut queue = self.queue.borrow_mut();
        let was_backed_up = queue.len() > BACKED_UP_BYTES;
        while !queue.is_empty() {
            match ready!(Pin::new(&mut *writer).poll_write(context, queue.unused()))? {
                0 => return Poll::Ready(Err(std::io::ErrorKind::WriteZero.into())),
                written => queue.take(written),
            };
            if was_backed_up {
                self.progress.notify_waiters();
            }
        }
        if queue.became_bloated() {
            shrink_later(&self.queue, |queue| queue);
        }
        // Set before the flush, which may be slow: a line queued meanwhile must wake us.
        self.writer_task.set(Some(context.waker().clone()));
        ready!(Pin::new(&mut *writer).poll_flush(context))?;
        match self.closing.get() {
            true => Pin::new(writer).poll_shutdown(context),
            false => Poll::Pending,
        }
    }
}
