//! A server that is a child process: find its program, start it, and leave nothing of it behind.

mod missing;
mod resolve;
mod stderr;
mod supervise;
mod whereabouts;
mod words;

#[cfg(unix)]
mod descriptors;
#[cfg(unix)]
#[path = "unix.rs"]
mod platform;
#[cfg(windows)]
#[path = "windows.rs"]
mod platform;
#[cfg(unix)]
pub mod watchdog;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::{Link, Reader, Writer};
use crate::config;
use crate::diagnose::Diagnosis;
use crate::files::off_thread;
use platform::Tree;
use resolve::Invocation;

/// How long a server has after its stdin is closed, and then after it is told to terminate.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const TERMINATE_GRACE: Duration = Duration::from_millis(1500);
/// How often to look whether processes that are not our children have gone.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);
/// A launch that takes longer, as from a stalled network drive, no longer holds up the others.
const LONGEST_TURN: Duration = Duration::from_millis(250);

struct Spawned {
    tree: Tree,
    stdin: Writer,
    stdout: Reader,
    stderr: Reader,
}

pub async fn launch(id: &str, command: &config::Command) -> Result<Link, Diagnosis> {
    let invocation = locate(command).await?;
    let program = invocation.program.clone();
    let command = command.clone();
    let spawned = in_turn(move || {
        platform::spawn(prepare(&command, &invocation))
            .map_err(|error| missing::cannot_start(&invocation.program, &error))
    })
    .await?;
    let pid = spawned.tree.pid();
    tracing::debug!("started {id} as process {pid}: {}", program.display());
    let (link, events, stopped) = Link::over(spawned.stdout, spawned.stdin, Some(pid));
    tokio::spawn(supervise::run(
        spawned.tree,
        spawned.stderr,
        events,
        stopped,
    ));
    Ok(link)
}

/// The file that `launch` would run.
pub async fn find_program(command: &config::Command) -> Result<PathBuf, Diagnosis> {
    Ok(locate(command).await?.program)
}

async fn locate(command: &config::Command) -> Result<Invocation, Diagnosis> {
    let (first, second) = (command.clone(), command.clone());
    match in_turn(move || resolve::at_once(&first)).await {
        Some(invocation) => Ok(invocation),
        None => off_thread(move || resolve::thoroughly(&second)).await,
    }
}

/// Runs blocking work off the runtime's thread and one piece at a time, so that a hundred servers
/// need no hundred threads.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let mut job = std::pin::pin!(off_thread(work));
    let in_time = tokio::time::timeout(LONGEST_TURN, &mut job).await;
    drop(turn);
    match in_time {
        Ok(done) => done,
        Err(_) => job.await,
    }
}

fn prepare(command: &config::Command, invocation: &Invocation) -> tokio::process::Command {
    let mut process = tokio::process::Command::new(&invocation.program);
    // Without this, `npx` can wait for a yes that nobody is there to give.
    let is_yes = |name: &str| name.eq_ignore_ascii_case("npm_config_yes");
    let mut inherited = std::env::vars_os();
    if !command.env.keys().any(|name| is_yes(name))
        && !inherited.any(|(name, _)| name.to_str().is_some_and(is_yes))
    {
        process.env("npm_config_yes", "true");
    }
    process
        .args(&invocation.args)
        .envs(&command.env)
        .envs(invocation.assignments.iter().cloned())
        .env("PATH", &invocation.path)
        .env(config::NESTING_VARIABLE, config::nesting_value())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    if let Some(cwd) = &command.cwd {
        process.current_dir(cwd);
    }
    process
}
