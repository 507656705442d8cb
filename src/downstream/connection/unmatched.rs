//! Replies that cannot be matched as they are, and would leave their requests open for ever.

use std::time::Duration;

use foldhash::HashSet;

use crate::protocol::ids::OutgoingId;

/// How long a request still waits after a broken reply. That may have been a log line that quotes
/// the real one, or the first line of several.
pub const BROKEN_REPLY_GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Unmatched {
    /// The requests whose grace is running.
    broken: HashSet<OutgoingId>,
    /// How many of our notifications the server may yet refuse, and the last request before them.
    notifications: u64,
    notified_after: OutgoingId,
}

impl Unmatched {
    /// False if its grace is running already.
    pub fn begin_grace(&mut self, id: OutgoingId) -> bool {
        self.broken.insert(id)
    }

    pub fn end_grace(&mut self, id: OutgoingId) {
        self.broken.remove(&id);
    }

    pub fn note_notification(&mut self, after: OutgoingId) {
        (self.notifications, self.notified_after) = (self.notifications + 1, after);
    }

    /// A server that answers a request has read what came before it.
    #[inline]
    pub fn note_reply(&mut self, id: OutgoingId) {
        if id > self.notified_after {
            self.notifications = 0;
        }
    }

    /// The request that an error with a null id must be about. Many servers send one in answer to
    /// a notification that they do not know.
    pub fn owner_of_error(&mut self, open: &[OutgoingId]) -> Option<OutgoingId> {
        match (self.notifications, open) {
            (0, [only]) => return Some(*only),
            _ => self.notifications = self.notifications.saturating_sub(1),
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_with_no_id_has_an_owner_only_if_nothing_else_can_be_meant() {
        let (mut unmatched, [first, second]) = (Unmatched::default(), [1, 2].map(OutgoingId));
        assert_eq!(unmatched.owner_of_error(&[first, second]), None);
        unmatched.note_notification(first);
        unmatched.note_notification(first);
        unmatched.note_reply(first);
        let owners = [(); 3].map(|()| unmatched.owner_of_error(&[second]));
        assert_eq!(owners, [None, None, Some(second)]);

        unmatched.note_notification(first);
        unmatched.note_reply(second);
        assert_eq!(unmatched.owner_of_error(&[first]), Some(first));
    }
}
