//! The traffic thread's side of a transcript. Recording a message is a copy, behind a few fields.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::batch::Batch;
use super::encoder::{About, Encoder, Head, Note, Peer};
use super::queue::{Locked, MAX_QUEUED_BYTES, Queue};
use super::rotation::{RotatingFile, Run};
use super::writer;
use crate::config::{Bodies, TranscriptSettings};
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transcript::format::{Direction, Event};
use crate::transcript::outline::{Outline, of_message, outline};
use crate::wire::{Message, Splice};

/// A server's handshake and lists come once, and a replay needs them whole.
const MAX_LISTING_BYTES: usize = 256 * 1024;
/// A flood must not push out the record of the crash that ends it.
const EVENT_RESERVE_BYTES: usize = 256 * 1024;
/// Hosts kill us two seconds after SIGTERM, so a stuck disk gets less than that.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Recorder(Option<Rc<Recording>>);

struct Recording {
    queue: Arc<Queue>,
    redactor: Redactor,
    path: PathBuf,
    bodies: Bodies,
    /// How much of a message is kept.
    body_bytes: usize,
    /// How much of a line of noise or stderr is kept.
    line_bytes: usize,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    encoder: Encoder,
    is_in_read: bool,
    locked: Option<Locked>,
}

impl Recorder {
    /// Does no I/O on this thread. The writer thread logs its own errors.
    pub fn start(dirs: &Dirs, settings: &TranscriptSettings, redactor: Redactor, run: Run) -> Self {
        if !settings.enabled {
            return Self::off();
        }
        let (body_bytes, line_bytes) = match settings.bodies {
            Bodies::Cut => (settings.max_body_bytes, settings.max_body_bytes),
            Bodies::Full => (usize::MAX, usize::MAX),
            Bodies::None => (0, settings.max_body_bytes),
        };
        let file = RotatingFile::new(dirs, settings, run);
        let recording = Recording {
            queue: Arc::default(),
            redactor: redactor.clone(),
            path: file.path(),
            bodies: settings.bodies,
            body_bytes,
            line_bytes,
            state: RefCell::default(),
        };
        let queue = Arc::clone(&recording.queue);
        let thread = std::thread::Builder::new().name("transcript".into());
        match thread.spawn(move || writer::run(&queue, &redactor, file)) {
            Ok(_) => Self(Some(Rc::new(recording))),
            Err(error) => {
                tracing::warn!("this run has no transcript: cannot start a thread: {error}");
                Self::off()
            }
        }
    }

    pub fn off() -> Self {
        Self(None)
    }

    /// The run's first file.
    pub fn path(&self) -> Option<PathBuf> {
        self.0.as_ref().map(|recording| recording.path.clone())
    }

    pub fn peer(&self, server_id: &str) -> Peer {
        let state = self.0.as_ref().map(|recording| &recording.state);
        state.map_or(Peer::HOST, |state| {
            state.borrow_mut().encoder.peer(server_id)
        })
    }

    /// Until `end_read`, all records get this time, and the queue stays locked between them.
    pub fn begin_read(&self) {
        if let Some(recording) = &self.0 {
            let mut state = recording.state.borrow_mut();
            state.encoder.set_time(SystemTime::now());
            state.is_in_read = true;
        }
    }

    pub fn end_read(&self) {
        if let Some(recording) = &self.0 {
            let mut state = recording.state.borrow_mut();
            state.is_in_read = false;
            recording.unlock(&mut state);
        }
    }

    /// `message` must be on one line.
    #[inline(always)]
    pub fn received(&self, peer: Peer, message: &Message<'_>, note: Note) {
        let Some(recording) = &self.0 else { return };
        let about = About::new(Direction::In, peer, &note);
        match message.text.len() <= recording.kept_bytes(&note) {
            true => recording.message(about, message.text.as_bytes()),
            false => {
                recording.long_message(about, &Splice::new(message.text), &of_message(message))
            }
        }
    }

    /// `line` must be valid JSON, on one line. `joined` is its text in one piece, if the caller has that.
    #[inline(always)]
    pub fn sent(&self, peer: Peer, (line, joined): (&Splice<'_>, Option<&[u8]>), note: Note) {
        let Some(recording) = &self.0 else { return };
        let (about, kept) = (
            About::new(Direction::Out, peer, &note),
            recording.kept_bytes(&note),
        );
        match joined {
            Some(joined) if joined.len() <= kept => recording.message(about, joined),
            _ => recording.spliced_message(about, line),
        }
    }

    pub fn noise(&self, peer: Peer, line: &str) {
        self.line("noise", peer, line);
    }

    pub fn stderr(&self, peer: Peer, line: &str) {
        self.line("stderr", peer, line);
    }

    pub fn event(&self, peer: Peer, event: Event) {
        let Some(recording) = &self.0 else { return };
        let (kind, fields) = event.into_record();
        recording.push(MAX_QUEUED_BYTES + EVENT_RESERVE_BYTES, |encoder, batch| {
            encoder.event(batch, kind, peer, &fields.to_string());
        });
    }

    /// The work of ending the transcript, which waits a bounded time for the disk.
    pub fn ending(&self) -> impl FnOnce() + Send + use<> {
        let queue = self.0.as_ref().map(|it| Arc::clone(&it.queue));
        move || queue.iter().for_each(|queue| queue.close(FLUSH_TIMEOUT))
    }

    fn line(&self, kind: &str, peer: Peer, line: &str) {
        let Some(recording) = &self.0 else { return };
        let head = recording.head(recording.line_bytes);
        recording.push(MAX_QUEUED_BYTES, |encoder, batch| {
            encoder.text(batch, kind, peer, line, head);
        });
    }
}

impl Recording {
    #[inline(always)]
    fn kept_bytes(&self, note: &Note) -> usize {
        if note.is_outlined { 0 } else { self.body_bytes }
    }

