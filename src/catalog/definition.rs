//! What one definition says and what is wrong with it, whatever the config. This is the costly part
//! of building a catalog, so it is done once for each list, and for a long one on another thread.

use super::items::digest;
use super::repair::{self, ApiRule, Repair};
use super::{Kind, uri_fields};
use crate::wire::Json;

pub struct Definition {
    /// The server's name for a tool or prompt; the URI of a resource or template.
    pub original: String,
    /// `original` as the JSON string that the server sent.
    pub original_json: Box<str>,
    /// An error if it must be withheld.
    pub repair: Result<Repair, String>,
    pub broken_api_rules: Vec<(ApiRule, String)>,
    /// Its own URI, and those of its MCP App.
    pub uris: Vec<String>,
    pub uses_tasks: bool,
    /// A tool that an MCP App calls, and that is not for the model.
    pub is_app_only: bool,
    pub is_read_only: bool,
    pub digest: u64,
}

impl Definition {
    /// None if it has no name or URI.
    pub fn read(kind: Kind, sent: &str) -> Option<Self> {
        let definition = Json::parse(sent)?;
        let identity = definition.get(kind.identity())?;
        let original = identity.as_str().filter(|name| !name.is_empty())?;
        let (repair, is_tool) = (repair::repair(kind, definition), kind == Kind::Tools);
        let broken_api_rules = match &repair {
            Ok(Repair { text, .. }) if is_tool => {
                let repaired = text.as_deref().and_then(Json::parse);
                repair::broken_api_rules(repaired.unwrap_or(definition))
            }
            _ => Vec::new(),
        };
        let uris = uri_fields::of_definition(kind, definition);
        Some(Self {
            original: original.into_owned(),
            original_json: identity.raw().into(),
            repair,
            broken_api_rules,
            uris: uris.filter_map(Json::as_str).map(Into::into).collect(),
            uses_tasks: is_tool && definition.get("execution").is_some(),
            is_app_only: is_tool && is_app_only(definition),
            is_read_only: (definition.at(&["annotations", "readOnlyHint"]))
                .is_some_and(Json::is_true),
            digest: digest(sent),
        })
    }
}

fn is_app_only(tool: Json<'_>) -> bool {
    let visibility = tool.at(&["_meta", "ui", "visibility"]);
    visibility.is_some_and(|to| to.is_array() && !to.items().any(|one| one.is("model")))
}
