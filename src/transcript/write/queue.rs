//! Hands batches to the writer's thread: when one is full or old, and never when idle.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{ArcMutexGuard, Condvar, Mutex, RawMutex};

use super::batch::Batch;
use crate::transcript::format::Gap;

/// Large enough that well under 1% of calls meet the writer on a shared core.
pub const BATCH_BYTES: usize = 512 * 1024;
/// What a batch keeps of its memory while there is no traffic.
pub const IDLE_BYTES: usize = 16 * 1024;
/// Past this, records are counted and dropped. Below it, one of any size is taken.
pub const MAX_QUEUED_BYTES: usize = 8 * 1024 * 1024;
const MAX_BATCH_AGE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Queue {
    state: Arc<Mutex<State>>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    batch: Batch,
    /// The writer has seen nothing for a while, and waits with no timer.
    asleep: bool,
    closed: bool,
    written: bool,
}

/// The batch that is being filled. It can be kept for several records, and must go back to `unlock`.
pub struct Locked {
    state: ArcMutexGuard<RawMutex, State>,
    full_at: usize,
}

impl Locked {
    /// `None` while more than `limit` bytes are waiting, which counts as a lost record.
    #[inline(always)]
    pub fn batch_below(&mut self, limit: usize) -> Option<&mut Batch> {
        let batch = &mut self.state.batch;
        if batch.len() >= limit {
            Gap::extend(&mut batch.gap, 1, || "the disk could not keep up".into());
            return None;
        }
        Some(batch)
    }

    #[inline(always)]
    pub fn has_filled(&self) -> bool {
        self.state.batch.len() >= self.full_at
    }
}

impl Queue {
    pub fn lock(&self) -> Locked {
        let state = self.state.lock_arc();
        let full_at = (state.batch.len() + 1).next_multiple_of(BATCH_BYTES);
        Locked { state, full_at }
    }

    pub fn unlock(&self, mut locked: Locked) {
        let (filled, asleep) = (
            locked.has_filled(),
            std::mem::take(&mut locked.state.asleep),
        );
        drop(locked);
        if filled || asleep {
            self.changed.notify_all();
        }
        // On a shared core the writer would wait for its turn, while the batch outgrew the cache.
        if filled {
            std::thread::yield_now();
        }
    }

    /// Waits until the batch is full or old, and swaps it with the empty one. Returns false with the last.
    pub fn take(&self, batch: &mut Batch) -> bool {
        let has_room = |state: &mut State| state.batch.len() < BATCH_BYTES && !state.closed;
        let mut state = self.state.lock();
        (self.changed).wait_while_for(&mut state, has_room, MAX_BATCH_AGE);
        std::mem::swap(&mut state.batch, batch);
        !state.closed
    }

    pub fn wait_for_record(&self) {
        let mut state = self.state.lock();
        while state.batch.len() == 0 && !state.closed {
            state.batch.reset(IDLE_BYTES);
            state.asleep = true;
            self.changed.wait(&mut state);
        }
    }

    /// Asks the writer to finish, and waits for that no longer than `timeout`.
    pub fn close(&self, timeout: Duration) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.closed, true) {
            self.changed.notify_all();
            (self.changed).wait_while_for(&mut state, |state| !state.written, timeout);
        }
    }

    pub fn mark_written(&self) {
        self.state.lock().written = true;
        self.changed.notify_all();
    }
}
