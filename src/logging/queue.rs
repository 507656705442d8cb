//! Adds to `tracing_appender::non_blocking` a bound in bytes, a lazy start and masking.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder};

use crate::redact::{Redactor, printable};

/// Past either limit, lines are counted and dropped. The channel preallocates 32 bytes a line.
const MAX_QUEUED_BYTES: usize = 1024 * 1024;
const MAX_QUEUED_LINES: usize = 4096;
/// A line counts for at least this much, so that one counter enforces both limits.
const MIN_LINE_COST: usize = MAX_QUEUED_BYTES / MAX_QUEUED_LINES;
const MAX_LINE_BYTES: usize = 16 * 1024;
const BATCH_COST: usize = 64 * 1024;

pub struct LogQueue {
    redactor: Redactor,
    output: Mutex<Box<dyn Write + Send>>,
    /// Set by the first line, so that a quiet run has no thread. None if none could be started.
    sender: OnceLock<Option<NonBlocking>>,
    unwritten_cost: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl LogQueue {
    pub fn new(redactor: &Redactor, output: impl Write + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            redactor: redactor.clone(),
            output: Mutex::new(Box::new(output)),
            sender: OnceLock::new(),
            unwritten_cost: AtomicUsize::new(0),
            dropped_lines: AtomicUsize::new(0),
        })
    }

    /// The prefix is not masked: a server called `auth` must not look like an assignment.
    pub fn push(self: &Arc<Self>, prefix: &str, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_LINE_BYTES + self.redactor.lookahead())];
        let line = format!("{}\0{text}", printable(prefix));
        let reserve =
            |cost| (cost < MAX_QUEUED_BYTES).then(|| cost + line.len().max(MIN_LINE_COST));
        let reserved = self.unwritten_cost.fetch_update(SeqCst, SeqCst, reserve);
        if reserved.is_err() {
            self.dropped_lines.fetch_add(1, SeqCst);
        } else if let Some(mut sender) = self.sender() {
            let _ = sender.write_all(line.as_bytes());
        }
    }

    pub fn is_idle(&self) -> bool {
        self.unwritten_cost.load(SeqCst) == 0
    }

    fn sender(self: &Arc<Self>) -> Option<NonBlocking> {
        let start = || {
            let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES);
            let worker = Worker {
                queue: Arc::clone(self),
                batch: String::new(),
                cost: 0,
            };
            let (sender, guard) = builder.thread_name("log").finish(worker);
            // With a stuck reader, dropping the guard waits a second or prints to stdout.
            std::mem::forget(guard);
            sender
        };
        // `finish` panics if it gets no thread, and the panic hook then comes back here.
        thread_local!(static IS_STARTING: Cell<bool> = const { Cell::new(false) });
        if IS_STARTING.replace(true) {
            return None;
        }
        let try_start = || catch_unwind(AssertUnwindSafe(start)).ok();
        let sender = self.sender.get_or_init(try_start);
        IS_STARTING.set(false);
        sender.clone()
    }

    fn render(&self, line: &str) -> String {
        let (prefix, text) = line.split_once('\0').unwrap_or_default();
        let rules = self.redactor.rules();
        let masked = rules.text_head(text, MAX_LINE_BYTES);
        let is_cut = text.len() > MAX_LINE_BYTES;
        let cut = if is_cut { "…" } else { "" };
        format!("{prefix}{}{cut}\n", printable(&masked))
    }
}

/// Runs on the log thread, which calls `write` for each line and `flush` when none is left.
struct Worker {
    queue: Arc<LogQueue>,
    batch: String,
    cost: usize,
}

impl Write for Worker {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // This thread must outlive a panic of its own, to log it.
        let render = AssertUnwindSafe(|| self.queue.render(&String::from_utf8_lossy(line)));
        self.batch += &catch_unwind(render).unwrap_or_default();
        self.cost += line.len().max(MIN_LINE_COST);
        if self.cost >= BATCH_COST {
            self.flush()?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let (queue, mut batch) = (&self.queue, std::mem::take(&mut self.batch));
        if let dropped @ 1.. = queue.dropped_lines.swap(0, SeqCst) {
            batch += &format!(
                "trunkline: {dropped} log lines were left out: they came faster than they were read\n"
            );
        }
        // A log that cannot be written has nowhere to report that.
        if let Ok(mut output) = queue.output.lock() {
            let _ = output.write_all(batch.as_bytes());
        }
        queue.unwritten_cost.fetch_sub(self.cost, SeqCst);
        self.cost = 0;
        Ok(())
    }
}
