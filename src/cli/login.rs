//! `trunkline login` and `logout`.

use std::io;
use std::time::Duration;

use tokio::sync::mpsc;
use url::Url;

use super::run::{Run, with_run};
use super::scope::Scope;
use super::{Outcome, output};
use crate::auth::{self, PendingLogin};
use crate::config::{Config, EntryState, Launch, Remote, Server};
use crate::diagnose::Diagnosis;
use crate::transport::http;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline login linear
  trunkline login linear --no-browser
  trunkline login https://example.com/mcp")]
pub struct Args {
    /// The server's id, or the URL of one that you have yet to add
    #[arg(value_name = "ID")]
    server: String,
    /// Print the address to visit instead of opening it, as over SSH
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline logout linear
  trunkline logout https://example.com/mcp")]
pub struct LogoutArgs {
    /// The server's id, or the URL of one that you have removed
    #[arg(value_name = "ID")]
    server: String,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome<()> {
    with_run(&args.scope, "login", false, async |run| {
        let (name, remote) = find_remote(&run.config, &args.server)?;
        let remote = with_secrets(run, &name, remote).await?;
        let signed_in = sign_in(&args, run, &name, &remote).await;
        signed_in.map_err(|why| why.about(&name))
    })
}

pub fn logout(args: LogoutArgs) -> Outcome<()> {
    with_run(&args.scope, "logout", false, async |run| {
        let (name, mut remote) = find_remote(&run.config, &args.server)?;
        // Finding the login takes neither, so their secrets are not asked for.
        (remote.headers, remote.auth.client_secret) = Default::default();
        let remote = with_secrets(run, &name, remote).await?;
        match auth::logout(&run.context.dirs, &remote)? {
            true => output::note(format_args!("Signed out of {name}.")),
            false => output::note(format_args!("There was no login for {name}.")),
        }
        Ok(())
    })
}

async fn with_secrets(run: &Run, id: &str, remote: Remote) -> Outcome<Remote> {
    let mut server = Server::new(id, Launch::Remote(remote.clone()));
    if let Some(entry) = run.config.entry(id).and_then(|entry| entry.server()) {
        (server.deferred, server.start_timeout) = (entry.deferred.clone(), entry.start_timeout);
    }
    match &run.context.secrets.fill(&server).await?.launch {
        Launch::Remote(filled) => Ok(filled.clone()),
        _ => Ok(remote),
    }
}

async fn sign_in(args: &Args, run: &Run, name: &str, remote: &Remote) -> Outcome<()> {
    let (dirs, redactor) = (&run.context.dirs, &run.context.redactor);
    let challenge = http::challenge(name, remote, redactor).await?;
    let pending = PendingLogin::begin(dirs, remote, redactor, challenge).await?;

    if !pending.scopes.is_empty() {
        output::note(format_args!("Asking for: {}", pending.scopes.join(" ")));
    }
    let is_open = !args.no_browser && open_browser(&pending.url).is_ok();
    output::note(match is_open {
        true => "Sign in in your browser. If it did not open, visit:",
        false => "Visit this address to sign in:",
    });
    output::data(&pending.url);
    let pasted = async {
        if !is_open && let Some(url) = read_pasted(&pending).await {
            return url;
        }
        std::future::pending().await
    };
    let finished = tokio::time::timeout(LOGIN_TIMEOUT, pending.finish(pasted)).await;
    finished.map_err(|_| {
        let minutes = LOGIN_TIMEOUT.as_secs() / 60;
        let cause = format!("the browser did not come back in {minutes} minutes");
        Diagnosis::new("login-failed", cause, "run the command again")
    })??;
    output::note(format_args!(
        "Signed in to {name}. Running gateways pick this up by themselves."
    ));
    Ok(())
}

/// The entry that an id or URL names, and what to call it in messages.
fn find_remote(config: &Config, wanted: &str) -> Result<(String, Remote), Diagnosis> {
    let mut remotes = config.servers().filter_map(|server| match &server.launch {
        Launch::Remote(remote) => Some((server.id.clone(), remote.clone())),
        _ => None,
    });
    if let Some(found) = remotes.find(|(id, remote)| id == wanted || remote.url == wanted) {
        return Ok(found);
    }
    if let Ok(url) = Url::parse(wanted)
        && let Some(host) = url.host_str()
    {
        let remote = Remote {
            url: wanted.to_owned(),
            ..Remote::default()
        };
        return Ok((host.to_owned(), remote));
    }
    let state = config.entry(wanted).map(|entry| &entry.state);
    Err(match (state, &*config.problems) {
        (Some(EntryState::Invalid(problem)), _) | (None, [problem, ..]) => problem.clone().into(),
        (Some(EntryState::Usable(_)), _) => Diagnosis::usage(
            format!("{wanted} is a local server, and only remote ones have a login"),
            "a local server takes its keys from `env` in its entry",
        ),
        (Some(EntryState::Disabled), _) => {
            let id = shell_words::quote(wanted);
            let hint = format!("run `trunkline enable {id}` first");
            Diagnosis::usage(format!("{wanted} is disabled"), hint)
        }
        (None, []) => Diagnosis::usage(
            format!("there is no server {wanted}"),
            "give its id in the config (with --project if it is a project's), or its URL",
        ),
    })
}

fn open_browser(url: &Url) -> io::Result<()> {
    match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(url.as_str(), browser),
        _ => open::that_detached(url.as_str()),
    }
}

/// A browser on another machine cannot reach our callback, but the user can paste its address.
async fn read_pasted(pending: &PendingLogin) -> Option<Url> {
    output::note("If the browser is on another machine, paste the address that it ends up at.");
    let (sender, mut lines) = mpsc::channel(1);
    // A plain thread, since a read of the terminal cannot be cancelled.
    std::thread::spawn(move || {
        let mut typed = io::stdin().lines().map_while(Result::ok);
        typed.try_for_each(|line| sender.blocking_send(line))
    });
    loop {
        match Url::parse(lines.recv().await?.trim()) {
            Ok(url) if pending.is_redirect(&url) => return Some(url),
            _ => output::warn("that is not this sign-in's answer; paste the whole address"),
        }
    }
}
