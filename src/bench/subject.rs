//! From what the user named to the servers and requests to measure.

use std::rc::Rc;
use std::sync::Arc;

use super::echo;
use super::route::{Setting, own_command};
use super::workload::{ABSENT_URI, Workload};
use crate::catalog::{Catalog, Kind, Member, ServerKey};
use crate::config::{Entry, EntryState, Launch, Server};
use crate::diagnose::Diagnosis;
use crate::wire::Json;

pub struct Subject {
    pub server: Arc<Server>,
    pub(super) workload: Workload,
    /// The embedded echo server, which no config file has.
    pub is_embedded: bool,
}

pub struct ToolOptions<'a> {
    /// A JSON object.
    pub arguments: Option<&'a str>,
    pub allow_writes: bool,
}

/// Each server's id, with what to measure there or why that cannot be done.
pub type Choice = Vec<(String, Result<Subject, Diagnosis>)>;

pub async fn choose(
    setting: &Setting<'_>,
    named: Option<&str>,
    options: &ToolOptions<'_>,
) -> Result<Choice, Diagnosis> {
    let entries = &setting.config.entries;
    let is_built_in = |entry: &Entry| {
        entry
            .server()
            .is_some_and(|server| matches!(server.launch, Launch::Memo { .. }))
    };
    let wanted = |entry: &&Entry| match named {
        Some(id) => entry.id == id,
        None => entry.state != EntryState::Disabled && !is_built_in(entry),
    };
    let servers: Vec<_> = entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| wanted(entry))
        .collect();
    if servers.is_empty() {
        let subject = match named {
            Some(tool) => find_tool(setting, tool, options).await?,
            None => embedded(options)?,
        };
        return Ok(vec![(subject.server.id.clone(), Ok(subject))]);
    }
    if options.arguments.is_some() {
        return Err(usage(
            "--args needs a tool to pass them to",
            "name a tool as `trunkline list` shows it",
        ));
    }
    let catalog = catalog_of(setting);
    let probe = |(index, entry): (usize, &Entry)| {
        let qualified = catalog.qualified_uri(key(index), ABSENT_URI);
        let workload = Workload::probe(&qualified.unwrap_or_default());
        let subject = usable(entry).map(|server| Subject {
            server,
            workload,
            is_embedded: false,
        });
        (entry.id.clone(), subject)
    };
    Ok(servers.into_iter().map(probe).collect())
}

fn embedded(options: &ToolOptions<'_>) -> Result<Subject, Diagnosis> {
    let command = own_command([echo::NAME.to_owned()])?;
    let arguments = options.arguments.unwrap_or(r#"{"text":"hello"}"#);
    Ok(Subject {
        server: Arc::new(Server::new(echo::NAME, Launch::Command(command))),
        workload: Workload::tool("echo_echo", r#""echo""#, arguments),
        is_embedded: true,
    })
}

/// Launches only the servers whose names could be the tool's.
async fn find_tool(
    setting: &Setting<'_>,
    name: &str,
    options: &ToolOptions<'_>,
) -> Result<Subject, Diagnosis> {
    let mut catalog = catalog_of(setting);
    let mut failure = None;
    for (index, entry) in setting.config.entries.iter().enumerate() {
        let prefix = catalog.prefix(key(index));
        let renames = entry
            .server()
            .is_some_and(|server| server.exposure.rename.values().any(|new| new == name));
        if !(renames || prefix.is_empty() || catalog.likely_owner(name) == Some(key(index))) {
            continue;
        }
        let listed = async {
            let server = usable(entry)?;
            let connection = setting.connect(&server).await?;
            let listing = connection.list_all().await;
            connection.close().await;
            Ok::<_, Diagnosis>((server, Rc::new(listing?)))
        };
        let (server, listing) = match listed.await {
            Ok(listed) => listed,
            Err(mut fault) => {
                fault.cause = format!("{}: {}", entry.id, fault.cause);
                failure = Some(fault);
                continue;
            }
        };
        catalog.set_listing(key(index), Some(listing.clone()));
        let Some(route) = catalog.tool(name) else {
            continue;
        };
        if !(options.allow_writes || is_read_only(listing.items(Kind::Tools), &route.original)) {
            return Err(usage(
                format!("{name} is not marked read-only, and a benchmark would call it many times"),
                "pass --allow-writes if repeating it does no harm; it runs several times as often as --calls says",
            ));
        }
        let workload = Workload::tool(name, &route.original, options.arguments.unwrap_or("{}"));
        return Ok(Subject {
            server,
            workload,
            is_embedded: false,
        });
    }
    Err(failure.unwrap_or_else(|| {
        let hint = catalog.suggest(name).map_or_else(
            || "`trunkline list` shows the names".to_owned(),
            |near| format!("did you mean {near}?"),
        );
        usage(format!("no server or tool is named {name}"), hint)
    }))
}

fn is_read_only(definitions: &[String], quoted_name: &str) -> bool {
    let mut tools = definitions
        .iter()
        .filter_map(|definition| Json::parse(definition));
    let tool = tools.find(|tool| {
        tool.get("name")
            .is_some_and(|name| name.raw() == quoted_name)
    });
    tool.and_then(|tool| tool.at(&["annotations", "readOnlyHint"]))
        .is_some_and(Json::is_true)
}

/// The names that the gateway will give. Pins are left to the gateway itself.
fn catalog_of(setting: &Setting<'_>) -> Catalog {
    let member = |(index, entry)| {
        let mut member = Member::of(key(index), entry);
        member.exposure.pin = false;
        member
    };
    let members = setting.config.entries.iter().enumerate().map(member);
    let mut catalog = Catalog::new();
    catalog.configure(members.collect(), setting.config.settings.max_name_length);
    catalog
}

fn key(index: usize) -> ServerKey {
    ServerKey(index as u32)
}

fn usable(entry: &Entry) -> Result<Arc<Server>, Diagnosis> {
    match &entry.state {
        EntryState::Usable(server) => Ok(server.clone()),
        EntryState::Invalid(problem) => Err(problem.clone().into()),
        EntryState::Disabled => Err(Diagnosis::new(
            "disabled",
            "it is disabled",
            format!("run `trunkline enable {}`", entry.id),
        )),
    }
}

fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Diagnosis {
    Diagnosis::new("usage", cause, hint)
}
