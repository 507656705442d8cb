//! Keeps work that blocks off the thread that carries traffic.

use tokio::sync::Semaphore;

/// Each job in tokio's blocking pool takes a thread and its stack.
const MAX_CONCURRENT_JOBS: usize = 4;

/// Runs disk, lock or certificate work.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(failure) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(_) => std::future::pending().await,
    }
}

/// For short work on our own files that every server has, so that 500 servers need no 500 threads.
pub async fn run_blocking_limited<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    static PERMITS: Semaphore = Semaphore::const_new(MAX_CONCURRENT_JOBS);
    let _permit = PERMITS.acquire().await;
    run_blocking(work).await
}
