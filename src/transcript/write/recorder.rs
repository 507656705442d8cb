//! The traffic thread's side of a transcript. Recording a message is a clock read and a copy.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::batch::{Content, Entry, Note, Peer};
use super::queue::Queue;
use super::rotation::{RotatingFile, Run};
use super::writer;
use crate::config::{Bodies, TranscriptSettings};
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transcript::format::{Direction, Event};
use crate::transcript::outline::outline;

/// A server's handshake and lists come once, and a replay needs them whole.
const MAX_LISTING_BYTES: usize = 256 * 1024;
/// Hosts kill us two seconds after SIGTERM, so a stuck disk gets less than that.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Recorder(Option<Arc<Recording>>);

struct Recording {
    queue: Arc<Queue>,
    redactor: Redactor,
    path: PathBuf,
    bodies: Bodies,
    /// How much of a message is kept.
    body_bytes: usize,
    /// How much of a line of noise or stderr is kept.
    line_bytes: usize,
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
        };
        let queue = Arc::clone(&recording.queue);
        let thread = std::thread::Builder::new().name("transcript".into());
        match thread.spawn(move || writer::run(&queue, &redactor, file)) {
            Ok(_) => Self(Some(Arc::new(recording))),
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
        let recording = self.0.as_ref();
        recording.map_or(Peer::HOST, |recording| recording.queue.peer(server_id))
    }

    /// `text` must be valid JSON.
    #[inline]
    pub fn message(&self, peer: Peer, direction: Direction, text: &str, note: Note) {
        let Some(recording) = &self.0 else { return };
        let entry = Entry::uncut(Content::Message(direction), peer, text, note);
        if note.is_outlined {
            recording.push_head(entry, text, 0, &outline(text).json);
        } else if text.len() <= recording.body_bytes {
            recording.queue.push(entry, text, "");
        } else {
            recording.push_long_message(entry, text);
        }
    }

    pub fn noise(&self, peer: Peer, line: &str) {
        self.line(Content::Noise, peer, line);
    }

    pub fn stderr(&self, peer: Peer, line: &str) {
        self.line(Content::Stderr, peer, line);
    }

    pub fn event(&self, peer: Peer, event: Event) {
        let Some(recording) = &self.0 else { return };
        let (kind, fields) = event.into_record();
        let text = format!("{kind}{fields}");
        let entry = Entry::uncut(Content::Event, peer, &text, Note::default());
        recording.queue.push(entry, &text, "");
    }

    /// Ends the transcript. Waits a bounded time for the disk.
    pub fn finish(&self) {
        if let Some(recording) = &self.0 {
            recording.queue.close(FLUSH_TIMEOUT);
        }
    }

    fn line(&self, content: Content, peer: Peer, line: &str) {
        if let Some(recording) = &self.0 {
            let entry = Entry::uncut(content, peer, line, Note::default());
            recording.push_head(entry, line, recording.line_bytes, "");
        }
    }
}

impl Recording {
    fn push_long_message(&self, entry: Entry, text: &str) {
        let outline = outline(text);
        let is_reply_to_gateway = outline.is_reply
            && entry.note.call.is_none()
            && entry.peer != Peer::HOST
            && matches!(entry.content, Content::Message(Direction::In));
        if is_reply_to_gateway && self.bodies == Bodies::Cut && text.len() <= MAX_LISTING_BYTES {
            self.queue.push(entry, text, "");
        } else {
            self.push_head(entry, text, self.body_bytes, &outline.json);
        }
    }

    fn push_head(&self, mut entry: Entry, text: &str, keep: usize, outline: &str) {
        let with_lookahead = keep.saturating_add(self.redactor.lookahead());
        let copy = &text[..text.floor_char_boundary(if keep == 0 { 0 } else { with_lookahead })];
        entry.kept = keep.min(text.len()) as u32;
        entry.copied = copy.len() as u32;
        entry.outline = outline.len() as u32;
        self.queue.push(entry, copy, outline);
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.queue.close(FLUSH_TIMEOUT);
    }
}
