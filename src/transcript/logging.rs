//! Sends `tracing` events to stderr and to a daily file, without ever blocking their sender.

use std::fmt::Debug;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, span};
use tracing_appender::rolling::{RollingFileAppender, Rotation};

use super::format::timestamp;
use super::outlet::Outlet;
use crate::files::{Dirs, create_private_dir, open_private};
use crate::redact::Redactor;

/// The target of servers' relayed output.
const RELAYED: &str = "server";
const DAYS_KEPT: usize = 7;
const DAILY_BYTES: u64 = 16 * 1024 * 1024;
const FLUSH_PATIENCE: Duration = Duration::from_millis(300);

/// Dropping this waits briefly for queued lines.
pub struct LogGuard(Vec<Arc<Outlet>>);

impl Drop for LogGuard {
    fn drop(&mut self) {
        let deadline = Instant::now() + FLUSH_PATIENCE;
        self.0.iter().for_each(|outlet| outlet.flush(deadline));
    }
}

/// Only the first call in a process takes effect.
pub fn start_logging(dirs: &Dirs, redactor: Redactor, to_stderr: bool) -> LogGuard {
    let (folder, mut appender) = (dirs.logs(), None);
    // A log that cannot be written has nowhere to say so.
    let file = Outlet::new(redactor.clone(), move |lines| {
        drop(append(&folder, &mut appender, lines))
    });
    let stderr = to_stderr.then(|| {
        Outlet::new(redactor, |lines| {
            drop(io::stderr().write_all(lines.as_bytes()))
        })
    });
    let guard = LogGuard(stderr.iter().chain([&file]).cloned().collect());
    let setting = std::env::var("TRUNKLINE_LOG")
        .ok()
        .filter(|level| !level.is_empty());
    let level = setting.as_deref().unwrap_or("info").parse();
    let logger = Logger {
        level: *level.as_ref().unwrap_or(&LevelFilter::INFO),
        file,
        stderr,
    };
    if tracing::subscriber::set_global_default(logger).is_ok() && level.is_err() {
        tracing::warn!("TRUNKLINE_LOG must be off, error, warn, info, debug or trace");
    }
    guard
}

fn append(
    folder: &Path,
    appender: &mut Option<RollingFileAppender>,
    lines: &str,
) -> io::Result<()> {
    create_private_dir(folder)?;
    // The appender would make the day's file readable by all, and knows no limit of size.
    let today = &timestamp(SystemTime::now())[.."2026-01-01".len()];
    if open_private(&folder.join(format!("trunkline.{today}.log")))?
        .metadata()?
        .len()
        >= DAILY_BYTES
    {
        return Ok(());
    }
    let appender = match appender {
        Some(appender) => appender,
        None => {
            let daily = RollingFileAppender::builder()
                .rotation(Rotation::DAILY)
                .max_log_files(DAYS_KEPT);
            let named = daily.filename_prefix("trunkline").filename_suffix("log");
            appender.insert(named.build(folder).map_err(io::Error::other)?)
        }
    };
    appender.write_all(lines.as_bytes())
}

struct Logger {
    level: LevelFilter,
    file: Arc<Outlet>,
    stderr: Option<Arc<Outlet>>,
}

impl Logger {
    /// Hosts show all of stderr as errors, so it gets no news that is good and no library's.
    fn stderr_for(&self, event: &Metadata) -> Option<&Arc<Outlet>> {
        let is_wanted =
            event.target() == RELAYED || is_ours(event) && *event.level() <= Level::WARN;
        self.stderr.as_ref().filter(|_| is_wanted)
    }

    /// Libraries' details are left out at any level: they show tokens before we have learnt them.
    fn file_for(&self, event: &Metadata) -> Option<&Arc<Outlet>> {
        let is_wanted =
            *event.level() <= self.level && (is_ours(event) || *event.level() <= Level::WARN);
        is_wanted.then_some(&self.file)
    }
}

fn is_ours(event: &Metadata) -> bool {
    event.target() == RELAYED || event.target().starts_with(env!("CARGO_CRATE_NAME"))
}

impl tracing::Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
            && self
                .stderr_for(metadata)
                .or(self.file_for(metadata))
                .is_some()
    }

    fn event(&self, event: &Event) {
        let (metadata, mut fields) = (event.metadata(), Fields::default());
        event.record(&mut fields);
        let server = fields
            .server
            .map(|id| format!("[{id}] "))
            .unwrap_or_default();
        if let Some(stderr) = self.stderr_for(metadata) {
            let speaker = if metadata.target() == RELAYED {
                ""
            } else {
                "trunkline: "
            };
            stderr.push(format!("{speaker}{server}"), &fields.text);
        }
        if let Some(file) = self.file_for(metadata) {
            let (now, pid) = (timestamp(SystemTime::now()), std::process::id());
            file.push(
                format!("{now} {pid} {} {server}", metadata.level()),
                &fields.text,
            );
        }
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Fields {
    server: Option<String>,
    text: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "server" => self.server = Some(format!("{value:?}")),
            "message" => self.text.insert_str(0, &format!("{value:?}")),
            name => self.text += &format!(" {name}={value:?}"),
        }
    }
}
