//! The live display of probes on a terminal. In a pipe, only a server that is stuck is mentioned.

use std::io::{self, IsTerminal};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::output::{self, WARNING};
use crate::config::{Server, Source};
use crate::probe::Progress;
use crate::redact::printable;

/// It is cleared when it is dropped.
pub struct ProbeDisplay {
    lines: MultiProgress,
    total: ProgressBar,
}

impl ProbeDisplay {
    pub fn new<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Self {
        let (lines, servers) = (MultiProgress::new(), Vec::from_iter(servers));
        // It would draw over a password manager's question.
        let may_ask = (servers.iter().flat_map(|server| server.sources()))
            .any(|(_, source)| matches!(source, Source::Program(_)));
        if may_ask || !io::stdout().is_terminal() {
            lines.set_draw_target(ProgressDrawTarget::hidden());
        }
        let total = match servers.len() {
            0 | 1 => ProgressBar::hidden(),
            _ => lines.add(line("Trying {len} servers: {pos} done")),
        };
        total.set_length(servers.len() as u64);
        Self { lines, total }
    }

    /// Gives the server a line for as long as its probe runs.
    pub async fn track<T>(&self, id: &str, probe: impl AsyncFnOnce(&dyn Fn(Progress)) -> T) -> T {
        let own = (self.lines).add(line("  {prefix:.bold} {elapsed:.dim} {wide_msg}"));
        own.set_prefix(one_line(id));
        let on_progress = |progress| match progress {
            Progress::Step(_) => {}
            Progress::Waiting(activity) => own.set_message(one_line(&activity)),
            Progress::Stuck(likely) => {
                self.above(|| output::report(WARNING, &format!("still waiting for {id}"), &likely))
            }
        };
        own.set_message("starting");
        let outcome = probe(&on_progress).await;
        own.finish_and_clear();
        self.lines.remove(&own);
        self.total.inc(1);
        outcome
    }

    /// For what is to stay on the screen.
    pub fn above(&self, print: impl FnOnce()) {
        self.lines.suspend(print);
    }
}

impl Drop for ProbeDisplay {
    fn drop(&mut self) {
        self.total.finish_and_clear();
        let _ = self.lines.clear();
    }
}

fn line(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    (ProgressBar::hidden().with_style(style)).with_finish(ProgressFinish::AndClear)
}

fn one_line(text: &str) -> String {
    printable(&output::redacted(text).replace(['\n', '\r', '\t'], " ")).into_owned()
}
