//! Writes to the host and to the transcript. Each message names the request that it belongs to, if
//! any, which picks its stream over HTTP.

use std::rc::Rc;

use super::batches::Batches;
use super::streams::{CallCheck, Kind, Outgoing, Streams};
use crate::protocol::ids::{BatchId, RequestKey};
use crate::transcript::{Note, Peer, Recorder};
use crate::transport::Outbox;
use crate::wire::{MAX_MESSAGE_BYTES, Splice};

pub struct Sink {
    outbox: Rc<Outbox>,
    /// They take the place of the outbox.
    streams: Option<Streams>,
    recorder: Recorder,
    batches: Batches,
    max_message_bytes: usize,
}

impl Sink {
    pub fn new(outbox: &Rc<Outbox>, recorder: &Recorder) -> Self {
        Self {
            outbox: Rc::clone(outbox),
            streams: None,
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

    pub fn use_streams(&mut self, streams: Streams) {
        self.streams = Some(streams);
    }

    pub fn streams(&mut self) -> Option<&mut Streams> {
        self.streams.as_mut()
    }

    #[inline]
    pub fn call_check(&self, key: RequestKey) -> Option<&CallCheck> {
        self.streams.as_ref()?.call_check(key)
    }

    #[inline]
    pub fn has_streams(&self) -> bool {
        self.streams.is_some()
    }

    #[inline]
    pub fn send(&self, line: &Splice<'_>, kind: Kind, belongs_to: Option<RequestKey>, note: Note) {
        self.write(line, kind, belongs_to, Some(note));
    }

    /// `key` is `None` for what is refused before it enters the table.
    #[inline]
    pub fn expect_reply(&mut self, key: Option<RequestKey>, batch: Option<BatchId>) {
        if let Some(batch) = batch {
            self.batches.expect_one(batch);
        }
        if let (Some(streams), Some(key)) = (&mut self.streams, key) {
            streams.open(key);
        }
    }

    #[inline]
    pub fn reply(
        &mut self,
        reply: &Splice<'_>,
        to: Option<RequestKey>,
        batch: Option<BatchId>,
        note: Note,
    ) {
        match batch {
            None => self.send(reply, Kind::Reply, to, note),
            Some(batch) => {
                let text = reply.to_text();
                (self.recorder).sent(Peer::HOST, (reply, Some(text.as_bytes())), note);
                let earlier = self.batches.add_reply(batch, &text, self.max_message_bytes);
                self.send_array(earlier, to);
            }
        }
        self.finish(to, batch);
    }

    pub fn begin_batch(&mut self) -> BatchId {
        self.batches.begin()
    }

    /// A request is answered or cancelled. Without a `key`, a batch has been taken in whole.
    #[inline]
    pub fn finish(&mut self, key: Option<RequestKey>, batch: Option<BatchId>) {
        if let Some(batch) = batch {
            let replies = self.batches.finish_one(batch);
            self.send_array(replies, key);
        }
        if let (Some(streams), Some(key)) = (&mut self.streams, key) {
            streams.close(key);
        }
    }

    /// Its members are in the transcript already.
    fn send_array(&self, array: Option<String>, member: Option<RequestKey>) {
        if let Some(array) = array {
            self.write(&Splice::new(&array), Kind::Reply, member, None);
        }
    }

    /// Records it too, if it has a `note` and the host has not gone.
    #[inline]
    fn write(&self, line: &Splice<'_>, kind: Kind, to: Option<RequestKey>, note: Option<Note>) {
        let record = |joined: Option<&[u8]>| {
            if let Some(note) = note {
                self.recorder.sent(Peer::HOST, (line, joined), note);
            }
        };
        let Some(streams) = &self.streams else {
            self.outbox.push_then(line, record);
            return;
        };
        let text = line.to_text();
        record(Some(text.as_bytes()));
        streams.send(Outgoing { text, kind }, to);
    }
}
