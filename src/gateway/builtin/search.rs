//! `trunkline_search`: its definition, its arguments and its result.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{CALL, READ, SEARCH, STATUS, structured};
use crate::catalog::{Catalog, Kind, ServerKey};
use crate::gateway::session::Answer;
use crate::wire::{Json, quote};

const DEFAULT_MATCHES: u64 = 5;
const MAX_MATCHES: u64 = 50;
const MAX_NAMES_IN_HINT: usize = 200;

pub struct Search {
    pub query: String,
    pub limit: usize,
    pub server: Option<ServerKey>,
}

impl Search {
    pub(super) fn definition(catalog: &Catalog) -> Value {
        let servers: Vec<&str> = catalog.searchable().into_iter().map(|(id, _)| id).collect();
        json!({
            "name": SEARCH,
            "description": format!(
                "Finds tools that are not in this list, from these servers: {}. Returns the best matches with their names and full schemas. Run one with {READ} if it is read-only, else with {CALL}.",
                servers.join(", ")
            ),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "The task, in a few words."},
                    "server": {"type": "string", "description": "Search only this one of the servers."},
                    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_MATCHES, "default": DEFAULT_MATCHES},
                },
                "required": ["query"],
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        })
    }

    /// With a server, the query may be missing: the hint then names that server's tools.
    pub fn parse(arguments: Json<'_>, catalog: &Catalog) -> Result<Self, Answer> {
        let named = arguments
            .get("server")
            .filter(|it| !it.is_null() && !it.is(""));
        let find = |named: Json<'_>| {
            let found = named
                .as_str()
                .and_then(|it| catalog.searchable_server(it.trim()));
            found.ok_or_else(|| {
                let servers = servers(catalog);
                Answer::Failure(format!(
                    "`server` must be one of: {servers}. Any other server's tools are in the list already."
                ))
            })
        };
        let server = named.map(find).transpose()?;
        let query = arguments.text("query").unwrap_or_default();
        if query.trim().is_empty() && server.is_none() {
            return Err(Answer::failure("Give a `query`: the task, in a few words."));
        }
        let limit = arguments.get("limit").and_then(Json::as_u64);
        Ok(Self {
            query: query.into_owned(),
            limit: limit.unwrap_or(DEFAULT_MATCHES).clamp(1, MAX_MATCHES) as usize,
            server,
        })
    }
}

pub fn search_result(catalog: &Catalog, names: &[String], server: Option<ServerKey>) -> String {
    let found = match catalog.found(names) {
        none if none == "[]" => {
            format!(r#"{{"tools":[],"hint":{}}}"#, quote(&hint(catalog, server)))
        }
        tools => format!(
            r#"{{"tools":{tools},"runWith":{}}}"#,
            run_with(catalog, names)
        ),
    };
    structured(&found, &found)
}

/// The found tools, under the call tool that each is best run with.
fn run_with(catalog: &Catalog, names: &[String]) -> Value {
    let mut groups = IndexMap::<&str, Vec<&str>>::new();
    for name in names {
        if let Some(route) = catalog.tool(name).filter(|route| !route.listed) {
            let tool = if route.is_read_only { READ } else { CALL };
            groups.entry(tool).or_default().push(name);
        }
    }
    Value::from_iter(groups)
}

fn hint(catalog: &Catalog, server: Option<ServerKey>) -> String {
    let Some(server) = server else {
        return format!(
            "Nothing matched, and tools that are in the list already are not searched. Try other words, such as a verb and its object, or give only a `server` to see its tools' names: {}.",
            servers(catalog)
        );
    };
    let shown = catalog.shown(server, Kind::Tools);
    let unlisted = shown.iter().filter(|tool| !tool.listed);
    let names = Vec::from_iter(unlisted.filter_map(|it| Json::parse(&it.definition)?.text("name")));
    let first = names[..names.len().min(MAX_NAMES_IN_HINT)].join(", ");
    match names.len().saturating_sub(MAX_NAMES_IN_HINT) {
        _ if names.is_empty() => {
            format!("This server has no tools to search now. {STATUS} shows its state.")
        }
        0 => format!("Search for one of this server's tools by its name: {first}."),
        more => {
            format!("Search for one of this server's tools by its name: {first}, and {more} more.")
        }
    }
}

fn servers(catalog: &Catalog) -> String {
    let described = |(id, count)| match count {
        1 => format!("{id} (1 tool)"),
        _ => format!("{id} ({count} tools)"),
    };
    Vec::from_iter(catalog.searchable().into_iter().map(described)).join(", ")
}
