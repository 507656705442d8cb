//! Decides which events go to the file and to stderr, and formats their lines.

use std::fmt::Debug;
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};

use super::queue::LogQueue;

const OWN_TARGET: &str = env!("CARGO_CRATE_NAME");
/// The target of servers' relayed output.
const SERVER_TARGET: &str = "server";
pub const PANIC_TARGET: &str = "trunkline::panic";

pub struct LogLayer {
    file: Arc<LogQueue>,
    stderr: Arc<LogQueue>,
    file_targets: Targets,
    stderr_targets: Targets,
}

impl LogLayer {
    pub fn new([file, stderr]: [Arc<LogQueue>; 2], level: LevelFilter, to_stderr: bool) -> Self {
        // Libraries' debug output is never logged: it shows tokens before the redactor has them.
        let file_targets = Targets::new()
            .with_default(level.min(LevelFilter::WARN))
            .with_targets([(OWN_TARGET, level), (SERVER_TARGET, level)]);
        let mut stderr_targets = Targets::new().with_target(PANIC_TARGET, LevelFilter::ERROR);
        if to_stderr {
            // Hosts show all of stderr as errors, so our own info lines stay out of it.
            stderr_targets.extend([
                (OWN_TARGET, LevelFilter::WARN),
                (SERVER_TARGET, LevelFilter::TRACE),
            ]);
        }
        Self {
            file,
            stderr,
            file_targets,
            stderr_targets,
        }
    }
}

impl<S: Subscriber> Layer<S> for LogLayer {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        let wants = |targets: &Targets| targets.would_enable(metadata.target(), metadata.level());
        metadata.is_event() && (wants(&self.file_targets) || wants(&self.stderr_targets))
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let (target, level) = (event.metadata().target(), event.metadata().level());
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields { server, text } = fields;
        if self.stderr_targets.would_enable(target, level) {
            let is_relayed = target == SERVER_TARGET;
            let source = if is_relayed { "" } else { "trunkline: " };
            self.stderr.push(&format!("{source}{server}"), &text);
        }
        if self.file_targets.would_enable(target, level) {
            let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
            let prefix = format!("{now} {} {level} {server}", std::process::id());
            self.file.push(&prefix, &text);
        }
    }
}

#[derive(Default)]
struct Fields {
    server: String,
    text: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "server" => self.server = format!("[{value:?}] "),
            "message" => self.text.insert_str(0, &format!("{value:?}")),
            name => self.text += &format!(" {name}={value:?}"),
        }
    }
}
