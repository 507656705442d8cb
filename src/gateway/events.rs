//! What happens later: a timer runs out, or background work ends.

use std::rc::Rc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::catalog::ServerKey;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::downstream::Reply;
use crate::protocol::ids::{CallId, ConnectionId, RequestKey};

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    InstructionsWaitOver,
    StartupWaitOver,
    RequestWaitOver(RequestKey),
    BarrierOver(RequestKey),
    CallTimedOut(CallId),
    RetryDue(CallId),
    SuspensionExpired(CallId),
    RootsWaitOver(ConnectionId),
    /// With the id that the host knows.
    TaskExpired(String),
    HandOverDue(ServerKey),
    Subscribed {
        request: RequestKey,
        uri: String,
        server: ServerKey,
        outcome: Result<Reply, Diagnosis>,
    },
    TasksListed(RequestKey, Vec<(ServerKey, ConnectionId, Vec<String>)>),
    StatusDue,
    StatusWritten,
    Panicked(Diagnosis),
}

/// Dropping it calls the event off, so an event never outlives the entry that it is about.
pub type Scheduled = AbortOnDropHandle<()>;

/// A part's only way back into the gateway. It delivers from a task of its own, so no step can
/// begin inside another.
#[derive(Clone)]
pub struct Scheduler(Rc<dyn Fn(Event)>);

impl Scheduler {
    pub fn new(deliver: impl Fn(Event) + 'static) -> Self {
        Self(Rc::new(deliver))
    }

    pub fn when(&self, work: impl Future<Output = Event> + 'static) -> Scheduled {
        let deliver = Rc::clone(&self.0);
        AbortOnDropHandle::new(tokio::task::spawn_local(async move {
            deliver(catch_panic(work).await.unwrap_or_else(Event::Panicked));
        }))
    }

    pub fn after(&self, delay: Duration, event: Event) -> Scheduled {
        let timer = tokio::time::sleep(delay);
        self.when(async {
            timer.await;
            event
        })
    }
}
