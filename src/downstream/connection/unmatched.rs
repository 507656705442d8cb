//! Replies that cannot be matched as they are, and would leave their requests open for ever.

use std::time::Duration;

use foldhash::HashSet;
use tokio::time::Instant;

use crate::protocol::ids::OutgoingId;

/// How long a request still waits after a broken reply. That may have been a log line that quotes
/// the real one, or the first line of several.
pub const BROKEN_REPLY_GRACE: Duration = Duration::from_secs(1);
/// A server that refuses a notification has done so by then.
const NOTIFICATION_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Unmatched {
    /// The requests whose grace is running.
    broken: HashSet<OutgoingId>,
    /// The latest request before our latest notification, and the time, until the server is past it.
    notified: Option<(OutgoingId, Instant)>,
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
        self.notified = Some((after, Instant::now()));
    }

    #[inline]
    pub fn note_reply(&mut self, id: OutgoingId) {
        self.notified.take_if(|(after, _)| id > *after);
    }

    /// The request that an error with a null id must be about. Many servers send one in answer to
    /// a notification that they do not know.
    pub fn owner_of_error(&mut self, open: &[OutgoingId]) -> Option<OutgoingId> {
        let notified = self.notified.take();
        match open {
            [only] if notified.is_none_or(|(_, at)| at.elapsed() > NOTIFICATION_GRACE) => {
                Some(*only)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_error_with_no_id_has_an_owner_only_if_nothing_else_can_be_meant() {
        let (mut unmatched, [first, second]) = (Unmatched::default(), [1, 2].map(OutgoingId));
        assert_eq!(unmatched.owner_of_error(&[first, second]), None);
        unmatched.note_notification(first);
        unmatched.note_reply(first);
        assert_eq!(unmatched.owner_of_error(&[second]), None);
        assert_eq!(unmatched.owner_of_error(&[second]), Some(second));

        unmatched.note_notification(first);
        unmatched.note_reply(second);
        assert_eq!(unmatched.owner_of_error(&[first]), Some(first));
        unmatched.note_notification(second);
        tokio::time::advance(2 * NOTIFICATION_GRACE).await;
        assert_eq!(unmatched.owner_of_error(&[first]), Some(first));
    }
}
