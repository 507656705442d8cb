//! The shapes of definitions and content: the strictest of the TypeScript and Python SDKs' rules.

use super::shape::Field::{self, Optional, Required};
use super::shape::Shape::{
    self, Base64, Flag, Fraction, Integer, List, Object, OneOf, Record, Text, Timestamp,
};
use crate::catalog::Kind;

pub const ROLE: Shape = OneOf(&["user", "assistant"]);

const ICON: Shape = Record(&[&[
    Required("src", Text),
    Optional("mimeType", Text),
    Optional("sizes", List(&Text)),
    Optional("theme", OneOf(&["light", "dark"])),
]]);

const META: &[Field] = &[Optional("_meta", Object)];

const TITLED: &[Field] = &[Optional("title", Text), Optional("description", Text)];
const ICONS: &[Field] = &[Optional("icons", List(&ICON))];

const NAMED: &[Field] = &[Required("name", Text)];

const ANNOTATED: &[Field] = &[Optional(
    "annotations",
    Record(&[&[
        Optional("audience", List(&ROLE)),
        Optional("priority", Fraction),
        Optional("lastModified", Timestamp),
    ]]),
)];

const TOOL_HINTS: Shape = Record(&[&[
    Optional("title", Text),
    Optional("readOnlyHint", Flag),
    Optional("destructiveHint", Flag),
    Optional("idempotentHint", Flag),
    Optional("openWorldHint", Flag),
]]);

const EXECUTION: Shape = Record(&[&[Optional(
    "taskSupport",
    OneOf(&["required", "optional", "forbidden"]),
)]]);

const TOOL: &[Field] = &[
    Optional("annotations", TOOL_HINTS),
    Optional("execution", EXECUTION),
    Optional("outputSchema", Object),
];

/// The root of a tool's schema, but for `type` and the values of `properties`.
pub const SCHEMA_ROOT: Shape = Record(&[&[
    Optional("$schema", Text),
    Optional("properties", Object),
    Optional("required", List(&Text)),
]]);

const ARGUMENT: Shape = Record(&[NAMED, TITLED, &[Optional("required", Flag)]]);
const PROMPT: &[Field] = &[Optional("arguments", List(&ARGUMENT))];

const LOCATED: &[Field] = &[Required("uri", Text), Optional("mimeType", Text)];
const SIZED: &[Field] = &[Optional("size", Integer)];
const TEMPLATE: &[Field] = &[Required("uriTemplate", Text), Optional("mimeType", Text)];

/// A resource's `name` is left out here, since its URI can stand in for it.
pub fn definition(kind: Kind) -> Shape {
    match kind {
        Kind::Tools => Record(&[NAMED, TITLED, ICONS, META, TOOL]),
        Kind::Prompts => Record(&[NAMED, TITLED, ICONS, META, PROMPT]),
        Kind::Resources => Record(&[LOCATED, SIZED, TITLED, ICONS, META, ANNOTATED]),
        Kind::Templates => Record(&[TEMPLATE, TITLED, ICONS, META, ANNOTATED]),
    }
}

const TEXT: &[Field] = &[Required("text", Text)];
const BLOB: &[Field] = &[Required("blob", Base64)];
const MEDIA: &[Field] = &[Required("data", Base64), Required("mimeType", Text)];
const EMBEDDED: &[Field] = &[Required("resource", Object)];

pub const TEXT_CONTENTS: Shape = Record(&[LOCATED, META, TEXT]);
pub const BLOB_CONTENTS: Shape = Record(&[LOCATED, META, BLOB]);

pub const CONTENT_TYPE: Shape = Record(&[&[Required(
    "type",
    OneOf(&["text", "image", "audio", "resource", "resource_link"]),
)]]);

/// The shape of a block of content with a known `type`.
pub fn content(of_type: &str) -> Shape {
    match of_type {
        "text" => Record(&[TEXT, ANNOTATED, META]),
        "resource" => Record(&[EMBEDDED, ANNOTATED, META]),
        "resource_link" => Record(&[NAMED, LOCATED, SIZED, TITLED, ICONS, ANNOTATED, META]),
        _ => Record(&[MEDIA, ANNOTATED, META]),
    }
}

const TOOL_RESULT: &[Field] = &[
    Optional("content", List(&Object)),
    Optional("structuredContent", Object),
    Optional("isError", Flag),
];
const MESSAGE: Shape = Record(&[&[Required("role", ROLE), Required("content", Object)]]);
const PROMPT_RESULT: &[Field] = &[
    Required("messages", List(&MESSAGE)),
    Optional("description", Text),
];
const READ_RESULT: &[Field] = &[Required("contents", List(&Object))];

pub fn result(kind: Kind) -> Shape {
    match kind {
        Kind::Tools => Record(&[META, TOOL_RESULT]),
        Kind::Prompts => Record(&[META, PROMPT_RESULT]),
        Kind::Resources | Kind::Templates => Record(&[META, READ_RESULT]),
    }
}
