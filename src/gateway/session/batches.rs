//! Collects the replies to each JSON-RPC batch, which leave together unless they outgrow a message.

use foldhash::HashMap;

use crate::protocol::ids::BatchId;

#[derive(Default)]
pub struct Batches {
    open: HashMap<BatchId, Batch>,
    last_id: BatchId,
}

#[derive(Default)]
struct Batch {
    outstanding: usize,
    /// An array without its closing bracket, or nothing.
    replies: String,
}

impl Batch {
    fn take_array(&mut self) -> Option<String> {
        (!self.replies.is_empty()).then(|| std::mem::take(&mut self.replies) + "]")
    }
}

impl Batches {
    /// The batch stays open for its members, and for one `finish_one` that marks its end.
    pub fn begin(&mut self) -> BatchId {
        let id = self.last_id.advance();
        self.expect_one(id);
        id
    }

    pub fn expect_one(&mut self, id: BatchId) {
        self.open.entry(id).or_default().outstanding += 1;
    }

    /// Returns the earlier replies if they must be sent to make room.
    pub fn add_reply(&mut self, id: BatchId, reply: &str, limit: usize) -> Option<String> {
        let batch = self.open.get_mut(&id)?;
        let is_full = batch.replies.len() + reply.len() + ",]".len() > limit;
        let earlier = is_full.then(|| batch.take_array()).flatten();
        batch
            .replies
            .push(if batch.replies.is_empty() { '[' } else { ',' });
        batch.replies.push_str(reply);
        earlier
    }

    /// A member is answered or cancelled. Returns the replies if it was the last.
    pub fn finish_one(&mut self, id: BatchId) -> Option<String> {
        let batch = self.open.get_mut(&id)?;
        batch.outstanding -= 1;
        (batch.outstanding == 0).then(|| self.open.remove(&id)?.take_array())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_leave_together_when_the_last_member_is_answered_or_cancelled() {
        let mut batches = Batches::default();
        let id = batches.begin();
        (0..3).for_each(|_| batches.expect_one(id));
        for reply in ["1", "2"] {
            assert_eq!(batches.add_reply(id, reply, 100), None);
            assert_eq!(batches.finish_one(id), None);
        }
        assert_eq!(batches.finish_one(id), None);
        assert_eq!(batches.finish_one(id).as_deref(), Some("[1,2]"));
        let only_notifications = batches.begin();
        assert_eq!(batches.finish_one(only_notifications), None);
        assert!(batches.open.is_empty());
    }
}
