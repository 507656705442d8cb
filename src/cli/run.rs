//! What a command needs before it can launch servers.

use std::rc::Rc;

use tokio::runtime::{Builder, LocalOptions};

use super::scope::Scope;
use super::{Outcome, output};
use crate::config::{self, Config, Sources};
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, LocalBrokers};
use crate::files::{Dirs, Environment};
use crate::logging::{self, LogGuard};
use crate::redact::Redactor;
use crate::transcript::{self, Recorder};

/// On Windows each pipe of each child is read by a thread of this pool.
const MAX_BLOCKING_THREADS: usize = 2048;

/// Runs a command on the one thread that carries all traffic.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    // glibc would give each short-lived thread a heap, and keep every one at its largest.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: it takes no pointer, and sets the limit under the allocator's own lock.
    let _ = unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    let mut builder = Builder::new_current_thread();
    builder
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS);
    let runtime = builder
        .build_local(LocalOptions::default())
        .expect("the system allows an event queue");
    let outcome = runtime.block_on(work);
    // A read that is stuck in the pool must not keep the process alive.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}

/// Does the work of a command that launches servers, between `Run::begin` and `Run::finish`.
pub fn with_run<T>(
    scope: &Scope,
    command: &str,
    record: bool,
    work: impl AsyncFnOnce(&Run) -> Outcome<T>,
) -> Outcome<T> {
    block_on(async {
        let run = Run::begin(scope, command, record)?;
        let outcome = work(&run).await;
        run.finish();
        outcome
    })
}

pub fn dirs() -> Result<Dirs, Diagnosis> {
    Dirs::locate(&Environment::of_process()).map_err(|error| {
        let hint = "set TRUNKLINE_HOME to a folder that Trunkline may use";
        let cause = format!("there is no folder for Trunkline's files: {error}");
        Diagnosis::new("no-home", cause, hint)
    })
}

pub struct Run {
    pub sources: Sources,
    pub config: Config,
    pub context: Context,
    _logs: LogGuard,
}

impl Run {
    /// Only `serve` logs to stderr: the other commands print their own findings.
    pub fn begin(scope: &Scope, command: &str, record: bool) -> Result<Self, Diagnosis> {
        let dirs = dirs()?;
        let sources = scope.sources(&dirs)?;
        if command == "serve" {
            config::refuse_nesting(&sources)?;
        }
        let config = config::load(&sources, &dirs);
        let redactor = Redactor::default();
        let environment = sources.environment.clone();
        redactor.learn_inherited(environment.variables());
        config.register_secrets(&redactor);
        output::redact_with(redactor.clone());
        let level = environment.text("TRUNKLINE_LOG").unwrap_or_default();
        let _logs = logging::start(&dirs, &redactor, &level, command == "serve");
        let run = transcript::Run {
            command,
            workspace: sources.workspace.as_deref(),
        };
        let mut context = Context::new(environment, dirs.clone(), redactor.clone());
        context.brokers = match command {
            "serve" => Some(Rc::new(LocalBrokers::ForWindow)),
            // These put a server under load, or try to crash it.
            "bench" | "replay" => None,
            _ => Some(Rc::new(LocalBrokers::ForCommand)),
        };
        if record {
            context.recorder = Recorder::start(&dirs, &config.settings.transcript, redactor, run);
        }
        Ok(Self {
            sources,
            config,
            context,
            _logs,
        })
    }

    pub fn report_config(&self) {
        self.config.warnings.iter().for_each(output::warn);
        for problem in &self.config.problems {
            output::report(output::BAD, "error", &problem.clone().into());
        }
    }

    /// Writes out the transcript and the logs.
    pub fn finish(self) {
        self.context.recorder.ending()();
    }
}
