//! A bounded queue of log lines, with a thread that masks them and may block on writing them.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::redact::{Redactor, printable};

/// Past this, lines are counted and dropped.
const QUEUE_BYTES: usize = 1024 * 1024;
const LINE_BYTES: usize = 16 * 1024;

type Sink = Box<dyn FnMut(&str) + Send>;

pub struct Outlet {
    redactor: Redactor,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Here until the first line starts the thread. A quiet run has none.
    sink: Option<Sink>,
    lines: Vec<Line>,
    bytes: usize,
    dropped: u64,
    is_writing: bool,
}

struct Line {
    /// Ours, and not masked: a server called `auth` must not look like an assignment.
    label: String,
    text: String,
}

impl Outlet {
    pub fn new(redactor: Redactor, sink: impl FnMut(&str) + Send + 'static) -> Arc<Self> {
        let state = State {
            sink: Some(Box::new(sink)),
            ..State::default()
        };
        Arc::new(Self {
            redactor,
            state: Mutex::new(state),
            changed: Condvar::new(),
        })
    }

    pub fn push(self: &Arc<Self>, label: String, text: &str) {
        let mut state = self.lock();
        if state.bytes >= QUEUE_BYTES {
            state.dropped += 1;
            return;
        }
        let text = text[..text.floor_char_boundary(LINE_BYTES + self.redactor.reach())].to_owned();
        state.bytes += size_of::<Line>() + label.len() + text.len();
        state.lines.push(Line { label, text });
        if let Some(sink) = state.sink.take() {
            let outlet = Arc::clone(self);
            // With no thread to be had, the queue fills and lines are dropped.
            let _ = std::thread::Builder::new()
                .name("log".into())
                .spawn(move || outlet.drain(sink));
        }
        if state.lines.len() == 1 {
            self.changed.notify_all();
        }
    }

    /// Waits until everything is written, or the deadline.
    pub fn flush(&self, deadline: Instant) {
        let patience = deadline.saturating_duration_since(Instant::now());
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        drop(
            self.changed
                .wait_timeout_while(self.lock(), patience, is_busy),
        );
    }

    fn drain(&self, mut sink: Sink) {
        loop {
            let waited = self
                .changed
                .wait_while(self.lock(), |state| state.lines.is_empty());
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            let taken = std::mem::replace(
                &mut *state,
                State {
                    is_writing: true,
                    ..State::default()
                },
            );
            drop(state);
            sink(&self.render(&taken));
            self.lock().is_writing = false;
            self.changed.notify_all();
        }
    }

    fn render(&self, taken: &State) -> String {
        let rules = self.redactor.rules();
        let mut out = String::new();
        for Line { label, text } in &taken.lines {
            let masked = rules.text_head(text, LINE_BYTES);
            // Masked again, since dropping colour codes can join a secret's halves.
            let shown = printable(&masked);
            let cut = if text.len() > LINE_BYTES { "…" } else { "" };
            out.extend([&printable(label), &rules.text(&shown), cut, "\n"] as [&str; 4]);
        }
        if taken.dropped > 0 {
            out += &format!(
                "trunkline: {} log lines were left out: they came faster than they were read\n",
                taken.dropped
            );
        }
        out
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
