//! Writing to the host, and what we know of it.

use std::rc::Rc;

use foldhash::HashMap;

use crate::protocol::capabilities::{Abilities, LatestCapabilities};
use crate::protocol::{Era, LogLevel};
use crate::transcript::{Direction, Note, Peer, Recorder};
use crate::transport::Outbox;
use crate::wire::{MAX_MESSAGE_BYTES, Splice};

const MAX_EARLY_LOGS: usize = 256;
const MAX_EARLY_LOG_BYTES: usize = 16 * 1024;

pub struct Host {
    outbox: Rc<Outbox>,
    pub recorder: Recorder,
    /// Decides how servers' questions and notifications reach it. Each request has its own era.
    pub era: Era,
    pub abilities: Abilities,
    pub latest: LatestCapabilities,
    pub log_level: Option<LogLevel>,
    /// Its `initialize` has not been answered yet.
    pub awaits_greeting: bool,
    /// It has sent `notifications/initialized`, or gone on without.
    pub has_moved_on: bool,
    /// Servers' logs from before that answer, which some clients insist on getting first.
    early_logs: Vec<String>,
    pub input_has_ended: bool,
    batches: HashMap<u64, Batch>,
    next_batch: u64,
}

/// The replies to one batch, which leave together unless they outgrow a message.
struct Batch {
    unsettled: usize,
    /// An array without its closing bracket, or nothing.
    replies: String,
}

impl Batch {
    fn flush(&mut self, outbox: &Outbox) {
        if !self.replies.is_empty() {
            outbox.push(
                &Splice::new(&(std::mem::take(&mut self.replies) + "]")),
                |_| (),
            );
        }
    }
}

impl Host {
    pub fn new(outbox: Rc<Outbox>, recorder: Recorder) -> Self {
        Self {
            outbox,
            recorder,
            era: Era::Legacy,
            abilities: Abilities::default(),
            latest: LatestCapabilities::default(),
            log_level: None,
            awaits_greeting: false,
            has_moved_on: false,
            early_logs: Vec::new(),
            input_has_ended: false,
            batches: HashMap::default(),
            next_batch: 0,
        }
    }

    /// Whether it takes notifications that belong to no request.
    pub fn takes_notifications(&self) -> bool {
        self.era == Era::Legacy && !self.awaits_greeting
    }

    pub fn takes_requests(&self) -> bool {
        self.takes_notifications() && self.has_moved_on
    }

    #[inline]
    pub fn send(&self, line: &Splice<'_>, note: Note) {
        self.outbox.push(line, |text| {
            self.recorder
                .message(Peer::HOST, Direction::Out, text, note)
        });
    }

    pub fn send_log(&mut self, line: &Splice<'_>) {
        if !self.awaits_greeting {
            self.send(line, Note::default());
        } else if self.early_logs.len() < MAX_EARLY_LOGS {
            self.early_logs
                .extend(Some(line.to_text()).filter(|text| text.len() <= MAX_EARLY_LOG_BYTES));
        }
    }

    pub fn end_greeting(&mut self) {
        self.awaits_greeting = false;
        std::mem::take(&mut self.early_logs)
            .iter()
            .for_each(|line| self.send_text(line));
    }

    pub fn send_text(&self, line: &str) {
        self.send(&Splice::new(line), Note::default());
    }

    #[inline]
    pub fn reply(&mut self, batch: Option<u64>, reply: &Splice<'_>, note: Note) {
        let Some(open) = batch.and_then(|batch| self.batches.get_mut(&batch)) else {
            return self.send(reply, note);
        };
        let text = reply.to_text();
        self.recorder
            .message(Peer::HOST, Direction::Out, &text, note);
        if open.replies.len() + text.len() >= MAX_MESSAGE_BYTES {
            open.flush(&self.outbox);
        }
        open.replies
            .push(if open.replies.is_empty() { '[' } else { ',' });
        open.replies.push_str(&text);
        self.settle(batch);
    }

    /// The batch stays open for its members, and for one `settle` that marks its end.
    pub fn begin_batch(&mut self) -> u64 {
        self.next_batch += 1;
        self.batches.insert(
            self.next_batch,
            Batch {
                unsettled: 1,
                replies: String::new(),
            },
        );
        self.next_batch
    }

    #[inline]
    pub fn expect_reply(&mut self, batch: Option<u64>) {
        if let Some(open) = batch.and_then(|batch| self.batches.get_mut(&batch)) {
            open.unsettled += 1;
        }
    }

    /// One member of the batch is answered or cancelled.
    pub fn settle(&mut self, batch: Option<u64>) {
        let Some((number, open)) =
            batch.and_then(|batch| Some((batch, self.batches.get_mut(&batch)?)))
        else {
            return;
        };
        open.unsettled -= 1;
        if open.unsettled == 0 {
            open.flush(&self.outbox);
            self.batches.remove(&number);
        }
    }
}
