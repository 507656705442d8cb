//! A short visit to a gateway in this process, as `list` and `call` make it.

use std::rc::Rc;

use crate::catalog::Kind;
use crate::cli::output::{self, BAD, Text, WARNING};
use crate::cli::run::Run;
use crate::config::{Config, Entry, EntryState, Server};
use crate::diagnose::Diagnosis;
use crate::downstream::Connection;
use crate::front::stdio::stop_signal;
use crate::gateway::{self, Handle, ServerSnapshot};

pub struct Visit {
    pub connection: Rc<Connection>,
    pub gateway: Rc<Handle>,
    /// The result of `tools/list`.
    pub tools: String,
}

/// Launches the wanted entries, waits for their lists, does the work and stops them. The other
/// entries stay in the config, disabled, so that every name is what a host would see.
pub async fn visit<T>(
    run: &Run,
    is_wanted: impl Fn(&Entry) -> bool,
    work: impl AsyncFnOnce(Visit) -> Result<T, Diagnosis>,
) -> Result<T, Diagnosis> {
    run.config.warnings.iter().for_each(output::warn);
    for problem in &run.config.problems {
        Text::default()
            .finding("", BAD, "error", &problem.clone().into())
            .note();
    }
    let mut config = run.config.clone();
    for entry in config.entries.iter_mut().filter(|entry| !is_wanted(entry)) {
        entry.state = EntryState::Disabled;
    }
    let visited = async {
        let (connection, gateway) = gateway::connect(&run.sources, config, &run.context).await?;
        let method = Kind::Tools.method();
        let tools = connection
            .request(method, "{}")
            .await?
            .into_result(method)?;
        let outcome = work(Visit {
            connection: Rc::clone(&connection),
            gateway,
            tools,
        })
        .await;
        connection.close().await;
        outcome
    };
    tokio::select! {
        outcome = visited => outcome,
        () = stop_signal() => Err(Diagnosis::new("interrupted", "interrupted", "if a server seemed to hang, run `trunkline doctor`")),
    }
}

/// Why a server that should have listed its tools has not.
pub fn failure(server: &ServerSnapshot) -> Option<Diagnosis> {
    let is_well = matches!(server.state.as_str(), "ready" | "asleep" | "disabled");
    let late = || {
        (!is_well).then(|| Diagnosis::new("not-ready", "it is not ready", "run `trunkline doctor`"))
    };
    server.last_failure.clone().or_else(late)
}

pub fn report_failure(id: &str, why: &Diagnosis) {
    Text::default()
        .finding("", BAD, "error", &about(id, why.clone()))
        .note();
}

pub fn report_warning(id: &str, why: &Diagnosis) {
    Text::default()
        .finding("", WARNING, "warning", &about(id, why.clone()))
        .note();
}

pub fn about(id: &str, mut why: Diagnosis) -> Diagnosis {
    why.cause = format!("{id}: {}", why.cause);
    why
}

/// The server of an id that the user typed.
pub fn usable<'a>(config: &'a Config, id: &str) -> Result<&'a Server, Diagnosis> {
    match (
        config.entry(id).map(|entry| &entry.state),
        config.problems.first(),
    ) {
        (Some(EntryState::Usable(server)), _) => Ok(server),
        (Some(EntryState::Invalid(problem)), _) => Err(about(id, problem.clone().into())),
        (Some(EntryState::Disabled), _) => {
            let hint = format!("run `trunkline enable {}`", shell_words::quote(id));
            Err(Diagnosis::new(
                "disabled",
                format!("{id} is disabled"),
                hint,
            ))
        }
        (None, Some(problem)) => Err(problem.clone().into()),
        (None, None) => {
            let ids: Vec<_> = config
                .entries
                .iter()
                .map(|entry| entry.id.as_str())
                .collect();
            Err(Diagnosis::new(
                "usage",
                format!("there is no server {id:?}"),
                format!("the config has {}", ids.join(", ")),
            ))
        }
    }
}

/// A server's id, after those of the earlier ones that have to list before its names are known.
pub fn with_rivals(config: &Config, id: &str) -> Vec<String> {
    let mut ids = unprefixed(config.entries.iter().take_while(|entry| entry.id != id));
    ids.push(id.to_owned());
    ids
}

pub fn unprefixed<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let bare = entries.filter(|entry| entry.prefix.as_deref() == Some(""));
    bare.map(|entry| entry.id.clone()).collect()
}
