//! What a server prints beside its messages: logged, and kept as evidence for a diagnosis.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use super::throttled_log::{Logged, ThrottledLog, excerpt};
use crate::diagnose::{self, Diagnosis, Output, StderrExcerpt};
use crate::redact::{PrivateKeys, Redactor};
use crate::wire::Placement;

const FLUSH_DELAY: Duration = Duration::from_secs(1);
const NOISE_LINES_IN_STATUS: usize = 5;

pub struct OutputLog {
    server_id: String,
    redactor: Redactor,
    stderr: RefCell<ThrottledLog>,
    noise: RefCell<ThrottledLog>,
    keys_in_stderr: RefCell<PrivateKeys>,
    keys_in_noise: RefCell<PrivateKeys>,
    captured: RefCell<Option<StderrExcerpt>>,
    recovered: Cell<u64>,
    saw_multi_line: Cell<bool>,
}

impl OutputLog {
    pub fn new(server_id: &str, redactor: &Redactor) -> Rc<Self> {
        Rc::new(Self {
            server_id: server_id.to_owned(),
            redactor: redactor.clone(),
            stderr: RefCell::default(),
            noise: RefCell::default(),
            keys_in_stderr: RefCell::default(),
            keys_in_noise: RefCell::default(),
            captured: RefCell::default(),
            recovered: Cell::new(0),
            saw_multi_line: Cell::new(false),
        })
    }

    /// Returns the line to record. A private key is masked here, as no later step sees its lines together.
    pub fn stderr<'a>(self: &Rc<Self>, line: &'a str) -> Cow<'a, str> {
        let line = self.keys_in_stderr.borrow_mut().mask_line(line);
        if let Some(captured) = &mut *self.captured.borrow_mut() {
            captured.push(&excerpt(&line, &self.redactor));
        }
        self.log(&self.stderr, line.to_string());
        line
    }

    /// As [`Self::stderr`].
    pub fn noise<'a>(self: &Rc<Self>, line: &'a str) -> Cow<'a, str> {
        let line = self.keys_in_noise.borrow_mut().mask_line(line);
        self.log(&self.noise, line.to_string());
        line
    }

    pub fn capture_stderr(&self) {
        self.captured.replace(Some(StderrExcerpt::default()));
    }

    pub fn captured_stderr(&self) -> Vec<String> {
        self.captured.take().unwrap_or_default().into_lines()
    }

    /// Counts a message that was not alone on one line.
    pub fn count_recovered(&self, placement: Placement) {
        self.recovered.update(|count| count + 1);
        self.saw_multi_line
            .update(|seen| seen || placement == Placement::MultiLine);
    }

    pub fn flush(&self) {
        for log in [&self.noise, &self.stderr] {
            log.borrow_mut().flush(&self.server_id, &self.redactor);
        }
    }

    /// `unfinished` is the end of stdout, which is not yet a whole line.
    pub fn evidence(&self, unfinished: &str) -> Output {
        let unfinished = self.keys_in_noise.borrow().clone().mask_line(unfinished);
        Output {
            stderr: self.stderr.borrow().latest(usize::MAX, &self.redactor),
            unfinished: excerpt(&unfinished, &self.redactor),
            ..self.stdout_evidence(usize::MAX)
        }
    }

    /// What is wrong with its stdout. The status asks often, so this masks only what it quotes.
    pub fn stdout_faults(&self) -> Vec<Diagnosis> {
        diagnose::stdout_faults(&self.stdout_evidence(NOISE_LINES_IN_STATUS))
    }

    fn stdout_evidence(&self, lines: usize) -> Output {
        let noise = self.noise.borrow();
        Output {
            noise: noise.latest(lines, &self.redactor),
            noise_lines: noise.line_count(),
            recovered: self.recovered.get(),
            multi_line: self.saw_multi_line.get(),
            ..Output::default()
        }
    }

    fn log(self: &Rc<Self>, log: &RefCell<ThrottledLog>, line: String) {
        if log.borrow_mut().log(&self.server_id, line) == Logged::FirstHeldBack {
            let this = Rc::clone(self);
            tokio::task::spawn_local(async move {
                tokio::time::sleep(FLUSH_DELAY).await;
                this.flush();
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stderr_is_evidence_but_only_stdout_has_faults() {
        let log = OutputLog::new("s", &Redactor::default());
        log.stderr("starting");
        assert_eq!(log.stdout_faults(), []);
        log.noise("banner");
        log.count_recovered(Placement::MultiLine);
        let output = log.evidence("half");
        assert_eq!([output.stderr, output.noise], [["starting"], ["banner"]]);
        assert_eq!(
            (output.recovered, output.multi_line, &*output.unfinished),
            (1, true, "half")
        );
        assert_ne!(log.stdout_faults(), []);
    }
}
