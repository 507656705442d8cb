//! Follows one child from its start until nothing of it is left.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::platform::Tree;
use super::{EXIT_GRACE, LOOK_INTERVAL, TERMINATE_GRACE, stderr};
use crate::diagnose::Diagnosis;
use crate::transport::{Ending, LinkEvent, Reader};

/// How long to wait for the end of stderr after the exit. A grandchild may hold it open for ever.
const LAST_WORDS: Duration = Duration::from_millis(50);
/// A killed process can linger in a system call, or as a zombie that nobody collects.
const KILL_GRACE: Duration = Duration::from_millis(200);

pub async fn run(
    tree: Tree,
    mut stderr: Reader,
    events: mpsc::Sender<LinkEvent>,
    stopped: oneshot::Receiver<()>,
) {
    let (exited, exit) = oneshot::channel();
    let report = async {
        let ending = stderr::relay(&mut stderr, &events, exit, LAST_WORDS).await;
        let _ = events.send(LinkEvent::Ended(describe(ending.ok()))).await;
    };
    // The two run side by side, so that unread events never put off a kill.
    tokio::join!(report, outlive(tree, stopped, exited));
}

fn describe(exit: Option<io::Result<ExitStatus>>) -> Ending {
    let cause = match exit {
        Some(Ok(status)) => return Ending::Exited(status),
        Some(Err(error)) => format!("the server's process can no longer be followed: {error}"),
        None => "the server's process did not end when it was killed".to_owned(),
    };
    Ending::Lost(Diagnosis::new(
        "exited",
        cause,
        "look for it in the list of processes",
    ))
}

async fn outlive(
    tree: Tree,
    stopped: oneshot::Receiver<()>,
    exited: oneshot::Sender<io::Result<ExitStatus>>,
) {
    let mut child = Followed {
        tree,
        exited: Some(exited),
    };
    // What a crash leaves behind gets no time to finish: it may hold the port that a restart needs.
    let grace = tokio::select! {
        biased;
        _ = stopped => EXIT_GRACE,
        () = child.exit() => Duration::ZERO,
    };
    if child.ends_within(grace).await {
        return;
    }
    child.tree.terminate();
    if child.ends_within(TERMINATE_GRACE).await {
        return;
    }
    child.tree.kill();
    child.ends_within(KILL_GRACE).await;
}

struct Followed {
    tree: Tree,
    exited: Option<oneshot::Sender<io::Result<ExitStatus>>>,
}

impl Followed {
    async fn exit(&mut self) {
        let status = self.tree.exit().await;
        if let Some(exited) = self.exited.take() {
            let _ = exited.send(status);
        }
    }

    async fn ends_within(&mut self, grace: Duration) -> bool {
        let end = async {
            self.exit().await;
            while !self.tree.is_gone() {
                sleep(LOOK_INTERVAL).await;
            }
        };
        timeout(grace, end).await.is_ok()
    }
}
