//! Ranks the tools that are behind search by how well they fit a task.

mod index;
mod query;
mod thesaurus;
mod words;

use super::Kind;
use super::items::Item;
use super::routes::Routes;
use super::server_catalog::ServerCatalog;
use super::servers::Servers;
use index::{Address, Document, Index};

#[derive(Default)]
pub struct Search {
    /// Built by the first search after a change.
    index: Option<Index>,
}

impl Search {
    pub fn invalidate(&mut self) {
        self.index = None;
    }

    /// Best first. A tool that the query names exactly comes before the ranked ones.
    pub fn best<'a>(
        &mut self,
        servers: &'a Servers,
        routes: &Routes,
        query: &str,
        limit: usize,
    ) -> Vec<(&'a ServerCatalog, &'a Item)> {
        let index = self.index.get_or_insert_with(|| build_index(servers));
        let exact = exact_match(servers, routes, query.trim());
        let mut ranked = index.rank(&query::concepts(query), limit);
        ranked.retain(|address| Some(*address) != exact);
        let best = exact.into_iter().chain(ranked).take(limit);
        best.map(|(server, tool)| (&servers[server], &servers[server].items(Kind::Tools)[tool]))
            .collect()
    }
}

fn exact_match(servers: &Servers, routes: &Routes, name: &str) -> Option<Address> {
    let route = routes.get(Kind::Tools, name)?;
    let position = servers.position(route.server).filter(|_| !route.listed)?;
    let mut tools = servers[position].items(Kind::Tools).iter();
    Some((position, tools.position(|tool| tool.name == name)?))
}

fn build_index(servers: &Servers) -> Index {
    let searched = (0..)
        .zip(servers.iter())
        .filter(|(_, one)| one.uses_search());
    Index::of(searched.flat_map(|(position, server)| {
        let tools = server.items(Kind::Tools).iter().enumerate();
        let usable = tools.filter(|(_, tool)| tool.withheld.is_none());
        usable.filter_map(move |(at, tool)| {
            let (member, definition) = (server.member(), server.definition(Kind::Tools, tool)?);
            let name = match member.exposure.rename.get(&tool.original) {
                Some(renamed) => format!("{} {renamed}", tool.original),
                None => tool.original.clone(),
            };
            let prefix = member.prefix.as_deref().unwrap_or_default();
            let server = format!("{} {prefix}", member.id);
            Some(Document::of((position, at), name, server, definition))
        })
    }))
}
