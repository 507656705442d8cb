//! The tools that the gateway itself offers.

use serde_json::json;

use super::Gateway;
use crate::protocol::compose;
use crate::wire::{Json, Message, Splice};

const STATUS: &str = "trunkline_status";
const SEARCH: &str = "trunkline_search";
const CALL: &str = "trunkline_call";
const USUAL_MATCHES: u64 = 5;
const MOST_MATCHES: u64 = 50;

impl Gateway {
    /// Adds them to an open JSON array.
    pub(super) fn write_own_tools(&self, list: &mut String) {
        let read_only = json!({"readOnlyHint": true, "openWorldHint": false});
        let mut tools = vec![json!({
            "name": STATUS,
            "description": "Shows each MCP server behind this gateway: its state, its last failure with a hint, and where the transcript is. Use it when a tool is missing or fails.",
            "inputSchema": {"type": "object", "properties": {}},
            "annotations": read_only,
        })];
        if self.catalog.uses_search() {
            let servers: Vec<&str> = self
                .catalog
                .searchable()
                .into_iter()
                .map(|(id, _)| id)
                .collect();
            tools.push(json!({
                "name": SEARCH,
                "description": format!(
                    "Finds tools that are not in this list, from these servers: {}. Returns the best matches with their names and full schemas. Run one with {CALL}.",
                    servers.join(", ")
                ),
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "query": {"type": "string", "description": "The task, in a few words."},
                        "limit": {"type": "integer", "minimum": 1, "maximum": MOST_MATCHES, "default": USUAL_MATCHES},
                    },
                    "required": ["query"],
                },
                "annotations": read_only,
            }));
            tools.push(json!({
                "name": CALL,
                "description": format!("Runs a tool that {SEARCH} found. That tool may change or delete things."),
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "name": {"type": "string", "description": "The tool's name, exactly as the search gave it."},
                        "arguments": {"type": "object", "description": "Arguments that fit the tool's inputSchema.", "additionalProperties": true},
                    },
                    "required": ["name"],
                },
                "annotations": {"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true},
            }));
        }
        for tool in tools {
            *list += if list.ends_with('[') { "" } else { "," };
            *list += &tool.to_string();
        }
    }

    /// Returns `false` when the name is not one of ours.
    pub(super) fn call_own_tool(&mut self, number: u64, name: &str, request: &Message<'_>) -> bool {
        let arguments = request.param("arguments").unwrap_or(Json::EMPTY_OBJECT);
        match name {
            STATUS => self.report_status(number),
            SEARCH if self.catalog.uses_search() => self.search(number, arguments, request),
            CALL if self.catalog.uses_search() => self.call_found_tool(number, arguments, request),
            _ => return false,
        }
        true
    }

    fn report_status(&mut self, number: u64) {
        let snapshot = self.full_snapshot();
        let data = serde_json::to_string(&snapshot).unwrap_or_default();
        let redactor = &self.context.redactor;
        let more = format!(r#","structuredContent":{}"#, redactor.json(&data));
        let result = compose::text_result(&redactor.text(&snapshot.to_string()), &more);
        self.answer(number, &result);
    }

    fn search(&mut self, number: u64, arguments: Json<'_>, request: &Message<'_>) {
        let Some(query) = arguments
            .text("query")
            .filter(|query| !query.trim().is_empty())
        else {
            return self.fail_with_text(number, "Give a `query`: the task, in a few words.");
        };
        if self.startup.is_running() {
            return self.wait_for_startup(number, request);
        }
        let limit = arguments
            .get("limit")
            .and_then(Json::as_u64)
            .unwrap_or(USUAL_MATCHES);
        let found = format!(
            r#"{{"tools":{}}}"#,
            self.catalog
                .search(&query, limit.clamp(1, MOST_MATCHES) as usize)
        );
        self.answer(
            number,
            &compose::text_result(&found, &format!(r#","structuredContent":{found}"#)),
        );
        self.roster
            .servers()
            .for_each(|server| server.refresh(crate::catalog::Kind::Tools));
    }

    fn call_found_tool(&mut self, number: u64, arguments: Json<'_>, request: &Message<'_>) {
        let (Some(name), Some(own_name)) = (arguments.text("name"), request.name) else {
            return self.fail_with_text(
                number,
                &format!("Give the `name` of a tool that {SEARCH} found."),
            );
        };
        // Models often write an object that has no schema as a string.
        let inner = arguments
            .get("arguments")
            .filter(|inner| !inner.is_null())
            .unwrap_or(Json::EMPTY_OBJECT);
        let inner = inner.as_str().unwrap_or(inner.raw().into());
        if !Json::parse(&inner).is_some_and(Json::is_object) {
            return self.fail_with_text(number, "`arguments` must be an object.");
        }
        match self.catalog.tool(&name) {
            // The host approves listed tools one by one, which this must not get around.
            Some(route) if route.listed => self.fail_with_text(
                number,
                &format!("`{name}` is in the list of tools. Call it directly."),
            ),
            Some(route) => {
                let (server, mut edits) = (route.server, Splice::new(request.text));
                edits.replace(own_name, String::from(&*route.original));
                edits.replace(arguments, crate::wire::compact(&inner));
                self.forward(number, server, request, edits);
            }
            None => {
                if !self.settle_unrouted(number, &name, request) {
                    let why = self.no_such("tool", &name);
                    self.fail_with_text(number, &why);
                }
            }
        }
    }
}
