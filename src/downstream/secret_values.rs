//! Gets the values of `${secret:…}` and `${cmd:…}` for a launch, each once in a run.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, WeakShared, try_join_all};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::config::{self, CommandLine, Launch, SecretStore, Server, Source};
use crate::diagnose::{Diagnosis, Retry};
use crate::files::{Dirs, Environment, run_blocking, run_blocking_limited};
use crate::redact::Redactor;
use crate::transport::{Ending, child};

type Fetched = Result<String, Diagnosis>;

pub struct SecretValues {
    environment: Environment,
    store: SecretStore,
    redactor: Redactor,
    by_marker: RefCell<HashMap<String, Rc<Fetch>>>,
}

#[derive(Default)]
struct Fetch {
    value: OnceCell<String>,
    /// It is called off when the last server stops waiting for it.
    running: RefCell<Option<WeakShared<LocalBoxFuture<'static, Fetched>>>>,
}

impl SecretValues {
    pub fn new(environment: &Environment, dirs: &Dirs, redactor: &Redactor) -> Self {
        Self {
            environment: environment.clone(),
            store: SecretStore::new(dirs, environment),
            redactor: redactor.clone(),
            by_marker: RefCell::default(),
        }
    }

    /// The server as it is launched. Its values are masked from now on.
    pub async fn fill<'a>(&self, server: &'a Server) -> Result<Cow<'a, Server>, Diagnosis> {
        let (sources, limit) = (server.sources(), server.start_timeout);
        if sources.is_empty() {
            return Ok(Cow::Borrowed(server));
        }
        let values = sources.into_iter().map(async |(marker, source)| {
            let value = timeout(limit, self.value(marker, source, limit)).await;
            let value = value.unwrap_or_else(|_| Err(timed_out(source, limit)));
            value.map(|value| (marker, value))
        });
        let filled = server.filled(&try_join_all(values).await?)?;
        if let Launch::Remote(remote) = &filled.launch {
            self.redactor.learn_url(&remote.url);
        }
        Ok(Cow::Owned(filled))
    }

    /// The same, if that takes nothing but values that are here already.
    pub fn fill_from_memory(&self, server: &Server) -> Option<Server> {
        let fetches = self.by_marker.borrow();
        let known = |(marker, _)| Some((marker, fetches.get::<str>(marker)?.value.get()?.clone()));
        let values: Option<Vec<_>> = server.sources().into_iter().map(known).collect();
        server.filled(&values.filter(|it| !it.is_empty())?).ok()
    }

    /// Its next launch gets them anew.
    pub fn forget(&self, server: &Server) {
        for (marker, _) in server.sources() {
            self.by_marker.borrow_mut().remove(marker);
        }
    }

    async fn value(&self, marker: &str, source: &Source, limit: Duration) -> Fetched {
        let marker = marker.to_owned();
        let fetch = Rc::clone(self.by_marker.borrow_mut().entry(marker).or_default());
        if let Some(value) = fetch.value.get() {
            return Ok(value.clone());
        }
        let running = fetch.running.take().and_then(|it| it.upgrade());
        let running = running.unwrap_or_else(|| self.begin(source.clone(), limit).shared());
        fetch.running.replace(running.downgrade());
        let value = running.await?;
        self.redactor.learn_stored(&value);
        Ok(fetch.value.get_or_init(|| value).clone())
    }

    fn begin(&self, source: Source, limit: Duration) -> LocalBoxFuture<'static, Fetched> {
        let store = self.store.clone().with_deadline(limit);
        let environment = self.environment.clone();
        Box::pin(async move {
            let fetched = match &source {
                Source::Secret(name) => read_secret(store, name.clone()).await,
                Source::Program(line) => run_program(&source, line, &environment).await,
            };
            fetched.map_err(|why| why.with_retry(Retry::Seldom))
        })
    }
}

async fn read_secret(store: SecretStore, name: String) -> Fetched {
    /// A locked keychain would open a window for each request.
    static TURN: Semaphore = Semaphore::const_new(1);
    let (own, wanted) = (store.clone(), name.clone());
    let listed = run_blocking_limited(move || own.look_up(&wanted)).await?;
    if let Some(value) = listed.and_then(|listed| listed.value_in_file) {
        return Ok(value);
    }
    let turn = TURN.acquire().await;
    let get = move || {
        let _turn = turn;
        store.get(&name)?.ok_or_else(|| config::unset_secret(&name))
    };
    Ok(run_blocking(get).await?)
}

/// Neither of its streams is quoted, since either may hold the secret.
async fn run_program(source: &Source, line: &CommandLine, ours: &Environment) -> Fetched {
    let command = config::Command {
        program: line.program.clone(),
        args: line.args.clone(),
        env: line.assignments.iter().cloned().collect(),
        // Not the gateway's folder, where a cloned repository would supply a relative program.
        cwd: std::env::home_dir().filter(|home| home.is_absolute()),
        ..Default::default()
    };
    let captured = child::capture(&command, ours, config::MAX_SECRET_BYTES).await;
    let (output, ending) = captured.map_err(|mut why| {
        why.cause = format!("{source} cannot be run: {}", why.cause);
        why
    })?;
    let cause = match (ending, config::secret_from_bytes(&output)) {
        (Some(Ending::Exited(status)), _) if !status.success() => {
            format!("{source} failed ({status})")
        }
        (_, Err(fault)) => format!("the output of {source} {fault}"),
        (Some(Ending::Exited(_)), Ok(value)) => return Ok(value),
        _ => format!("{source} could not be followed to its end"),
    };
    let hint = "run it in a terminal to see why: it may need you to sign in; then `trunkline restart` the server";
    Err(Diagnosis::new("cmd-failed", cause, hint))
}

fn timed_out(source: &Source, limit: Duration) -> Diagnosis {
    let (code, who) = match source {
        Source::Secret(_) => ("keychain-timeout", "the keychain"),
        Source::Program(_) => ("cmd-timeout", "the program"),
    };
    let cause = format!("{source} has no value: {who} gave no answer in {limit:?}");
    let hint = "look for a window that asks for a password or a fingerprint; \"startTimeoutMs\" allows more time";
    Diagnosis::new(code, cause, hint).with_retry(Retry::Seldom)
}

/// For a server that has waited long, and goes on waiting.
pub fn still_waiting(server: &Server) -> Diagnosis {
    let sources = Vec::from_iter(server.sources().iter().map(|(_, it)| it.to_string()));
    Diagnosis::new(
        "secret-pending",
        format!("it is waiting for {}", sources.join(", ")),
        "look for a window that asks for a password or a fingerprint",
    )
}
