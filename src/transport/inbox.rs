//! Reads a peer's bytes into a decoder's buffer.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncReadExt;

use super::Reader;
use crate::wire::Buffer;

/// Large messages come in runs, and fresh pages cost more than the copy.
const SHRINK_DELAY: Duration = Duration::from_secs(1);

/// One read. Returns the number of bytes, which is zero at the end of the stream or on an error.
pub async fn read_into<D: 'static>(
    reader: &mut Reader,
    decoder: &Rc<RefCell<D>>,
    buffer_of: fn(&mut D) -> &mut Buffer,
) -> usize {
    let read = poll_fn(|context| {
        let mut borrowed = decoder.borrow_mut();
        let buffer = buffer_of(&mut borrowed);
        if buffer.needs_shrink() {
            shrink_later(decoder, buffer_of);
        }
        pin!(reader.read_buf(buffer.tail())).poll(context)
    });
    read.await.unwrap_or(0)
}

pub(super) fn shrink_later<D: 'static>(
    owner: &Rc<RefCell<D>>,
    buffer_of: fn(&mut D) -> &mut Buffer,
) {
    let owner = Rc::downgrade(owner);
    tokio::task::spawn_local(async move {
        tokio::time::sleep(SHRINK_DELAY).await;
        if let Some(owner) = owner.upgrade() {
            buffer_of(&mut owner.borrow_mut()).shrink();
        }
    });
}
