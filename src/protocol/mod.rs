//! Methods, versions, capabilities and translation between eras. No I/O.

pub mod capabilities;
pub mod compose;
mod diagnosis;
mod id_map;
pub mod ids;
mod open_requests;
pub mod resources;
pub mod translate;

pub use diagnosis::{Diagnosis, Retry};
pub use id_map::IdMap;
pub use open_requests::{MAX_OPEN_REQUESTS, OpenRequests};

use serde::{Deserialize, Serialize};

use crate::wire::{Json, Message};

pub const MODERN: &str = "2026-07-28";
pub const LATEST_LEGACY: &str = "2025-11-25";
/// Newest first.
pub const LEGACY_VERSIONS: [&str; 4] = [LATEST_LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"];

pub fn supported_versions() -> Vec<&'static str> {
    std::iter::once(MODERN).chain(LEGACY_VERSIONS).collect()
}

/// Our `serverInfo` for hosts, and our `clientInfo` where no host has given its own.
pub const OUR_INFO: &str = concat!(
    r#"{"name":"trunkline","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// The revisions with an `initialize` handshake.
    #[default]
    Legacy,
    /// The stateless revision.
    Modern,
}

/// Keys of `_meta`.
pub mod meta {
    pub const PROGRESS_TOKEN: &str = "progressToken";
    pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
}

/// The id of the task that a message belongs to.
#[inline]
pub fn related_task<'a>(message: &Message<'a>) -> Option<Json<'a>> {
    message.meta?.at(&[meta::RELATED_TASK, "taskId"])
}

/// The task that a reply creates: in the modern era the result itself, and before that its `task`.
#[inline]
pub fn created_task<'a>(reply: &Message<'a>) -> Option<Json<'a>> {
    match reply.result_type {
        Some(kind) => reply.result.filter(|_| kind.is("task")),
        None => reply.task,
    }
}

/// JSON-RPC error codes.
pub mod code {
    use rmcp::model::ErrorCode;

    pub const PARSE_ERROR: i64 = ErrorCode::PARSE_ERROR.0 as i64;
    pub const INVALID_REQUEST: i64 = ErrorCode::INVALID_REQUEST.0 as i64;
    pub const METHOD_NOT_FOUND: i64 = ErrorCode::METHOD_NOT_FOUND.0 as i64;
    pub const INVALID_PARAMS: i64 = ErrorCode::INVALID_PARAMS.0 as i64;
    pub const INTERNAL_ERROR: i64 = ErrorCode::INTERNAL_ERROR.0 as i64;
    pub const HEADER_MISMATCH: i64 = ErrorCode::HEADER_MISMATCH.0 as i64;
    pub const MISSING_CAPABILITY: i64 = ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY.0 as i64;
    pub const UNSUPPORTED_VERSION: i64 = ErrorCode::UNSUPPORTED_PROTOCOL_VERSION.0 as i64;
    /// Legacy only.
    pub const RESOURCE_NOT_FOUND: i64 = ErrorCode::RESOURCE_NOT_FOUND.0 as i64;
    /// Legacy only.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
}

/// The severity of a log message. Lower is more verbose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(u8);

impl LogLevel {
    pub const INFO: Self = Self(1);
    const NAMES: [&str; 8] = [
        "debug",
        "info",
        "notice",
        "warning",
        "error",
        "critical",
        "alert",
        "emergency",
    ];

    pub fn parse(level: crate::wire::Json<'_>) -> Option<Self> {
        let rank = Self::NAMES.iter().position(|name| level.is(name))?;
        Some(Self(rank as u8))
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[usize::from(self.0)]
    }
}
