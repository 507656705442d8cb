//! Which session a link's messages go to, and whether the link is lost.

use std::rc::Rc;

use tokio::sync::watch;

use super::client::Failure;
use super::session::Session;
use crate::diagnose::{Diagnosis, catch_panic};

#[derive(Clone)]
pub enum SessionState {
    /// `initialize` has no reply yet. Requests wait.
    Initializing,
    /// Requests wait for `notifications/initialized`, but there is a session to end if we stop.
    AwaitingInitialized(Rc<Session>),
    /// Requests are sent, or wait for the renewal if this session has expired.
    Ready(Rc<Session>),
    /// The link is over. No other state follows.
    Lost(Diagnosis),
}

/// A handle on the state, which the tasks of one link share.
#[derive(Clone)]
pub struct SharedState(watch::Sender<SessionState>);

impl SharedState {
    pub fn new(state: SessionState) -> Self {
        Self(watch::Sender::new(state))
    }

    pub fn get(&self) -> SessionState {
        self.0.borrow().clone()
    }

    pub fn set(&self, next: SessionState) {
        if !matches!(self.get(), SessionState::Lost(_)) {
            self.0.send_replace(next);
        }
    }

    /// The session to send on, once there is one.
    pub async fn ready(&self) -> Result<Rc<Session>, Failure> {
        loop {
            match self.get() {
                SessionState::Ready(session) if !session.has_expired() => return Ok(session),
                SessionState::Lost(why) => return Err(Failure::before_running(why)),
                _ => self.changed().await,
            }
        }
    }

    pub async fn lost(&self) -> Diagnosis {
        loop {
            match self.get() {
                SessionState::Lost(why) => return why,
                _ => self.changed().await,
            }
        }
    }

    /// Wraps work that the link cannot do without, so that a panic in it ends the link.
    pub fn guard<F: Future>(&self, work: F) -> impl Future<Output = ()> + use<F> {
        let state = self.clone();
        async move {
            if let Err(why) = catch_panic(work).await {
                state.set(SessionState::Lost(why));
            }
        }
    }

    async fn changed(&self) {
        let _ = self.0.subscribe().changed().await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::super::testing::idle_session;
    use super::*;

    #[tokio::test]
    async fn requests_wait_for_a_session_that_is_ready_and_has_not_expired() {
        let (old, new) = (idle_session().await, idle_session().await);
        let state = SharedState::new(SessionState::Initializing);
        let mut ready = Box::pin(state.ready());
        old.expire();
        for unready in [
            SessionState::Initializing,
            SessionState::AwaitingInitialized(Rc::clone(&new)),
            SessionState::Ready(old),
        ] {
            state.set(unready);
            assert!((&mut ready).now_or_never().is_none());
        }
        state.set(SessionState::Ready(Rc::clone(&new)));
        assert!(ready.await.is_ok_and(|session| Rc::ptr_eq(&session, &new)));
    }

    #[tokio::test]
    async fn a_panic_in_guarded_work_loses_the_link_for_good() {
        let state = SharedState::new(SessionState::Initializing);
        state.guard(async {}).await;
        assert!(state.lost().now_or_never().is_none());
        state.guard(async { panic!("a bug") }).await;
        state.set(SessionState::Ready(idle_session().await));
        assert_eq!(state.lost().await.evidence, ["a bug"]);
        assert!(state.ready().await.is_err_and(|it| !it.may_have_run));
    }
}
