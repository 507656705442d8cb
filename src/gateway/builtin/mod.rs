//! The tools that the gateway itself offers: status, search, the call of a found tool, and the
//! reading of a saved result.

mod indexer;
mod search;

use serde_json::json;

pub use self::indexer::Indexer;
pub use self::search::{Search, search_result};
use super::guards::{PageRequest, RESULT_TOOL};
use super::routing::{Routable, Routed, Router};
use super::session::Answer;
use super::status::Snapshot;
use crate::catalog::{Catalog, Route};
use crate::protocol::compose;
use crate::redact::Redactor;
use crate::wire::{Json, Message, compact};

const STATUS: &str = "trunkline_status";
const SEARCH: &str = "trunkline_search";
const CALL: &str = "trunkline_call";
const READ: &str = "trunkline_read";

/// Which tools one of our call tools runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Any,
    ReadOnly,
}

pub enum Builtin {
    Status,
    Search,
    Call(Reach),
    Result,
}

impl Builtin {
    pub fn named(name: &str, catalog: &Catalog) -> Option<Self> {
        match name {
            STATUS => Some(Self::Status),
            SEARCH if catalog.uses_search() => Some(Self::Search),
            CALL if catalog.uses_search() => Some(Self::Call(Reach::Any)),
            READ if catalog.uses_search() => Some(Self::Call(Reach::ReadOnly)),
            RESULT_TOOL if catalog.caps_results() => Some(Self::Result),
            _ => None,
        }
    }
}

/// Adds our tools to an open JSON array.
pub fn write_definitions(catalog: &Catalog, list: &mut String) {
    let mut tools = vec![json!({
        "name": STATUS,
        "description": "Shows each MCP server behind this gateway: its state, its last failure with a hint, and where the transcript is. Use it when a tool is missing or fails.",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })];
    if catalog.uses_search() {
        tools.push(Search::definition(catalog));
        let schema = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The tool's name, exactly as the search gave it."},
                "arguments": {"type": "object", "description": "Arguments that fit the tool's inputSchema.", "additionalProperties": true},
            },
            "required": ["name"],
        });
        tools.push(json!({
            "name": READ,
            "description": format!("Runs a read-only tool that {SEARCH} found, and refuses any other. Prefer it to {CALL}."),
            "inputSchema": schema,
            "annotations": {"readOnlyHint": true, "openWorldHint": true},
        }));
        tools.push(json!({
            "name": CALL,
            "description": format!("Runs a tool that {SEARCH} found. That tool may change or delete things."),
            "inputSchema": schema,
            "annotations": {"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true},
        }));
    }
    tools.extend(catalog.caps_results().then(PageRequest::definition));
    for tool in tools {
        *list += if list.ends_with('[') { "" } else { "," };
        *list += &tool.to_string();
    }
}

/// It has the servers' `instructions` if the host was given only a part of them.
/// Those are the servers' own words to the model, so only our part is masked.
pub fn status(snapshot: &Snapshot, instructions: Option<String>, redactor: &Redactor) -> String {
    let mut text = redactor.text(&snapshot.to_string()).into_owned();
    let mut data = redactor.json(&json!(snapshot).to_string()).into_owned();
    if let Some(whole) = instructions {
        text += &format!("\n# The servers' instructions\n\n{whole}");
        data.insert_str(
            data.len() - 1,
            &format!(r#","instructions":{}"#, json!(whole)),
        );
    }
    structured(&text, &data)
}

/// Gives the request the arguments of the tool that it names, and returns that tool's route.
pub fn call<'a>(
    router: &Router<'a>,
    request: &mut Routable<'_>,
    reach: Reach,
) -> Routed<&'a Route> {
    let arguments = arguments_of(request.message);
    let Some(name) = arguments.text("name") else {
        let why = format!("Give the `name` of a tool that {SEARCH} found.");
        return Err(Answer::Failure(why).into());
    };
    let inner = arguments.get("arguments").filter(|inner| !inner.is_null());
    let inner = inner.unwrap_or(Json::EMPTY_OBJECT);
    // Models often write an object that has no schema as a string.
    let inner = inner.as_str().unwrap_or(inner.raw().into());
    if !Json::parse(&inner).is_some_and(Json::is_object) {
        return Err(Answer::failure("`arguments` must be an object.").into());
    }
    let route = router.catalog.tool(&name);
    let route = route.ok_or_else(|| router.missing("tool", &name, Answer::failure))?;
    if route.is_app_only {
        let why = format!("`{name}` is for its server's app alone, and cannot be run here.");
        return Err(Answer::Failure(why).into());
    }
    // The host approves listed tools one by one, which this must not get around.
    if route.listed {
        let why = format!("`{name}` is in the list of tools. Call it directly.");
        return Err(Answer::Failure(why).into());
    }
    if reach == Reach::ReadOnly && !route.is_read_only {
        let why = format!("`{name}` is not marked read-only. Run it with {CALL}.");
        return Err(Answer::Failure(why).into());
    }
    let inner = compact(&inner).into_owned();
    request.edits.replace(arguments, inner);
    Ok(route)
}

pub fn arguments_of<'a>(request: &Message<'a>) -> Json<'a> {
    request.param("arguments").unwrap_or(Json::EMPTY_OBJECT)
}

fn structured(text: &str, data: &str) -> String {
    compose::text_result(text, &format!(r#","structuredContent":{data}"#))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Member, ServerKey};
    use crate::config::Exposure;

    #[test]
    fn the_search_tools_exist_only_while_a_server_is_behind_search() {
        for (search, expected) in [
            (false, &[STATUS][..]),
            (true, &[STATUS, SEARCH, READ, CALL]),
        ] {
            let exposure = Exposure {
                search,
                ..Exposure::default()
            };
            let member = Member {
                key: ServerKey(0),
                id: "s".into(),
                prefix: None,
                exposure,
            };
            let (mut catalog, mut list) = (Catalog::new(), "[".to_owned());
            catalog.configure(vec![member], 64);
            write_definitions(&catalog, &mut list);
            let tools: Vec<serde_json::Value> = serde_json::from_str(&(list + "]")).unwrap();
            assert!(tools.iter().map(|tool| &tool["name"]).eq(expected));
            assert_eq!(Builtin::named(CALL, &catalog).is_some(), search);
        }
    }
}
