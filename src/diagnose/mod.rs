//! From a symptom to its cause and the next step.

mod exit;
mod output;
mod panic;
mod plain_text;
mod pollution;
mod refusal;
mod signs;
mod silence;

pub use crate::protocol::{Diagnosis, Retry};
pub use exit::exited;
pub use output::{Output, whole_words};
pub use panic::{catch_panic, panicked};
pub use plain_text::plain_text_secrets;
pub use pollution::pollution;
pub use refusal::refused;
pub use silence::{no_answer, no_list, no_remote_answer};

impl From<crate::config::Problem> for Diagnosis {
    fn from(problem: crate::config::Problem) -> Self {
        Self::new(problem.code, problem.cause, problem.hint).with_retry(Retry::Never)
    }
}
