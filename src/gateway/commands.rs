//! Keeps a gateway within reach of `trunkline status`, `restart` and `disable`, and does what they ask.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Weak;
use std::time::{Duration, SystemTime};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::Handle;
use super::servers::{OpenWork, ReloadRequest, Restarted};
use super::status::{Reply, Request, StatusFile};
use crate::diagnose::Diagnosis;
use crate::downstream::Context;
use crate::files::{Watch, run_blocking};

/// Whoever deletes `run/` gets to finish before it is made again.
const RESTORE_DELAY: Duration = Duration::from_millis(250);
/// Only where the system refuses a watch.
const POLL: Duration = Duration::from_secs(1);
/// Covers the old process's end, and the pause before another try.
const HAND_OVER_TIME: Duration = Duration::from_secs(30);

pub struct Commands {
    pub handle: Rc<Handle>,
    pub context: Context,
    /// It is gone, with its files, once the gateway has stopped.
    pub file: Weak<StatusFile>,
    pub reloads: mpsc::UnboundedSender<ReloadRequest>,
}

impl Commands {
    pub async fn serve(&self) -> Option<()> {
        let (watch, mut answering) = (Watch::default(), FuturesUnordered::new());
        self.publish().await;
        loop {
            let own = watch.clone();
            let look = move |file: &StatusFile| {
                let is_watched = own.follow(|| file.interest()).is_ok();
                (is_watched, file.is_intact(), file.take_requests())
            };
            let (is_watched, is_intact, requests) = self.with_file(look).await?;
            answering.extend(requests.into_iter().map(|request| self.answer(request)));
            if !is_intact {
                sleep(RESTORE_DELAY).await;
                if self.publish().await {
                    continue;
                }
            }
            loop {
                tokio::select! {
                    Some(()) = answering.next() => {}
                    () = watch.changed() => break,
                    () = sleep(POLL), if !is_watched => break,
                }
            }
        }
    }

    async fn answer(&self, (request, reply_file): (Request, PathBuf)) {
        // A save that came just before the command may still be waiting out its debounce.
        let (reload, reloaded) = oneshot::channel();
        let _ = self.reloads.send(reload);
        let _ = reloaded.await;
        let reply = match request {
            Request::Reload => Reply::Reloaded,
            Request::Restart(id, asked) => {
                Reply::Restarted(self.restart(&id, asked, &reply_file).await)
            }
        };
        // So that `status` agrees with the reply.
        self.publish().await;
        self.reply(&reply_file, reply).await;
    }

    async fn restart(&self, id: &str, asked: SystemTime, reply_file: &Path) -> Restarted {
        let now = Instant::now();
        let asked = now
            .checked_sub(asked.elapsed().unwrap_or_default())
            .unwrap_or(now);
        let begun = self.handle.step(|gateway| {
            let server = gateway.config.get().entry(id).and_then(|it| it.server());
            let start = server.map_or(Duration::ZERO, |server| server.start_timeout);
            // A token that a program printed may have expired.
            server.inspect(|server| self.context.secrets.forget(server));
            Some((gateway.restart(id, OpenWork::CutShort, asked), start))
        });
        let outcome = async {
            let (outcome, start) = begun?;
            let within = start * 3 + HAND_OVER_TIME;
            self.reply(reply_file, Reply::Working(within)).await;
            outcome.await.ok()
        };
        outcome.await.unwrap_or_else(|| {
            let cause = "it was disabled or removed during its restart";
            Restarted::Failed(Diagnosis::new("stopped", cause, "see `trunkline status`"))
        })
    }

    async fn reply(&self, path: &Path, reply: Reply) {
        let (path, redactor) = (path.to_owned(), self.context.redactor.clone());
        let write = move |_: &StatusFile| reply.write(&path, &redactor);
        if let Some(Err(error)) = self.with_file(write).await {
            tracing::warn!("a command cannot be answered: {error}");
        }
    }

    /// Writes the status file now, and returns whether that worked.
    async fn publish(&self) -> bool {
        let redactor = &self.context.redactor;
        let write =
            (self.handle).step(|gateway| gateway.status.writer(gateway.snapshot(), redactor));
        let has_worked = run_blocking(|| write.is_some_and(|write| write())).await;
        // It may have overtaken a newer snapshot.
        self.handle.step(|gateway| gateway.status.mark_stale());
        has_worked
    }

    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&StatusFile) -> T + Send + 'static,
    ) -> Option<T> {
        let file = self.file.upgrade()?;
        Some(run_blocking(move || work(&file)).await)
    }
}
