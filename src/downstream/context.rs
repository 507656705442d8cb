//! What all of a run's servers share.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use tokio::sync::watch;

use crate::config::{self, Launch};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::memo;
use crate::redact::Redactor;
use crate::transcript::{Event, Recorder};
use crate::transport::{self, Ending, Link, LinkEvent};

#[derive(Clone)]
pub struct Context {
    pub dirs: Dirs,
    pub redactor: Redactor,
    pub recorder: Recorder,
    pub launcher: Rc<dyn Launcher>,
    /// Has a receiver for each server that is not yet wholly gone.
    pub(super) running: Rc<watch::Sender<()>>,
}

/// Makes the link to a server. The simulation has its own.
pub trait Launcher {
    fn launch<'a>(
        &'a self,
        context: &'a Context,
        server: &'a config::Server,
    ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>>;
}

impl Context {
    pub fn new(dirs: Dirs, redactor: Redactor, recorder: Recorder) -> Self {
        Self {
            dirs,
            redactor,
            recorder,
            launcher: Rc::new(Transports),
            running: Rc::default(),
        }
    }

    /// Waits until every server that was told to stop is gone.
    pub async fn all_gone(&self) {
        self.running.closed().await;
    }

    /// Logs a server's failure, and records it.
    pub fn report(&self, id: &str, why: &Diagnosis) {
        tracing::warn!("{id}: {why}");
        let record = serde_json::to_value(why).unwrap_or_default();
        self.recorder
            .event(self.recorder.peer(id), Event::Failure(record));
    }

    /// The same for a fault that leaves the server working.
    pub fn warn(&self, id: &str, why: &Diagnosis) {
        tracing::warn!("{id}: {why}");
        self.recorder
            .event(self.recorder.peer(id), Event::Warning(why.to_string()));
    }
}

struct Transports;

impl Launcher for Transports {
    fn launch<'a>(
        &'a self,
        context: &'a Context,
        server: &'a config::Server,
    ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>> {
        Box::pin(async move {
            match &server.launch {
                Launch::Command(command) => transport::child::launch(&server.id, command).await,
                Launch::Remote(remote) => {
                    transport::http::connect(&server.id, remote, &context.dirs, &context.redactor)
                        .await
                }
                Launch::Memo { dir } => Ok(built_in_memo(dir.clone(), context.dirs.clone())),
            }
        })
    }
}

fn built_in_memo(folder: std::path::PathBuf, dirs: Dirs) -> Link {
    let (link, end) = Link::in_process();
    tokio::task::spawn_local(async move {
        if let Err(why) = memo::serve(folder, dirs, end.reader, end.writer).await {
            let _ = end.events.send(LinkEvent::Ended(Ending::Lost(why))).await;
        }
    });
    link
}
