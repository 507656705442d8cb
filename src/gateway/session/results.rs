//! The results that describe the gateway itself: `initialize`, `server/discover` and the lists.

use crate::catalog::{Catalog, Kind};
use crate::known_hosts::Host;
use crate::protocol::translate::NO_CACHING;
use crate::protocol::{
    Era, LATEST_LEGACY, LEGACY_VERSIONS, OUR_INFO, capabilities, meta, supported_versions,
};
use crate::wire::{Message, quote};

/// The servers' instructions, cut to what this host keeps. `None` if it keeps them all.
pub fn cut_instructions(catalog: &Catalog, host: Option<&Host>) -> Option<String> {
    (catalog.instructions()).cut_to(host?.client.instructions_limit?)
}

pub fn instructions_for(catalog: &Catalog, host: Option<&Host>) -> String {
    cut_instructions(catalog, host).unwrap_or_else(|| catalog.instructions().whole())
}

pub fn initialize_result(request: &Message<'_>, instructions: &str) -> String {
    format!(
        r#"{{"protocolVersion":"{}","capabilities":{},"serverInfo":{OUR_INFO}{}}}"#,
        negotiated_version(request),
        capabilities::ours(Era::Legacy),
        instructions_member(instructions)
    )
}

pub fn discover_result(instructions: &str) -> String {
    format!(
        r#"{{"supportedVersions":{},"capabilities":{},"_meta":{{"{}":{OUR_INFO}}}{},{NO_CACHING}}}"#,
        serde_json::Value::from(supported_versions()),
        capabilities::ours(Era::Modern),
        meta::SERVER_INFO,
        instructions_member(instructions)
    )
}

/// `write_items` adds to an open JSON array.
pub fn list_result(kind: Kind, era: Era, write_items: impl FnOnce(&mut String)) -> String {
    let mut result = format!(r#"{{"{}":["#, kind.field());
    write_items(&mut result);
    match era {
        Era::Legacy => result + "]}",
        Era::Modern => {
            result
                + &format!(
                    r#"],"_meta":{{"{}":{OUR_INFO}}},{NO_CACHING}}}"#,
                    meta::SERVER_INFO
                )
        }
    }
}

/// The host's version if we speak it, else our latest that has a handshake.
pub(super) fn negotiated_version(initialize: &Message<'_>) -> &'static str {
    let asked = initialize.param("protocolVersion");
    let is_asked = |version: &&str| asked.is_some_and(|asked| asked.is(version));
    LEGACY_VERSIONS
        .into_iter()
        .find(is_asked)
        .unwrap_or(LATEST_LEGACY)
}

fn instructions_member(instructions: &str) -> String {
    match instructions {
        "" => String::new(),
        _ => format!(r#","instructions":{}"#, quote(instructions)),
    }
}
