//! The shapes of definitions and content: the strictest of the TypeScript and Python SDKs' rules.

use super::shape::Shape::{
    self, Base64, Flag, Fraction, Integer, List, Object, OneOf, Record, Text, Timestamp,
};
use super::shape::{Field, optional, required};
use crate::catalog::Kind;

pub const ROLE: Shape = OneOf(&["user", "assistant"]);

const ICON: Shape = Record(&[&[
    required("src", Text),
    optional("mimeType", Text),
    optional("sizes", List(&Text)),
    optional("theme", OneOf(&["light", "dark"])),
]]);

const META: &[Field] = &[optional("_meta", Object)];

const DESCRIBED: &[Field] = &[
    optional("title", Text),
    optional("description", Text),
    optional("icons", List(&ICON)),
];

const NAMED: &[Field] = &[required("name", Text)];

const ANNOTATED: &[Field] = &[optional(
    "annotations",
    Record(&[&[
        optional("audience", List(&ROLE)),
        optional("priority", Fraction),
        optional("lastModified", Timestamp),
    ]]),
)];

const TOOL_HINTS: Shape = Record(&[&[
    optional("title", Text),
    optional("readOnlyHint", Flag),
    optional("destructiveHint", Flag),
    optional("idempotentHint", Flag),
    optional("openWorldHint", Flag),
]]);

const EXECUTION: Shape = Record(&[&[optional(
    "taskSupport",
    OneOf(&["required", "optional", "forbidden"]),
)]]);

const TOOL: &[Field] = &[
    optional("annotations", TOOL_HINTS),
    optional("execution", EXECUTION),
    optional("outputSchema", Object),
];

/// The root of a tool's schema, but for `type` and the values of `properties`.
pub const SCHEMA_ROOT: Shape = Record(&[&[
    optional("$schema", Text),
    optional("properties", Object),
    optional("required", List(&Text)),
]]);

const ARGUMENT: Shape = Record(&[
    NAMED,
    &[
        optional("title", Text),
        optional("description", Text),
        optional("required", Flag),
    ],
]);
const PROMPT: &[Field] = &[optional("arguments", List(&ARGUMENT))];

const LOCATED: &[Field] = &[required("uri", Text), optional("mimeType", Text)];
const SIZED: &[Field] = &[optional("size", Integer)];
const TEMPLATE: &[Field] = &[required("uriTemplate", Text), optional("mimeType", Text)];

/// A resource's `name` is left out here, since its URI can stand in for it.
pub fn definition(kind: Kind) -> Shape {
    match kind {
        Kind::Tools => Record(&[NAMED, DESCRIBED, META, TOOL]),
        Kind::Prompts => Record(&[NAMED, DESCRIBED, META, PROMPT]),
        Kind::Resources => Record(&[LOCATED, SIZED, DESCRIBED, META, ANNOTATED]),
        Kind::Templates => Record(&[TEMPLATE, DESCRIBED, META, ANNOTATED]),
    }
}

const TEXT: &[Field] = &[required("text", Text)];
const BLOB: &[Field] = &[required("blob", Base64)];
const MEDIA: &[Field] = &[required("data", Base64), required("mimeType", Text)];
const EMBEDDED: &[Field] = &[required("resource", Object)];

pub const TEXT_CONTENTS: Shape = Record(&[LOCATED, META, TEXT]);
pub const BLOB_CONTENTS: Shape = Record(&[LOCATED, META, BLOB]);

pub const CONTENT_TYPE: Shape = Record(&[&[required(
    "type",
    OneOf(&["text", "image", "audio", "resource", "resource_link"]),
)]]);

/// The shape of a block of content with a known `type`.
pub fn content(of_type: &str) -> Shape {
    match of_type {
        "text" => Record(&[TEXT, ANNOTATED, META]),
        "resource" => Record(&[EMBEDDED, ANNOTATED, META]),
        "resource_link" => Record(&[NAMED, LOCATED, SIZED, DESCRIBED, ANNOTATED, META]),
        _ => Record(&[MEDIA, ANNOTATED, META]),
    }
}

pub const TOOL_RESULT: Shape = Record(&[
    META,
    &[
        optional("content", List(&Object)),
        optional("structuredContent", Object),
        optional("isError", Flag),
    ],
]);
const MESSAGE: Shape = Record(&[&[required("role", ROLE), required("content", Object)]]);
pub const PROMPT_RESULT: Shape = Record(&[
    META,
    &[
        required("messages", List(&MESSAGE)),
        optional("description", Text),
    ],
]);
pub const READ_RESULT: Shape = Record(&[META, &[required("contents", List(&Object))]]);
