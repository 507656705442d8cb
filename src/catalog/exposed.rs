//! A server's definitions as the host sees them, and fingerprints that tell when that changes.

use super::items::{Item, digest};
use super::server_catalog::ServerCatalog;
use super::uris::UriResolver;
use super::{Kind, uri_fields};
use crate::protocol::Era;
use crate::wire::{Splice, quote};

/// A definition under its exposed name, or None if a host of that era could not use it.
pub fn definition(
    uris: UriResolver<'_>,
    server: &ServerCatalog,
    kind: Kind,
    item: &Item,
    host: Option<Era>,
) -> Option<String> {
    let definition = server.definition(kind, item)?;
    let mut splice = Splice::new(definition.raw());
    let prefix = &server.prefix().text;
    let is_bridged = matches!((host, server.era()), (Some(host), Some(own)) if host != own);
    for (key, value) in definition.members() {
        let has = |key, text| value.get(key).is_some_and(|member| member.is(text));
        match (kind, &*key.as_str()?) {
            (_, "name") if kind.is_named() => splice.replace(value, quote(&item.name)),
            (_, "name") if !prefix.is_empty() => {
                splice.replace(value, format!("\"{prefix}_{}", &value.raw()[1..]));
            }
            // Tasks are not bridged between eras.
            (Kind::Tools, "execution") if is_bridged => {
                if has("taskSupport", "required") {
                    return None;
                }
                splice.remove_member(key, value);
            }
            (Kind::Tools, "outputSchema")
                if server.caps_results() || host == Some(Era::Legacy) && !has("type", "object") =>
            {
                splice.remove_member(key, value);
            }
            _ => {}
        }
    }
    if !item.uris.is_empty() {
        for uri in uri_fields::of_definition(kind, definition) {
            if let Some(qualified) = uris.qualified_if_taken(server, &uri.as_str()?) {
                splice.replace(uri, quote(&qualified));
            }
        }
    }
    Some(splice.finish())
}

/// A hash of all that `definition` depends on, over one of a server's lists. Zero for an empty list.
pub fn fingerprint(uris: UriResolver<'_>, server: &ServerCatalog, kind: Kind) -> u64 {
    server.listed(kind).fold(0, |so_far, item| {
        let qualify = |uri: &String| uris.qualified_if_taken(server, uri);
        let qualified: Vec<_> = item.uris.iter().map(qualify).collect();
        let name = match kind.is_named() {
            true => &item.name,
            false => &server.prefix().text,
        };
        let era = server.era().filter(|_| item.uses_tasks);
        let is_modern = era.map(|era| era == Era::Modern);
        let is_capped = kind == Kind::Tools && server.caps_results();
        digest((so_far, item.digest, name, qualified, is_modern, is_capped))
    })
}
