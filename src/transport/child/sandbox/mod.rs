//! Runs a server inside `srt`, the program of `@anthropic-ai/sandbox-runtime`.
//!
//! srt itself is not confined, so it gets neither the server's variables nor its folder: with
//! `NODE_OPTIONS`, or a version manager's file, the server could run code there. srt starts our
//! launcher, which tests the sandbox from inside and then becomes the server.

mod cache;
mod lapse;
pub mod launcher;
mod protected;
mod registries;
mod rules;
mod settings;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use self::cache::Cache;
use self::lapse::Mounts;
use self::launcher::{READY, Request};
use self::rules::Rules;
use crate::config::{Command, Sandbox};
use crate::diagnose::{Diagnosis, Retry};
use crate::files::{self, Environment, run_blocking};
use crate::transport::{Reader, Writer};

/// A glob over a large tree takes srt some seconds.
const SETUP_TIMEOUT: Duration = Duration::from_secs(60);
const STDERR_TIMEOUT: Duration = Duration::from_secs(1);
const EVIDENCE_BYTES: u64 = 4096;

const HOW_TO_INSTALL: &str = if cfg!(target_os = "macos") {
    "with Node.js 22.12 or later, run `npm install -g @anthropic-ai/sandbox-runtime`"
} else {
    "with Node.js 22.12 or later, run `npm install -g @anthropic-ai/sandbox-runtime`, and install bubblewrap, socat and ripgrep, as with `sudo apt install bubblewrap socat ripgrep`. \
     Ubuntu 24.04 and later block the user namespaces that these need: allow them in an AppArmor profile, or for all programs with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
};

/// A sandbox that srt has yet to build.
pub struct Pending {
    request: Request,
    mounts: Mounts,
    cache: Cache,
    _settings: NamedTempFile,
}

/// A sandbox with its server in it.
pub struct Running {
    mounts: Mounts,
    _cache: Cache,
}

/// Returns the process to start in place of `server`.
pub async fn prepare(
    server: process::Command,
    command: &Command,
    sandbox: &Sandbox,
    ours: &Environment,
) -> Result<(process::Command, Pending), Diagnosis> {
    let sandbox = sandbox.clone();
    let rules = run_blocking(move || Rules::check(&sandbox)).await?;
    let srt = Command {
        program: "srt".into(),
        ..Command::default()
    };
    let srt = (super::locate(&srt, ours).await).map_err(|why| {
        unavailable("its program `srt` was not found").with_evidence(why.evidence)
    })?;
    let (command, ours) = (command.clone(), ours.clone());
    run_blocking(move || wrap(srt, &server, &command, rules, &ours)).await
}

fn wrap(
    mut srt: process::Command,
    server: &process::Command,
    command: &Command,
    mut rules: Rules,
    ours: &Environment,
) -> Result<(process::Command, Pending), Diagnosis> {
    let launcher = launcher::program().map_err(cannot_prepare)?;
    let programs = [Path::new(srt.get_program()), &launcher].map(Path::to_owned);
    let cwd = server.get_current_dir().or(ours.cwd()).map(Path::to_owned);
    rules.check_unwritable(&programs[0])?;
    let path = std::env::split_paths(variable(&srt, "PATH").unwrap_or_default());
    let (writable, path): (Vec<_>, _) =
        (path.filter(|folder| folder.is_absolute())).partition(|folder| rules.may_write(folder));
    let code = writable.into_iter().chain([launcher.clone()]);
    rules.protect(code.chain(protected::startup_files(&rules, cwd.as_deref())));
    let registries = registries::of(command, server, &rules, cwd.as_deref());
    rules.sandbox.allowed_domains.extend(registries);

    let sandboxes = files::resolve(&rules.sandbox.own.sandboxes);
    let cache = Cache::open(&sandboxes, command).map_err(cannot_prepare)?;
    let empty = sandboxes.join("empty");
    // On Linux, only a folder that exists can be hidden.
    for folder in rules.sandbox.own.folders.iter().chain([&empty]) {
        files::create_private_dir(folder).map_err(cannot_prepare)?;
    }
    let needed = [package_of(&programs[0]), launcher.clone(), empty.clone()];
    let text = settings::of(&rules, &cache.folder, &needed).to_string();
    let mut settings = files::temporary_in(&sandboxes).map_err(cannot_prepare)?;
    (settings.write_all(text.as_bytes())).map_err(cannot_prepare)?;

    let is_kept = |name| files::is_basic_variable(name) && !files::is_network_variable(name);
    let kept = ours.variables().filter(|(name, _)| is_kept(*name));
    let proxies = variables(server).filter(|(name, _)| launcher::is_extended_by_srt(name));
    srt.env_clear()
        .envs(kept.chain(proxies))
        .env("PATH", std::env::join_paths(path).unwrap_or_default())
        .current_dir(empty)
        .arg("--settings")
        .arg(settings.path())
        .arg("--")
        .arg(launcher)
        .arg("sandboxed");
    let pending = Pending {
        request: Request::new(server, command, cwd, &rules, &cache.folder, settings.path()),
        mounts: Mounts::before_start(&rules),
        cache,
        _settings: settings,
    };
    Ok((srt, pending))
}

