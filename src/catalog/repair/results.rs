//! Finds what hosts reject in a result. The gateway passes results as they are; `call` reports.

use super::rules;
use super::shape::{Repairs, Shape};
use crate::catalog::Kind;
use crate::wire::Json;

/// The faults in the result of calling a tool, getting a prompt or reading a resource.
pub fn result_faults(kind: Kind, result: Json<'_>, definition: Option<Json<'_>>) -> Vec<String> {
    let mut check = Check(Repairs::of(result));
    check.shape(rules::result(kind), result, "result");
    let key = match kind {
        Kind::Tools => "content",
        Kind::Prompts => "messages",
        Kind::Resources | Kind::Templates => "contents",
    };
    for (at, part) in result.items_of(key).enumerate() {
        let path = format!("result.{key}[{at}]");
        match (kind, part.get("content")) {
            (Kind::Tools, _) => check.block(part, &path),
            (Kind::Prompts, Some(block)) => check.block(block, &format!("{path}.content")),
            (Kind::Prompts, None) => {}
            (Kind::Resources | Kind::Templates, _) => check.contents(part, &path),
        }
    }
    let has_schema = definition.is_some_and(|tool| tool.get("outputSchema").is_some());
    let failed = result.get("isError").is_some_and(Json::is_true);
    if kind == Kind::Tools && has_schema && !failed && result.get("structuredContent").is_none() {
        let flaw = "`result.structuredContent` is missing, though the tool has an outputSchema";
        check.0.flaws.push(flaw.into());
    }
    check.0.flaws
}

/// Only the flaws are used: the changes are never applied.
struct Check<'a>(Repairs<'a>);

impl Check<'_> {
    /// Whether the value is valid enough to look further into.
    fn shape(&mut self, shape: Shape, value: Json<'_>, path: &str) -> bool {
        if let Some(flaw) = shape.flaw(value, path) {
            self.0.flaws.push(flaw);
            return false;
        }
        self.0.prune(shape, value, path);
        true
    }

    fn block(&mut self, block: Json<'_>, path: &str) {
        if !block.is_object() || !self.shape(rules::CONTENT_TYPE, block, path) {
            return;
        }
        let of_type = block.text("type").unwrap_or_default();
        self.shape(rules::content(&of_type), block, path);
        if let Some(resource) = block.get("resource").filter(|_| of_type == "resource") {
            self.contents(resource, &format!("{path}.resource"));
        }
    }

    fn contents(&mut self, part: Json<'_>, path: &str) {
        let is_blob = part.get("blob").is_some() && !part.get("text").is_some_and(Json::is_string);
        let shape = match is_blob {
            true => rules::BLOB_CONTENTS,
            false => rules::TEXT_CONTENTS,
        };
        if part.is_object() {
            self.shape(shape, part, path);
        }
    }
}
