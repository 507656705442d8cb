//! A panic in a task, as a failure that its owner must handle. Tokio would only end the task.

use std::any::Any;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use super::Diagnosis;

/// The caller must discard whatever state `work` may have left half changed.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, Diagnosis> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.map_err(|payload| panicked(&*payload))
}

pub fn panicked(payload: &(dyn Any + Send)) -> Diagnosis {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    Diagnosis::new(
        "internal-error",
        "Trunkline hit a bug of its own; a call that was open may have run",
        "please report it, with `trunkline transcript export`",
    )
    .with_evidence(literal.or_else(|| payload.downcast_ref::<String>().cloned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_a_diagnosis_that_quotes_it() {
        assert_eq!(catch_panic(async { 7 }).await, Ok(7));
        let literal = catch_panic(async { panic!("plain") }).await.unwrap_err();
        let number = std::hint::black_box(3);
        let formatted = catch_panic(async { panic!("at {number}") }).await;
        assert_eq!(literal.evidence, ["plain"]);
        assert_eq!(formatted.unwrap_err().evidence, ["at 3"]);
    }
}
