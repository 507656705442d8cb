//! The one form in which a failure is reported, to a host or to a person.

use serde::{Deserialize, Serialize};

/// Why something failed, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// A stable kebab-case name for the kind of fault, such as `program-not-found`.
    pub code: String,
    pub cause: String,
    pub evidence: Vec<String>,
    pub hint: String,
    #[serde(skip)]
    pub retry: Retry,
}

/// What could make a failed start succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retry {
    /// Time alone might.
    #[default]
    Later,
    /// Time might, but each try may ask the user for a password or a fingerprint.
    Seldom,
    /// Only a change by the user.
    Never,
    /// `trunkline login`.
    AfterLogin,
    /// Stopping whatever holds the port or lock.
    WhenReleased,
}

impl Diagnosis {
    pub fn new(code: &str, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            cause: cause.into(),
            evidence: Vec::new(),
            hint: hint.into(),
            retry: Retry::Later,
        }
    }

    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub fn with_retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }
}

impl std::fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}", self.cause)?;
        for line in &self.evidence {
            write!(out, "\n  | {line}")?;
        }
        write!(out, "\nhint: {}", self.hint)
    }
}

impl std::error::Error for Diagnosis {}
