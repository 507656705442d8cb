//! geek-memo's tools, resources and prompt, as a model reads them.

use rmcp::model::{JsonObject, Prompt, Resource, Tool, ToolAnnotations};
use serde_json::json;

use super::document::Document;
use crate::diagnose::Diagnosis;

pub const READ: &str = "read_memo";
pub const APPEND: &str = "append_memo";
pub const REWRITE: &str = "rewrite_memo";
pub const REVIEW: &str = "daily_review";
pub const ENTRY: &str = "entry";
pub const NEW_CONTENT: &str = "new_content";

pub fn tools() -> Vec<Tool> {
    let local = |title: &str| ToolAnnotations::with_title(title).open_world(false);
    let edits = |title: &str| local(title).read_only(false).idempotent(false);
    vec![
        Tool::new(READ, "Read the user's whole memo (memo.md).", schema(None))
            .annotate(local("Read the memo").read_only(true)),
        Tool::new(
            APPEND,
            "Add one note to the end of the user's memo, as a `- entry` line. The rest stays as it is.",
            schema(Some((ENTRY, "The text of the note"))),
        )
        .annotate(edits("Add to the memo").destructive(false)),
        Tool::new(
            REWRITE,
            "Replace EVERYTHING in the user's memo with new_content. Whatever new_content leaves out \
             is removed, so read the memo first and get the user's confirmation. The old text is \
             backed up. Refused if the memo has changed since you read it.",
            schema(Some((NEW_CONTENT, "The whole new memo, in Markdown"))),
        )
        .annotate(edits("Replace the memo").destructive(true)),
    ]
}

/// The schema of a tool that takes one string, given by name and description, or nothing.
fn schema(parameter: Option<(&str, &str)>) -> JsonObject {
    rmcp::model::object(match parameter {
        None => json!({ "type": "object", "properties": {} }),
        Some((name, description)) => json!({
            "type": "object",
            "properties": { name: { "type": "string", "description": description } },
            "required": [name],
        }),
    })
}

pub fn resource(document: &Document) -> Resource {
    Resource::new(document.uri, document.name)
        .with_description(document.description)
        .with_mime_type(document.mime_type)
}

pub fn review_prompt() -> Prompt {
    let description = "Polish the memo in the user's own style, and save it once they agree";
    Prompt::new(REVIEW, Some(description), None).with_title("Daily review")
}

/// One plain message, since not every host shows resources that are embedded in a prompt.
pub fn review_request(profile: &str, profile_fault: Option<Diagnosis>, memo: &str) -> String {
    let (profile, memo) = (profile.trim_end(), memo.trim_end());
    let profile_note = profile_fault.map_or_else(String::new, |fault| {
        format!("Make what you can of my profile, and remind me of this: {fault}\n\n")
    });
    format!(
        "Help me review my memo. Here are my profile and the memo.\n\n\
         <profile>\n{profile}\n</profile>\n\n<memo>\n{memo}\n</memo>\n\n{profile_note}\
         1. Polish the memo in my style: use the profile's `tone`, write code in its `language` \
         (a programming language), and bring out what serves its `learning_goal`. Keep every fact, \
         and keep the human language that I wrote in.\n\
         2. Show me the whole polished memo, and ask whether to save it.\n\
         3. Only after I confirm, call the `{REWRITE}` tool (its name may have a prefix) with the \
         whole text. It replaces everything in the memo."
    )
}
