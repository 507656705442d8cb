//! Restarts a server when a file of its `watch` changes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::own_writes::{OwnWrites, Verdict};
use super::restart::Restarted;
use crate::config::Config;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::downstream::Context;
use crate::files::{Globs, Interest, MAX_ENTRIES, MAX_FOLDERS, Scan, Watch, run_blocking};

/// A burst of saves is over after this long with none, or at the latest after `MAX_BURST`.
const QUIET: Duration = Duration::from_millis(150);
const MAX_BURST: Duration = Duration::from_secs(2);
/// In place of those, while the server itself may be the one that saves.
const QUIET_IN_DOUBT: Duration = Duration::from_secs(2);
const MAX_BURST_IN_DOUBT: Duration = Duration::from_secs(30);
/// A start may be building, so it is left to finish. After this long a new edit replaces it.
const START_WAIT: Duration = Duration::from_secs(10);
const LOOP_HINT: &str = "narrow \"watch\", or exclude it with a glob that starts with !";

type Restart = Rc<dyn Fn(&str, Instant) -> Option<oneshot::Receiver<Restarted>>>;

pub struct SourceWatches {
    context: Context,
    restart: Restart,
    by_id: HashMap<String, (Globs, AbortOnDropHandle<()>)>,
}

impl SourceWatches {
    pub fn new(
        context: &Context,
        restart: impl Fn(&str, Instant) -> Option<oneshot::Receiver<Restarted>> + 'static,
    ) -> Self {
        Self {
            context: context.clone(),
            restart: Rc::new(restart),
            by_id: HashMap::default(),
        }
    }

    pub fn update(&mut self, config: &Config) {
        let mut earlier = std::mem::take(&mut self.by_id);
        for server in config.servers() {
            if let Some(globs) = &server.watch {
                let kept = earlier.remove(&server.id).filter(|(old, _)| old == globs);
                let watch = kept.unwrap_or_else(|| (globs.clone(), self.spawn(&server.id, globs)));
                self.by_id.insert(server.id.clone(), watch);
            }
        }
    }

    fn spawn(&self, id: &str, globs: &Globs) -> AbortOnDropHandle<()> {
        let (id, files) = (id.to_owned(), WatchedFiles::new(globs.clone()));
        let (context, restart) = (self.context.clone(), Rc::clone(&self.restart));
        AbortOnDropHandle::new(tokio::task::spawn_local(async move {
            let Err(why) = catch_panic(follow(&id, files, &context, restart)).await;
            context.warn(&id, &why);
        }))
    }
}

async fn follow(
    id: &str,
    mut files: WatchedFiles,
    context: &Context,
    restart: Restart,
) -> std::convert::Infallible {
    let (watch, mut since_start, mut started) = (files.watch.clone(), None, None);
    let mut last_change = None;
    loop {
        let edited;
        (edited, files) = run_blocking(move || (files.find_edit(since_start), files)).await;
        for why in files.warnings.drain(..) {
            context.warn(id, &why);
        }
        if let Some(file) = edited {
            tracing::info!("{id}: restarting, as {} has changed", file.display());
            let asked = last_change.unwrap_or_else(Instant::now);
            let _ = timeout(START_WAIT, OptionFuture::from(restart(id, asked))).await;
            started = Some(Instant::now());
        }
        watch.changed().await;
        last_change = Some(Instant::now());
        since_start = started.map(|at| at.elapsed());
        let (quiet, limit) = match files.own_writes.is_in_doubt() {
            true => (QUIET_IN_DOUBT, MAX_BURST_IN_DOUBT),
            false => (QUIET, MAX_BURST),
        };
        let burst = async {
            while timeout(quiet, watch.changed()).await.is_ok() {
                last_change = Some(Instant::now());
            }
        };
        let _ = timeout(limit, burst).await;
    }
}

/// Its methods block.
struct WatchedFiles {
    globs: Globs,
    watch: Watch,
    began: SystemTime,
    last: Option<Scan>,
    own_writes: OwnWrites,
    warnings: Vec<Diagnosis>,
    warned: BTreeSet<String>,
}

impl WatchedFiles {
    fn new(globs: Globs) -> Self {
        Self {
            globs,
            watch: Watch::default(),
            began: SystemTime::now(),
            last: None,
            own_writes: OwnWrites::default(),
            warnings: Vec::new(),
            warned: BTreeSet::new(),
        }
    }

    fn find_edit(&mut self, since_start: Option<Duration>) -> Option<PathBuf> {
        let scan = self.scan();
        let mut changed = match &self.last {
            Some(last) => scan.changed_since(last),
            None => scan.modified_after(self.began),
        };
        self.last = Some(scan);
        let globs = self.globs.resolved();
        // One that has been given up is not gone.
        changed.retain(|file| globs.matches(file));
        let is_named = |file: &std::path::Path| globs.bases().any(|base| base == file);
        match self.own_writes.judge(changed, since_start, is_named) {
            Verdict::Unchanged => None,
            Verdict::Edited(file) => Some(file),
            Verdict::Generated(file) => {
                let shown = file.display();
                let cause = format!("{shown} changes during each start, so that no longer counts");
                self.warn("watch-loop", cause, LOOP_HINT);
                None
            }
            Verdict::WrittenByServer(own) => {
                for file in own {
                    let shown = file.display();
                    let cause =
                        format!("{shown} changes after each start, so it is no longer watched");
                    self.warn("watch-loop", cause, LOOP_HINT);
                    self.globs.exclude(file);
                }
                None
            }
        }
    }

    fn scan(&mut self) -> Scan {
        let mut scan = Scan::default();
        let outcome = self.watch.follow(|| {
            scan = Scan::of(&self.globs);
            Interest::in_matches(&self.globs, &scan)
        });
        let folder = self.globs.folder().display().to_string();
        if let Err(error) = outcome {
            let cause = format!("some changes in {folder} will not be noticed: {error}");
            let hint = "narrow its globs; on Linux, raise fs.inotify.max_user_watches and max_user_instances";
            self.warn("watch-failed", cause, hint);
        } else if scan.is_cut {
            let cause = format!(
                "\"watch\" covers over {MAX_FOLDERS} folders or {MAX_ENTRIES} files in {folder}, and the deepest are not watched"
            );
            let hint = "narrow its globs, or set \"cwd\" to the server's own folder";
            self.warn("watch-limit", cause, hint);
        } else if scan.is_empty() && self.last.is_none() {
            let cause = format!("\"watch\" matches no file yet; its globs start at {folder}");
            let hint =
                "if that is not the server's folder, set \"cwd\"; **/ reaches into subfolders";
            self.warn("watch-empty", cause, hint);
        }
        scan
    }

    fn warn(&mut self, code: &str, cause: String, hint: &str) {
        if self.warned.insert(cause.clone()) {
            self.warnings.push(Diagnosis::new(code, cause, hint));
        }
    }
}
