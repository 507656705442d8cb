//! From what the user named to the servers and requests to measure.

use std::rc::Rc;
use std::sync::Arc;

use super::connector::{Connector, own_command};
use super::echo;
use super::workload::{ABSENT_URI, Workload};
use crate::catalog::{Catalog, Kind, ServerKey};
use crate::config::{Entry, EntryState, Launch, Server};
use crate::diagnose::Diagnosis;
use crate::downstream;
use crate::wire::Json;

pub struct Target {
    pub server: Arc<Server>,
    pub(super) workload: Workload,
    /// The embedded echo server, which no config file has.
    pub is_embedded: bool,
}

/// Each server's id, with what to measure there or why that cannot be done.
pub type Selection = Vec<(String, Result<Target, Diagnosis>)>;

/// Makes the user's arguments into a JSON object, given the tool's `inputSchema`.
pub type Arguments<'a> = &'a dyn Fn(Json<'_>) -> Result<String, Diagnosis>;

pub async fn select_targets(
    connector: &Connector<'_>,
    arguments: Option<Arguments<'_>>,
) -> Result<Selection, Diagnosis> {
    let (entries, plan) = (&connector.config.entries, connector.plan);
    let named = plan.target.as_deref();
    let is_built_in = |server: &Arc<Server>| matches!(server.launch, Launch::Memo { .. });
    let is_wanted = |(_, entry): &(u32, &Entry)| match named {
        Some(id) => entry.id == id,
        None => entry.state != EntryState::Disabled && !entry.server().is_some_and(is_built_in),
    };
    let servers: Vec<_> = (0..).zip(entries).filter(is_wanted).collect();
    if servers.is_empty() {
        let target = match named {
            Some(tool) => find_tool(connector, tool, arguments).await?,
            None => embedded(arguments)?,
        };
        return Ok(vec![(target.server.id.clone(), Ok(target))]);
    }
    if arguments.is_some() {
        return Err(Diagnosis::usage(
            "key=value or --args needs a tool to pass them to",
            "name a tool as `trunkline list` shows it",
        ));
    }
    let catalog = catalog_of(connector);
    let target = |(index, entry): (u32, &Entry)| {
        let qualified = catalog.qualified_uri(ServerKey(index), ABSENT_URI);
        let workload = Workload::missing_resource(&qualified.unwrap_or_default());
        let target = usable(entry).map(|server| Target {
            server,
            workload,
            is_embedded: false,
        });
        (entry.id.clone(), target)
    };
    Ok(servers.into_iter().map(target).collect())
}

fn embedded(arguments: Option<Arguments<'_>>) -> Result<Target, Diagnosis> {
    let command = own_command([echo::NAME.to_owned()])?;
    let arguments = arguments
        .map(|typed| typed(Json::EMPTY_OBJECT))
        .transpose()?;
    let arguments = arguments.as_deref().unwrap_or(r#"{"text":"hello"}"#);
    Ok(Target {
        server: Arc::new(Server::new(echo::NAME, Launch::Command(command))),
        workload: Workload::tool("echo_echo", r#""echo""#, arguments),
        is_embedded: true,
    })
}

/// Launches only the servers whose names could be the tool's.
async fn find_tool(
    connector: &Connector<'_>,
    name: &str,
    arguments: Option<Arguments<'_>>,
) -> Result<Target, Diagnosis> {
    let mut catalog = catalog_of(connector);
    let mut failure = None;
    for (key, entry) in (0..).map(ServerKey).zip(&connector.config.entries) {
        let prefix = catalog.prefix(key);
        let renames = entry
            .server()
            .is_some_and(|server| server.exposure.rename.values().any(|new| new == name));
        if !(renames || prefix.is_empty() || catalog.likely_owner(name) == Some(key)) {
            continue;
        }
        let listed = async {
            let server = usable(entry)?;
            let connection = connector.connect(&server).await?;
            let listing = downstream::list_all(&connection).await;
            connection.close().await;
            Ok::<_, Diagnosis>((server, Rc::new(listing?)))
        };
        let (server, listing) = match listed.await {
            Ok(listed) => listed,
            Err(fault) => {
                failure = Some(fault.about(&entry.id));
                continue;
            }
        };
        catalog.set_listing(key, Some(listing.clone()));
        let Some(route) = catalog.tool(name) else {
            continue;
        };
        if route.needs_confirmation {
            return Err(Diagnosis::usage(
                format!(
                    "\"confirm\" asks before each call of {name}, and a benchmark would call it many times"
                ),
                format!(
                    "measure another tool, or the server itself with `trunkline bench {}`",
                    entry.id
                ),
            ));
        }
        if !(connector.plan.allow_writes || route.is_read_only) {
            return Err(Diagnosis::usage(
                format!("{name} is not marked read-only, and a benchmark would call it many times"),
                "pass --allow-writes if repeating it does no harm; it runs several times as often as --calls says",
            ));
        }
        let tool = definition(listing.items(Kind::Tools), &route.original);
        let schema = tool.get("inputSchema").unwrap_or(Json::EMPTY_OBJECT);
        let arguments = arguments.map(|typed| typed(schema)).transpose()?;
        let arguments = arguments.as_deref().unwrap_or("{}");
        return Ok(Target {
            server,
            workload: Workload::tool(name, &route.original, arguments),
            is_embedded: false,
        });
    }
    Err(failure
        .or_else(|| catalog.why_hidden(name))
        .unwrap_or_else(|| {
            let hint = catalog.suggest(name).map_or_else(
                || "`trunkline list` shows the names".to_owned(),
                |near| format!("did you mean {near}?"),
            );
            Diagnosis::usage(format!("no server or tool is named {name}"), hint)
        }))
}

fn definition<'a>(definitions: &'a [String], quoted_name: &str) -> Json<'a> {
    let is_it = |tool: &Json<'_>| tool.get("name").map(Json::raw) == Some(quoted_name);
    let mut tools = definitions.iter().filter_map(|text| Json::parse(text));
    tools.find(is_it).unwrap_or(Json::EMPTY_OBJECT)
}

/// The names that the gateway will give. Pins are left to the gateway itself.
fn catalog_of(connector: &Connector<'_>) -> Catalog {
    let config = connector.config;
    Catalog::preview(&config.entries, config.settings.max_name_length, |_| false)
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
