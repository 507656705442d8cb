//! URIs in both directions: which server a host's URI goes to, and how a server's is shown.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::shelf::Shelf;
use super::{Catalog, Kind, ServerKey, glob};
use crate::wire::{Json, Splice, quote};

const APP: &str = "ui://";

/// Where in `_meta` an MCP App is named: by the extension, by its draft, and by OpenAI's hosts.
const INTERFACE_PATHS: [&[&str]; 3] = [
    &["ui", "resourceUri"],
    &["ui/resourceUri"],
    &["openai/outputTemplate"],
];

/// The URIs of the user interface of a tool or a result.
pub fn of_interface(owner: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let meta = owner.get("_meta");
    INTERFACE_PATHS
        .iter()
        .filter_map(move |path| meta?.at(path))
        .filter(|uri| uri.is_string())
}

fn qualified(shelf: &Shelf, uri: &str) -> String {
    let label = &shelf.prefix.label;
    match uri.strip_prefix(APP) {
        Some(rest) => format!("{APP}{label}/{rest}"),
        None => format!("{label}+{uri}"),
    }
}

fn scheme(uri: &str) -> Option<&str> {
    Some(uri.split_once(':')?.0)
}

/// Hosts open these themselves, which they could not do with a qualified one.
fn is_for_the_web(uri: &str) -> bool {
    matches!(scheme(uri), Some("http" | "https" | "data"))
}

impl Catalog {
    /// The server that a URI or listed template belongs to, and its own spelling of it.
    pub fn resource(&self, uri: &str) -> Option<(ServerKey, String)> {
        let unqualified = || {
            self.unqualified(uri)
                .map(|(shelf, own)| (shelf.member.key, own))
        };
        if self.is_shown_as_qualified(uri) {
            return unqualified();
        }
        let plain = |key| (key, uri.to_owned());
        if let Some(key) = self.holder(uri) {
            return Some(plain(key));
        }
        // `git+ssh://…` and `ui://maps/…` can be a server's own, whatever the prefixes are.
        let could_be_plain = uri.starts_with(APP) || self.with_scheme(uri).next().is_some();
        let is_known = |(key, own): &(ServerKey, String)| {
            self.shelf(*key).is_some_and(|shelf| self.knows(shelf, own))
        };
        unqualified()
            .filter(|found| !could_be_plain || is_known(found))
            .or_else(|| self.by_template(uri).map(plain))
            .or_else(|| unqualified().filter(|_| uri.starts_with(APP)))
            .or_else(|| self.by_scheme(uri).map(plain))
            .or_else(unqualified)
    }

    /// The qualified form of a URI that a server sent, if the plain one would lead elsewhere.
    pub fn expose_uri(&mut self, key: ServerKey, uri: &str) -> Option<String> {
        let place = *self.places.get(&key)?;
        let shelf = &self.shelves[place];
        if self.holders.claimants(uri).contains(&key) {
            return self.qualified_if_listed(shelf, uri);
        }
        let by_template = || fit(shelf, uri).and_then(|_| self.by_template(uri));
        let is_taken = self.is_shown_as_qualified(uri)
            || self
                .holder(uri)
                .or_else(by_template)
                .is_some_and(|holder| holder != key)
            || self
                .unqualified(uri)
                .is_some_and(|(other, own)| other.member.key != key && self.knows(other, &own));
        if !is_taken {
            self.shelves[place].links.remember(uri);
            return None;
        }
        if is_for_the_web(uri) && fit(shelf, uri).is_none() {
            return None;
        }
        let qualified = qualified(shelf, uri);
        self.shelves[place].qualified_links.remember(&qualified);
        Some(qualified)
    }

