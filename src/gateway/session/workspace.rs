//! Takes the workspace from a legacy host's roots, when nothing else has named one.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;

use super::Session;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::protocol::ids::ServerRequestId;
use crate::protocol::{Era, compose};
use crate::wire::{Json, Message};

/// How long the entries that use `${workspaceFolder}` wait for the first roots, from the result of
/// `initialize`, before which the host cannot be asked.
const ROOTS_WAIT: Duration = Duration::from_secs(3);
/// For a host that never gets that far.
const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_ROOTS: usize = 64;

#[derive(Default)]
pub struct Workspace {
    /// To whoever loads the config. `None` if the workspace is fixed.
    folders: Option<watch::Sender<Vec<PathBuf>>>,
    request: Option<ServerRequestId>,
    wait: Option<Scheduled>,
}

impl Workspace {
    /// Its receiver gets the folders among the roots, each time that the host lists them.
    pub fn from_roots() -> (Self, watch::Receiver<Vec<PathBuf>>) {
        let (sender, receiver) = watch::channel(Vec::new());
        let workspace = Self {
            folders: Some(sender),
            ..Self::default()
        };
        (workspace, receiver)
    }

    pub fn is_awaited(&self) -> bool {
        self.wait.is_some()
    }

    /// Asks for the first time, if the host can be asked.
    pub fn begin(&mut self, session: &mut Session, scheduler: &Scheduler) {
        self.request_roots(session);
        self.wait = (self.request).map(|_| scheduler.after(MAX_WAIT, Event::WorkspaceWaitOver));
    }

    pub fn on_initialize_result(&mut self, scheduler: &Scheduler) {
        if let Some(wait) = &mut self.wait {
            *wait = scheduler.after(ROOTS_WAIT, Event::WorkspaceWaitOver);
        }
    }

    /// Returns whether it was still awaited.
    pub fn end_wait(&mut self) -> bool {
        self.wait.take().is_some()
    }

    /// Only the answer to the latest request counts.
    pub fn request_roots(&mut self, session: &mut Session) {
        if self.folders.is_some() && session.era() == Era::Legacy && session.capabilities().roots {
            let write = |id| compose::request(id, "roots/list", "{}");
            self.request = Some(session.send_request(None, write));
        }
    }

    /// Ignores a reply to any other request. An error counts as no roots.
    pub fn on_reply(&mut self, id: ServerRequestId, reply: &Message<'_>) {
        if let (Some(_), Some(folders)) = (self.request.take_if(|own| *own == id), &self.folders) {
            let roots = reply.result.into_iter().flat_map(|it| it.items_of("roots"));
            folders.send_replace(roots.filter_map(folder_of).take(MAX_ROOTS).collect());
        }
    }
}

fn folder_of(root: Json<'_>) -> Option<PathBuf> {
    let uri = url::Url::parse(&root.text("uri")?).ok()?;
    (uri.scheme() == "file").then(|| uri.to_file_path().ok())?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{TestHost, message};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn only_the_file_roots_of_the_latest_answer_count() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let (mut workspace, folders) = Workspace::from_roots();
        workspace.begin(&mut host.session, &host.events.scheduler);
        workspace.request_roots(&mut host.session);
        assert!(workspace.is_awaited() && host.received.take().await.len() == 2);

        let folder = std::env::temp_dir().join("我的 project");
        let uri = url::Url::from_file_path(&folder).unwrap();
        let roots = json!([{"uri": "vscode-vfs:///other"}, 7, {"uri": uri.as_str()}]);
        let reply = message(json!({"id": 0, "result": {"roots": roots}}));
        workspace.on_reply(ServerRequestId(1), &reply);
        assert!(!folders.has_changed().unwrap());
        workspace.on_reply(ServerRequestId(2), &reply);
        assert_eq!(*folders.borrow(), [folder]);
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_slow_handshake_does_not_use_up_the_wait() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let (mut workspace, _folders) = Workspace::from_roots();
        workspace.begin(&mut host.session, &host.events.scheduler);
        assert_eq!(host.events.within(3 * ROOTS_WAIT).await, []);
        workspace.on_initialize_result(&host.events.scheduler);
        assert_eq!(
            host.events.within(ROOTS_WAIT).await,
            [Event::WorkspaceWaitOver]
        );
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_stateless_host_is_not_asked_and_not_waited_for() {
        let mut host = TestHost::operating(Era::Modern).await;
        let (mut workspace, _folders) = Workspace::from_roots();
        workspace.begin(&mut host.session, &host.events.scheduler);
        assert!(!workspace.is_awaited());
    }
}
