//! Ranks the tools that are behind search by how well they fit a task.

mod index;
mod query;
mod thesaurus;
mod words;

use std::iter::repeat;

use super::Kind;
use super::items::Item;
use super::server_catalog::ServerCatalog;
use super::servers::Servers;
use crate::wire::Json;
use index::{Document, Index};

type Tool<'a> = (&'a ServerCatalog, &'a Item);

/// Holds the index that its first search builds, so it is replaced when the tools change.
#[derive(Default)]
pub struct Search(Option<Index>);

impl Search {
    /// Best first. A tool that the query names exactly comes before the ranked ones.
    pub fn best<'a>(&mut self, servers: &'a Servers, query: &str, limit: usize) -> Vec<Tool<'a>> {
        let tools_of = |server: &'a ServerCatalog| repeat(server).zip(server.usable(Kind::Tools));
        let tools: Vec<Tool> = servers.behind_search().flat_map(tools_of).collect();
        let build = || Index::of(tools.iter().map(document));
        let index = self.0.get_or_insert_with(build);
        let name = query.trim();
        let exact = tools.iter().position(|(_, tool)| tool.name == name);
        let mut ranked = index.rank(&query::concepts(query), limit);
        ranked.retain(|at| Some(*at) != exact);
        let best = exact.into_iter().chain(ranked).take(limit);
        best.map(|at| tools[at]).collect()
    }
}

fn document((server, tool): &Tool<'_>) -> Document {
    let (member, definition) = (server.member(), server.definition(Kind::Tools, tool));
    let name = match member.exposure.rename.get(&tool.original) {
        Some(renamed) => format!("{} {renamed}", tool.original),
        None => tool.original.clone(),
    };
    let prefix = member.prefix.as_deref().unwrap_or_default();
    let server = format!("{} {prefix}", member.id);
    index::document(name, server, definition.unwrap_or(Json::EMPTY_OBJECT))
}
