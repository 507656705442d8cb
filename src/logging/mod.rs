//! Sends `tracing` events and panics to stderr and to a daily file, without blocking their sender.

mod file;
mod layer;
mod queue;
#[cfg(test)]
mod tests;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;

use crate::files::Dirs;
use crate::redact::Redactor;
use file::DailyFile;
use layer::{LogLayer, PANIC_TARGET};
use queue::LogQueue;

const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);

/// Dropping this waits a bounded time for queued lines.
pub struct LogGuard([Arc<LogQueue>; 2]);

impl Drop for LogGuard {
    fn drop(&mut self) {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while !self.0.iter().all(|queue| queue.is_idle()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Only the first call in a process takes effect. `setting` is the value of `TRUNKLINE_LOG`.
/// Without `to_stderr`, only panics go there.
pub fn start(dirs: &Dirs, redactor: &Redactor, setting: &str, to_stderr: bool) -> LogGuard {
    let level = (!setting.is_empty()).then(|| setting.parse::<LevelFilter>().ok());
    let queues = [
        LogQueue::new(redactor, DailyFile::new(dirs.logs())),
        LogQueue::new(redactor, std::io::stderr()),
    ];
    let file_level = level.flatten().unwrap_or(LevelFilter::INFO);
    let layer = LogLayer::new(queues.clone(), file_level, to_stderr);
    if tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).is_ok() {
        let queues = queues.clone();
        // The default hook would print secrets, and block on a stderr that nobody reads.
        std::panic::set_hook(Box::new(move |panic| log_panic(panic, &queues)));
        if level == Some(None) {
            tracing::warn!("TRUNKLINE_LOG must be off, error, warn, info, debug or trace");
        }
    }
    LogGuard(queues)
}

fn log_panic(panic: &PanicHookInfo, queues: &[Arc<LogQueue>; 2]) {
    // The process may abort next, so flush, unless earlier lines show that a reader may be stuck.
    let is_idle = queues.iter().all(|queue| queue.is_idle());
    let _flush = is_idle.then(|| LogGuard(queues.clone()));
    let thread = std::thread::current();
    let name = thread.name().unwrap_or("<unnamed>");
    let text = format!("thread '{name}' {panic}").replacen('\n', " ", 1);
    let trace = Backtrace::capture();
    match trace.status() {
        BacktraceStatus::Captured => tracing::error!(target: PANIC_TARGET, "{text}\n{trace}"),
        _ => tracing::error!(target: PANIC_TARGET, "{text}"),
    }
}
