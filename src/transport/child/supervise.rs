//! Follows one child from its start until it and its descendants have exited.

use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::grace_periods::{EXIT_GRACE, POLL_INTERVAL, TERMINATE_GRACE};
use super::platform::ProcessTree;
use super::sandbox::Running;
use super::stderr;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::transport::{Ending, LinkEvent, Reader};

/// How long to wait for the end of stderr after the exit. A grandchild may hold it open for ever.
/// On Windows each read is a trip to another thread.
const STDERR_DRAIN_TIMEOUT: Duration = Duration::from_millis(if cfg!(windows) { 250 } else { 50 });
/// A killed process can linger in a system call, or as a zombie that nobody collects.
const KILL_GRACE: Duration = Duration::from_millis(200);

pub async fn run(
    tree: ProcessTree,
    mut stderr: Reader,
    events: mpsc::Sender<LinkEvent>,
    stopped: oneshot::Receiver<()>,
    sandbox: Option<Running>,
) {
    let (sender, exit) = oneshot::channel();
    let report = async {
        let relay = stderr::relay(&mut stderr, &events, exit, STDERR_DRAIN_TIMEOUT);
        let ending = match catch_panic(relay).await {
            Ok(Ok(ending)) => ending,
            Ok(Err(_)) => lost("the server's process did not end when it was killed".into()),
            Err(why) => Ending::Lost(why),
        };
        let _ = events.send(LinkEvent::Ended(ending)).await;
    };
    let supervise = async move {
        let ending = Some(sender);
        let mut child = Child { tree, ending };
        if let Err(why) = catch_panic(child.run_until(stopped, sandbox)).await {
            child.report(Ending::Lost(why));
        }
    };
    // The two run side by side, so that unread events never delay a kill.
    tokio::join!(report, supervise);
}

fn lost(cause: String) -> Ending {
    let hint = "look for it in the list of processes";
    Ending::Lost(Diagnosis::new("exited", cause, hint))
}

struct Child {
    tree: ProcessTree,
    /// None once the ending has been reported.
    ending: Option<oneshot::Sender<Ending>>,
}

impl Child {
    async fn run_until(&mut self, stopped: oneshot::Receiver<()>, sandbox: Option<Running>) {
        let lapsed = OptionFuture::from(sandbox.as_ref().map(Running::lapsed));
        // What a crash leaves behind gets no grace: it may hold the port that a restart needs.
        let grace = tokio::select! {
            biased;
            _ = stopped => EXIT_GRACE,
            () = self.exit() => Duration::ZERO,
            Some(why) = lapsed => {
                self.report(Ending::Lost(why));
                Duration::ZERO
            }
        };
        if self.ends_within(grace).await {
            return;
        }
        self.tree.terminate();
        if self.ends_within(TERMINATE_GRACE).await {
            return;
        }
        self.tree.kill();
        self.ends_within(KILL_GRACE).await;
    }

    async fn exit(&mut self) {
        let ending = match self.tree.exit().await {
            Ok(status) => Ending::Exited(status),
            Err(error) => lost(format!(
                "the server's process can no longer be followed: {error}"
            )),
        };
        self.report(ending);
    }

    fn report(&mut self, ending: Ending) {
        let _ = self.ending.take().map(|sender| sender.send(ending));
    }

    async fn ends_within(&mut self, grace: Duration) -> bool {
        let end = async {
            self.exit().await;
            while !self.tree.is_gone() {
                sleep(POLL_INTERVAL).await;
            }
        };
        timeout(grace, end).await.is_ok()
    }
}
