//! From a symptom to its cause and the next step.

mod excerpt;
mod exit;
mod known_errors;
mod no_answer;
mod output;
mod panic;
mod plain_text;
mod refusal;
mod runtime;
mod sandbox_block;
mod stdout_faults;
mod withheld;

pub use crate::protocol::{Diagnosis, Retry};
pub use excerpt::{StderrExcerpt, names_an_error};
pub use exit::exited;
pub use no_answer::{is_inconclusive, no_answer, no_list, reads_only_frames};
pub use output::{Output, whole_words};
pub use panic::{catch_panic, panicked};
pub use plain_text::plain_text_secrets;
pub use refusal::refused;
pub use runtime::programs;
pub use sandbox_block::sandbox_hint;
pub use stdout_faults::stdout_faults;
pub use withheld::name_likely_variables;

impl Diagnosis {
    /// A mistake on the command line, for which a command exits with 2.
    pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new("usage", cause, hint)
    }

    /// Puts a server's id, or another subject, before the cause.
    pub fn about(mut self, subject: &str) -> Self {
        self.cause = format!("{subject}: {}", self.cause);
        self
    }
}

/// A mistake in a server's entry that shows only when the entry is used.
pub fn invalid_entry(cause: &str, hint: &str) -> Diagnosis {
    Diagnosis::new("invalid-entry", cause, hint).with_retry(Retry::Never)
}

impl From<crate::config::Problem> for Diagnosis {
    fn from(problem: crate::config::Problem) -> Self {
        Self::new(problem.code, problem.cause, problem.hint).with_retry(Retry::Never)
    }
}
