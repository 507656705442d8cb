//! URIs in both directions: which server a host's URI goes to, and how a server's is shown.

use std::borrow::Cow;

use super::server_catalog::ServerCatalog;
use super::servers::Servers;
use super::uri_owners::{Form, UriOwners};
use super::{Kind, ServerKey, glob};

const APP: &str = "ui://";

/// The form of a URI that leads to this server, clash or not.
pub fn qualified(server: &ServerCatalog, uri: &str) -> String {
    let label = &server.prefix().label;
    match uri.strip_prefix(APP) {
        Some(rest) => format!("{APP}{label}/{rest}"),
        None => format!("{label}+{uri}"),
    }
}

fn scheme(uri: &str) -> Option<&str> {
    Some(uri.split_once(':')?.0)
}

/// Hosts open these themselves, which they could not do with a qualified one.
fn is_web_uri(uri: &str) -> bool {
    matches!(scheme(uri), Some("http" | "https" | "data"))
}

/// How to show the host a URI from a server's result.
pub enum Exposed {
    /// It needs no link to be remembered. Holds the qualified form, if the plain one is taken.
    Known(Option<String>),
    /// As it is, and the link must be remembered.
    PlainLink,
    /// In this form, which must be remembered.
    QualifiedLink(String),
}

#[derive(Clone, Copy)]
pub struct UriResolver<'a> {
    servers: &'a Servers,
    owners: &'a UriOwners,
}

impl<'a> UriResolver<'a> {
    pub fn new(servers: &'a Servers, owners: &'a UriOwners) -> Self {
        Self { servers, owners }
    }

    /// The server that a URI or listed template belongs to, and its own spelling of it.
    pub fn resolve(self, uri: &str) -> Option<(ServerKey, String)> {
        let qualifier = self.unqualified(uri);
        let unqualified = || qualifier.clone().map(|(server, own)| (server.key(), own));
        if self.is_shown_as_qualified(uri) {
            return unqualified();
        }
        let plain = |key| (key, uri.to_owned());
        if let Some(key) = self.owner(uri) {
            return Some(plain(key));
        }
        // `git+ssh://…` and `ui://maps/…` can be a server's own, whatever the prefixes are.
        let could_be_plain = uri.starts_with(APP) || self.with_scheme(uri).next().is_some();
        let is_known = matches!(&qualifier, Some((server, own)) if self.has(server, own));
        unqualified()
            .filter(|_| !could_be_plain || is_known)
            .or_else(|| self.by_template(uri).map(plain))
            .or_else(|| unqualified().filter(|_| uri.starts_with(APP)))
            .or_else(|| self.by_scheme(uri).map(plain))
            .or_else(unqualified)
    }

    pub fn expose(self, server: &ServerCatalog, uri: &str) -> Exposed {
        let key = server.key();
        if self.owners.claimants(uri).contains(&key) {
            return Exposed::Known(self.qualified_if_taken(server, uri));
        }
        let by_template = || best_template(server, uri).and_then(|_| self.by_template(uri));
        let is_others =
            |(other, own): (&ServerCatalog, String)| other.key() != key && self.has(other, &own);
        let owner = || self.owner(uri).or_else(by_template);
        let is_taken = self.is_shown_as_qualified(uri)
            || owner().is_some_and(|owner| owner != key)
            || self.unqualified(uri).is_some_and(is_others);
        if !is_taken {
            Exposed::PlainLink
        } else if is_web_uri(uri) && best_template(server, uri).is_none() {
            Exposed::Known(None)
        } else {
            Exposed::QualifiedLink(qualified(server, uri))
        }
    }

    /// The qualified form of a URI that the server lists, if the plain one leads elsewhere.
    pub fn qualified_if_taken(self, server: &ServerCatalog, uri: &str) -> Option<String> {
        let owns = self.owners.claimants(uri).first() == Some(&server.key());
        (!owns || self.is_shown_as_qualified(uri)).then(|| qualified(server, uri))
    }

    /// Whether this is the form in which some server's clashing URI is shown. It then is that
    /// server's, even if another lists it as a plain URI; that one is qualified in its turn.
    fn is_shown_as_qualified(self, uri: &str) -> bool {
        let mut uri = Cow::Borrowed(uri);
        while let Some((server, own)) = self.unqualified(&uri) {
            let is_it = |key: ServerKey| key == server.key();
            if self.owners.linkers(Form::Qualified, &uri).any(is_it) {
                return true;
            }
            match self.owners.claimants(&own).iter().copied().position(is_it) {
                None => return false,
                Some(0) => uri = own.into(),
                Some(_) => return true,
            }
        }
        false
    }

    fn unqualified(self, uri: &str) -> Option<(&'a ServerCatalog, String)> {
        let (head, (label, rest)) = match uri.strip_prefix(APP) {
            Some(rest) => (APP, rest.split_once('/')?),
            None => ("", uri.split_once('+')?),
        };
        Some((self.servers.by_label(label)?, format!("{head}{rest}")))
    }

    /// The server that lists a URI, else the first that linked to it.
    fn owner(self, uri: &str) -> Option<ServerKey> {
        let linkers = self.owners.linkers(Form::Plain, uri);
        let lister = self.owners.claimants(uri).first().copied();
        lister.or_else(|| linkers.min_by_key(|key| self.servers.get_index_of(key)))
    }

    /// Whether the server lists a URI, or a template that matches it.
    fn has(self, server: &ServerCatalog, uri: &str) -> bool {
        self.owners.claimants(uri).contains(&server.key()) || best_template(server, uri).is_some()
    }

    /// The owner of the template that has the most in common with a URI.
    fn by_template(self, uri: &str) -> Option<ServerKey> {
        let servers = self.servers.values().rev();
        let fits = servers.filter_map(|server| best_template(server, uri));
        let (_, template) = fits.max_by_key(|(fit, _)| *fit)?;
        self.owners.claimants(template).first().copied()
    }

    fn by_scheme(self, uri: &str) -> Option<ServerKey> {
        let mut servers = self.with_scheme(uri);
        servers.next().filter(|_| servers.next().is_none())
    }

    fn with_scheme(self, uri: &str) -> impl Iterator<Item = ServerKey> {
        let wanted = scheme(uri);
        let has_it = move |server: &&ServerCatalog| {
            wanted.is_some() && server.uris().any(|own| scheme(own) == wanted)
        };
        self.servers.values().filter(has_it).map(ServerCatalog::key)
    }
}

/// The server's template that shares the most fixed text with a URI, and how much.
fn best_template<'a>(server: &'a ServerCatalog, uri: &str) -> Option<(usize, &'a str)> {
    let templates = server.items(Kind::Templates).iter();
    templates
        .filter_map(|item| Some((glob::template_fit(&item.original, uri)?, &*item.original)))
        .max()
}
