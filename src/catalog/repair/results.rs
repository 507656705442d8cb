//! Finds what hosts reject in a result. The gateway passes results as they are; `call` reports.

use super::rules;
use super::shape::Shape;
use crate::catalog::Kind;
use crate::wire::{Json, Splice};

/// The faults in the result of calling a tool, getting a prompt or reading a resource.
pub fn result_faults(kind: Kind, result: Json<'_>, definition: Option<Json<'_>>) -> Vec<String> {
    let mut check = Check(Vec::new());
    let list = |key| result.items_of(key).enumerate();
    match kind {
        Kind::Tools => {
            check.shape(rules::TOOL_RESULT, result, "result");
            list("content")
                .for_each(|(at, block)| check.block(block, &format!("result.content[{at}]")));
            let has_output_schema =
                definition.is_some_and(|tool| tool.get("outputSchema").is_some());
            let failed = result.get("isError").is_some_and(Json::is_true);
            if has_output_schema && !failed && result.get("structuredContent").is_none() {
                check.0.push(
                    "`result.structuredContent` is missing, though the tool has an outputSchema"
                        .into(),
                );
            }
        }
        Kind::Prompts => {
            check.shape(rules::PROMPT_RESULT, result, "result");
            for (at, message) in list("messages") {
                if let Some(block) = message.get("content") {
                    check.block(block, &format!("result.messages[{at}].content"));
                }
            }
        }
        Kind::Resources | Kind::Templates => {
            check.shape(rules::READ_RESULT, result, "result");
            list("contents")
                .for_each(|(at, part)| check.contents(part, &format!("result.contents[{at}]")));
        }
    }
    check.0
}

struct Check(Vec<String>);

impl Check {
    /// Whether the value is valid enough to look further into.
    fn shape(&mut self, shape: Shape, value: Json<'_>, path: &str) -> bool {
        let flaw = shape.flaw(value, path);
        let is_valid = flaw.is_none();
        self.0.extend(flaw);
        if is_valid {
            shape.prune(value, path, &mut Splice::new(value.raw()), &mut self.0);
        }
        is_valid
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
