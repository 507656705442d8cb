//! Writes to the host and to the transcript. Each message names the request that it belongs to, if
//! any; stdio has one stream, and no use for that.

use std::rc::Rc;

use super::batches::Batches;
use crate::protocol::ids::{BatchId, RequestKey};
use crate::transcript::{Direction, Note, Peer, Recorder};
use crate::transport::Outbox;
use crate::wire::{MAX_MESSAGE_BYTES, Splice};

pub struct Sink {
    outbox: Rc<Outbox>,
    recorder: Recorder,
    batches: Batches,
    max_message_bytes: usize,
}

impl Sink {
    pub fn new(outbox: &Rc<Outbox>, recorder: &Recorder) -> Self {
        Self {
            outbox: Rc::clone(outbox),
            recorder: recorder.clone(),
            batches: Batches::default(),
            max_message_bytes: MAX_MESSAGE_BYTES,
        }
    }

    #[inline]
    pub fn max_message_bytes(&self) -> usize {
        self.max_message_bytes
    }

    pub fn set_max_message_bytes(&mut self, limit: usize) {
        self.max_message_bytes = limit;
    }

    #[inline]
    pub fn send(&self, line: &Splice<'_>, _belongs_to: Option<RequestKey>, note: Note) {
        self.outbox.push(line, |text| {
            self.recorder
                .message(Peer::HOST, Direction::Out, text, note)
        });
    }

    #[inline]
    pub fn reply(
        &mut self,
        reply: &Splice<'_>,
        to: Option<RequestKey>,
        batch: Option<BatchId>,
        note: Note,
    ) {
        let Some(batch) = batch else {
            return self.send(reply, to, note);
        };
        let text = reply.to_text();
        self.recorder
            .message(Peer::HOST, Direction::Out, &text, note);
        let earlier = self.batches.add_reply(batch, &text, self.max_message_bytes);
        self.send_array(earlier);
        self.finish_member(batch);
    }

    pub fn begin_batch(&mut self) -> BatchId {
        self.batches.begin()
    }

    #[inline]
    pub fn expect_reply(&mut self, batch: Option<BatchId>) {
        batch
            .into_iter()
            .for_each(|batch| self.batches.expect_one(batch));
    }

    pub fn finish_member(&mut self, batch: BatchId) {
        let replies = self.batches.finish_one(batch);
        self.send_array(replies);
    }

    /// Its members are in the transcript already.
    fn send_array(&self, array: Option<String>) {
        array.inspect(|array| self.outbox.push(&Splice::new(array), |_| ()));
    }
}