impl Pending {
    /// Waits until the launcher has found the sandbox sound. All later output is the server's.
    pub async fn enter(
        self,
        stdin: &mut Writer,
        stdout: &mut Reader,
        stderr: &mut Reader,
    ) -> Result<Running, Diagnosis> {
        let request = serde_json::to_string(&self.request).map_err(cannot_prepare)? + "\n";
        let exchange = async {
            stdin.write_all(request.as_bytes()).await?;
            stdin.flush().await?;
            // A byte at a time, so that none of the server's is taken. A shim may print first.
            let mut line = Vec::new();
            while !line.ends_with(READY.as_bytes()) {
                line.drain(..line.len().saturating_sub(READY.len()));
                line.push(stdout.read_u8().await?);
            }
            io::Result::Ok(())
        };
        let why = match timeout(SETUP_TIMEOUT, exchange).await {
            Ok(Ok(())) => {
                let (mounts, _cache) = (self.mounts, self.cache);
                let mounts = run_blocking(move || mounts.after_start()).await;
                return Ok(Running { mounts, _cache });
            }
            Ok(Err(_)) => unavailable("`srt` could not build it"),
            Err(_) => Diagnosis::new(
                "sandbox-unavailable",
                "`srt` took more than a minute to build the sandbox",
                "look in denyRead for a glob that covers a large folder",
            ),
        };
        let (mut said, mut stderr) = (Vec::new(), stderr.take(EVIDENCE_BYTES));
        let _ = timeout(STDERR_TIMEOUT, stderr.read_to_end(&mut said)).await;
        let said = String::from_utf8_lossy(&said);
        let lines = said.lines().filter(|line| !line.trim().is_empty());
        Err(why.with_evidence(lines.take(10).map(str::to_owned)))
    }
}

impl Running {
    /// Resolves when a rule no longer holds, and the server has to be stopped.
    pub async fn lapsed(&self) -> Diagnosis {
        self.mounts.lapsed().await
    }
}

/// srt runs a helper of its package inside the sandbox.
fn package_of(srt: &Path) -> PathBuf {
    let script = files::resolve(srt);
    let package = script
        .ancestors()
        .find(|it| it.ends_with("sandbox-runtime"));
    package.unwrap_or(&script).to_owned()
}

fn variables(process: &process::Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    (process.get_envs()).filter_map(|(name, value)| Some((name, value?)))
}

fn variable<'a>(process: &'a process::Command, name: &str) -> Option<&'a OsStr> {
    let mut found = variables(process).filter(|(own, _)| own.eq_ignore_ascii_case(name));
    Some(found.next()?.1)
}

fn unavailable(why: &str) -> Diagnosis {
    let cause = format!("it is not started, because the sandbox is not available: {why}");
    Diagnosis::new("sandbox-unavailable", cause, HOW_TO_INSTALL).with_retry(Retry::Never)
}

fn cannot_prepare(error: impl std::fmt::Display) -> Diagnosis {
    let cause = format!("it is not started, because its sandbox cannot be prepared: {error}");
    let hint = "check that Trunkline's own folders can be written";
    Diagnosis::new("sandbox-unavailable", cause, hint)
}
