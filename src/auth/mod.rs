//! OAuth for remote servers: signing in, keeping the tokens, and refreshing them.

mod bearer;
mod callback;
mod login;
mod manager;
mod provider;
mod refresh;
mod settings;
mod store;

pub use bearer::{Bearer, Challenge};
pub use login::{PendingLogin, logout};
pub use manager::{describe, is_loopback, prepare_tls};
pub use store::login_stamp;

/// Runs disk, lock or certificate work off the thread that carries traffic.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(failure) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(_) => std::future::pending().await,
    }
}