    /// Applies `expose_uri` to the result of a call, a read or a prompt.
    pub fn expose_uris(&mut self, key: ServerKey, result: Json<'_>, splice: &mut Splice<'_>) {
        // Most results have none, and this finds `"uri"` and `resourceUri"` without parsing.
        static URI_KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("ri\""));
        if URI_KEY.find(result.raw().as_bytes()).is_none() {
            return;
        }
        let mut found: Vec<_> = of_interface(result).collect();
        for (name, list) in result.members() {
            match name.as_str().as_deref() {
                Some("content") => found.extend(list.items().filter_map(of_block)),
                Some("messages") => found.extend(
                    list.items()
                        .filter_map(|message| of_block(message.get("content")?)),
                ),
                Some("contents") => found.extend(list.items().filter_map(|part| part.get("uri"))),
                _ => {}
            }
        }
        for uri in found {
            if let Some(qualified) = uri.as_str().and_then(|uri| self.expose_uri(key, &uri)) {
                splice.replace(uri, quote(&qualified));
            }
        }
    }

    /// The form of a URI that leads to this server, clash or not.
    pub fn qualified_uri(&self, key: ServerKey, uri: &str) -> Option<String> {
        Some(qualified(self.shelf(key)?, uri))
    }

    pub(super) fn qualified_if_listed(&self, shelf: &Shelf, uri: &str) -> Option<String> {
        let holds = self.holders.claimants(uri).first() == Some(&shelf.member.key);
        (!holds || self.is_shown_as_qualified(uri)).then(|| qualified(shelf, uri))
    }

    /// Whether this is the form in which some server's clashing URI is shown. It then is that
    /// server's, even if another lists it as a plain URI; that one is qualified in its turn.
    fn is_shown_as_qualified(&self, uri: &str) -> bool {
        let mut uri = std::borrow::Cow::Borrowed(uri);
        while let Some((shelf, own)) = self.unqualified(&uri) {
            if shelf.qualified_links.contains(&uri) {
                return true;
            }
            match self
                .holders
                .claimants(&own)
                .iter()
                .position(|key| *key == shelf.member.key)
            {
                None => return false,
                Some(0) => uri = own.into(),
                Some(_) => return true,
            }
        }
        false
    }

    fn unqualified(&self, uri: &str) -> Option<(&Shelf, String)> {
        let (head, (label, rest)) = match uri.strip_prefix(APP) {
            Some(rest) => (APP, rest.split_once('/')?),
            None => ("", uri.split_once('+')?),
        };
        Some((
            &self.shelves[*self.labels.get(label)?],
            format!("{head}{rest}"),
        ))
    }

    /// The server that lists a URI, else the one that linked to it.
    fn holder(&self, uri: &str) -> Option<ServerKey> {
        let linker = || self.shelves.iter().find(|shelf| shelf.links.contains(uri));
        self.holders
            .claimants(uri)
            .first()
            .copied()
            .or_else(|| Some(linker()?.member.key))
    }

    fn knows(&self, shelf: &Shelf, uri: &str) -> bool {
        self.holders.claimants(uri).contains(&shelf.member.key) || fit(shelf, uri).is_some()
    }

    /// The holder of the template that has the most in common with a URI.
    fn by_template(&self, uri: &str) -> Option<ServerKey> {
        let fits = self
            .shelves
            .iter()
            .rev()
            .filter_map(|shelf| fit(shelf, uri));
        let (_, template) = fits.max_by_key(|(fit, _)| *fit)?;
        self.holders.claimants(template).first().copied()
    }

    fn by_scheme(&self, uri: &str) -> Option<ServerKey> {
        let mut servers = self.with_scheme(uri);
        servers.next().filter(|_| servers.next().is_none())
    }

    fn with_scheme(&self, uri: &str) -> impl Iterator<Item = ServerKey> {
        let wanted = scheme(uri);
        let has_it =
            move |shelf: &&Shelf| wanted.is_some() && shelf.uris().any(|own| scheme(own) == wanted);
        self.shelves
            .iter()
            .filter(has_it)
            .map(|shelf| shelf.member.key)
    }
}

/// A server's best template for a URI.
fn fit<'a>(shelf: &'a Shelf, uri: &str) -> Option<(usize, &'a str)> {
    let templates = shelf
        .items(Kind::Templates)
        .iter()
        .map(|item| item.original.as_str());
    templates
        .filter_map(|template| Some((glob::template_fit(template, uri)?, template)))
        .max()
}

fn of_block(block: Json<'_>) -> Option<Json<'_>> {
    match &*block.text("type")? {
        "resource_link" => block.get("uri"),
        "resource" => block.at(&["resource", "uri"]),
        _ => None,
    }
}
