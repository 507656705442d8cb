//! `trunkline sandboxed`, the first program inside a sandbox. It reads one [`Request`] on stdin,
//! tests the sandbox, writes [`READY`] and becomes the server.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use serde::{Deserialize, Serialize};

use super::cache::TEMPORARY;
use super::rules::Rules;
use crate::config::Command;

pub(super) const READY: &str = "trunkline: sandboxed\n";

/// Each is aimed at a folder of the server's cache, unless the entry sets it.
const CACHE_VARIABLES: [(&str, &str); 6] = [
    ("TMPDIR", TEMPORARY),
    ("npm_config_cache", "npm"),
    ("UV_CACHE_DIR", "uv"),
    ("UV_TOOL_DIR", "uv-tools"),
    ("PIP_CACHE_DIR", "pip"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
];

/// It comes by a pipe, so that its secrets are on no disk and in no list of processes.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    temporary: PathBuf,
    /// A file that exists, and that the sandbox must hide.
    hidden: PathBuf,
    /// srt has local addresses skip its proxy, though that is the only way out to them.
    proxies_local_addresses: bool,
}

impl Request {
    pub fn new(
        server: &process::Command,
        command: &Command,
        cwd: Option<PathBuf>,
        rules: &Rules,
        cache: &Path,
        hidden: &Path,
    ) -> Self {
        let given = super::variables(server).filter(|(name, _)| !is_extended_by_srt(name));
        let mut env = BTreeMap::from_iter(given.map(|(name, it)| (name.to_owned(), it.to_owned())));
        let caches = CACHE_VARIABLES.map(|(name, folder)| (name, cache.join(folder).into()));
        // Node.js ignores the proxy variables without it.
        for (name, value) in [("NODE_USE_ENV_PROXY", "1".into())]
            .into_iter()
            .chain(caches)
        {
            if !command.env.keys().any(|own| own.eq_ignore_ascii_case(name)) {
                env.retain(|own, _| !own.eq_ignore_ascii_case(name));
                env.insert(name.into(), value);
            }
        }
        let is_local = |rule: &String| {
            let host = rule.split(':').next().unwrap_or_default();
            host == "localhost"
                || host.starts_with('[')
                || host.parse::<std::net::Ipv4Addr>().is_ok()
        };
        Self {
            program: server.get_program().into(),
            args: server.get_args().map(OsStr::to_owned).collect(),
            env: env.into_iter().collect(),
            cwd,
            temporary: cache.join(TEMPORARY),
            hidden: hidden.to_owned(),
            proxies_local_addresses: rules.sandbox.allowed_domains.iter().any(is_local),
        }
    }
}

/// srt takes the server's value, such as its proxy, and gives the server one of its own.
pub(super) fn is_extended_by_srt(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    [
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
        "java_tool_options",
    ]
    .contains(&&*name)
}

pub(super) fn program() -> io::Result<PathBuf> {
    let program = std::env::current_exe()?;
    // Linux adds this once an upgrade has replaced our file.
    let replaced = (program.to_str()).and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.map_or(program.clone(), PathBuf::from))
}

/// The main function of the launcher. Nothing follows the request until it has answered.
pub fn run() -> io::Result<Infallible> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    if request.hidden.exists() {
        return Err(io::Error::other(
            "the sandbox does not hide Trunkline's files",
        ));
    }
    // Without its seccomp helper srt goes on, and the keychain and the brokers could be reached.
    #[cfg(target_os = "linux")]
    if std::os::unix::net::UnixDatagram::unbound().is_ok() {
        return Err(io::Error::other("the sandbox does not block Unix sockets"));
    }
    std::fs::create_dir_all(&request.temporary)?;
    io::stdout().write_all(READY.as_bytes())?;
    io::stdout().flush()?;

    let mut server = process::Command::new(&request.program);
    server.env_remove("PWD").env_remove("OLDPWD");
    if request.proxies_local_addresses {
        server.env_remove("NO_PROXY").env_remove("no_proxy");
    }
    server.args(request.args).envs(request.env);
    if let Some(cwd) = &request.cwd {
        std::env::set_current_dir(cwd).map_err(|error| about("cannot enter", cwd, &error))?;
    }
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut server);
    #[cfg(not(unix))]
    let error = io::Error::from(io::ErrorKind::Unsupported);
    Err(about("cannot start", &request.program, &error))
}

fn about(what: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("{what} '{}': {error}", path.display()))
}