    fn message(&self, about: About<'_>, json: &[u8]) {
        self.push(MAX_QUEUED_BYTES, |encoder, batch| {
            encoder.message(batch, about, json)
        });
    }

    #[inline(never)]
    fn spliced_message(&self, about: About<'_>, line: &Splice<'_>) {
        match line.length_over(self.kept_bytes(about.note)) {
            None => self.message(about, line.to_text().as_bytes()),
            Some(_) => self.long_message(about, line, &outline(&line.without_success())),
        }
    }

    fn long_message(&self, about: About<'_>, line: &Splice<'_>, outline: &Outline) {
        let is_reply_to_gateway = outline.is_reply
            && about.note.call.is_none()
            && about.peer != Peer::HOST
            && about.direction == Direction::In;
        if is_reply_to_gateway && self.bodies == Bodies::Cut && line.length() <= MAX_LISTING_BYTES {
            return self.message(about, line.original().as_bytes());
        }
        let head = self.head(self.kept_bytes(about.note));
        self.push(MAX_QUEUED_BYTES, |encoder, batch| {
            encoder.cut_message(batch, about, line, &outline.json, head);
        });
    }

    fn head(&self, kept: usize) -> Head {
        let with_lookahead = kept.saturating_add(self.redactor.lookahead());
        let copied = if kept == 0 { 0 } else { with_lookahead };
        Head { kept, copied }
    }

    #[inline(always)]
    fn push(&self, limit: usize, add: impl FnOnce(&Encoder, &mut Batch)) {
        let state = &mut *self.state.borrow_mut();
        if !state.is_in_read {
            state.encoder.set_time(SystemTime::now());
        }
        let locked = match &mut state.locked {
            Some(locked) => locked,
            unlocked => unlocked.insert(self.queue.lock()),
        };
        if let Some(batch) = locked.batch_below(limit) {
            add(&state.encoder, batch);
        }
        if !state.is_in_read || locked.has_filled() {
            self.unlock(state);
        }
    }

    #[inline(never)]
    fn unlock(&self, state: &mut State) {
        if let Some(locked) = state.locked.take() {
            self.queue.unlock(locked);
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.queue.close(FLUSH_TIMEOUT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::write::queue::BATCH_BYTES;

    /// With no writer.
    fn recorder() -> (Recorder, Arc<Queue>) {
        let queue = Arc::<Queue>::default();
        let recording = Recording {
            queue: Arc::clone(&queue),
            redactor: Redactor::default(),
            path: PathBuf::new(),
            bodies: Bodies::Full,
            body_bytes: usize::MAX,
            line_bytes: usize::MAX,
            state: RefCell::default(),
        };
        (Recorder(Some(Rc::new(recording))), queue)
    }

    /// So that dropping the recorder waits for nothing.
    fn take_last(queue: &Queue) -> Batch {
        let mut batch = Batch::default();
        queue.close(Duration::ZERO);
        queue.take(&mut batch);
        batch
    }

    #[test]
    fn a_stalled_writer_costs_a_counted_gap_but_no_event() {
        let (recorder, queue) = recorder();
        recorder.noise(Peer::HOST, &"x".repeat(MAX_QUEUED_BYTES));
        for _ in 0..3 {
            recorder.noise(Peer::HOST, "lost");
        }
        recorder.event(Peer::HOST, Event::Dropped { reason: "r" });
        let batch = take_last(&queue);
        let lengths = Vec::from_iter(batch.unmasked().map(|(part, _)| part.len()));
        assert_eq!(lengths, [MAX_QUEUED_BYTES, r#"{"reason":"r"}"#.len()]);
        assert_eq!(batch.gap.unwrap().records, 3);
    }

    #[test]
    fn a_read_has_one_time_and_lets_the_writer_take_a_full_batch() {
        let (recorder, queue) = recorder();
        let is_locked = || recorder.0.as_ref().unwrap().state.borrow().locked.is_some();
        recorder.begin_read();
        for (bytes, stays_locked) in [(1, true), (BATCH_BYTES, false), (1, true)] {
            recorder.noise(Peer::HOST, &"x".repeat(bytes));
            assert_eq!(is_locked(), stays_locked);
        }
        recorder.end_read();
        assert!(!is_locked());
        let batch = take_last(&queue);
        let times = Vec::from_iter(
            str::from_utf8(batch.lines())
                .unwrap()
                .lines()
                .map(|line| &line[..37]),
        );
        assert_eq!(times, [times[0]; 3]);
    }
}
