//! A server that is a child process: find its program, start it, and stop all that it started.

mod command_line;
mod grace_periods;
mod install_locations;
mod launch_errors;
mod resolve;
mod stderr;
mod supervise;

#[cfg(unix)]
mod open_file_limit;
#[cfg(unix)]
#[path = "unix.rs"]
mod platform;
#[cfg(windows)]
#[path = "windows.rs"]
mod platform;
#[cfg(unix)]
mod process_group;
#[cfg(unix)]
pub mod watchdog;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Link;
use crate::config;
use crate::diagnose::Diagnosis;
use crate::files::run_blocking;
use resolve::Invocation;

/// A launch that takes longer, as from a stalled network drive, no longer holds up the others.
const MAX_LOCK_TIME: Duration = Duration::from_millis(250);

pub async fn launch(id: &str, command: &config::Command) -> Result<Link, Diagnosis> {
    let invocation = locate(command).await?;
    let program = invocation.program.clone();
    let command = command.clone();
    let (tree, stdin, stdout, stderr) = run_serially(move || {
        platform::spawn(prepare(&command, &invocation))
            .map_err(|error| launch_errors::cannot_start(&invocation.program, &error))
    })
    .await?;
    let pid = tree.pid();
    tracing::debug!("started {id} as process {pid}: {}", program.display());
    let (link, events, stopped) = Link::over(stdout, stdin, Some(pid));
    tokio::spawn(supervise::run(tree, stderr, events, stopped));
    Ok(link)
}

/// The file that `launch` would run.
pub async fn find_program(command: &config::Command) -> Result<PathBuf, Diagnosis> {
    Ok(locate(command).await?.program)
}

async fn locate(command: &config::Command) -> Result<Invocation, Diagnosis> {
    let (copy, command) = (command.clone(), command.clone());
    if let Some(invocation) = run_serially(move || resolve::on_path(&copy)).await {
        return Ok(invocation);
    }
    run_blocking(move || {
        resolve::with_login_shell(&command).map_err(|why| launch_errors::unresolved(&command, why))
    })
    .await
}

/// Runs blocking work off the runtime's thread and one piece at a time, so that a hundred servers
/// do not need a hundred threads.
async fn run_serially<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static LOCK: Semaphore = Semaphore::const_new(1);
    let permit = LOCK.acquire().await;
    let mut job = std::pin::pin!(run_blocking(work));
    let in_time = tokio::time::timeout(MAX_LOCK_TIME, &mut job).await;
    drop(permit);
    match in_time {
        Ok(done) => done,
        Err(_) => job.await,
    }
}

fn prepare(command: &config::Command, invocation: &Invocation) -> tokio::process::Command {
    let mut process = tokio::process::Command::new(&invocation.program);
    // Without this, `npx` can wait for ever at its install prompt.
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
