//! Ranks the tools that are behind search by how well they fit a task.

mod index;
mod query;
mod thesaurus;
mod words;

pub(super) use index::Index;

use super::{Catalog, Kind};
use index::Document;

impl Catalog {
    /// A JSON array of the best tools' full definitions, best first.
    pub fn search(&mut self, query: &str, limit: usize) -> String {
        let index = self.index.take().unwrap_or_else(|| self.build_index());
        let exact = self.address(query.trim());
        let ranked = index.rank(&query::concepts(query), limit);
        let best = exact
            .into_iter()
            .chain(ranked.into_iter().filter(|address| Some(*address) != exact));
        let definitions = best.take(limit).filter_map(|(place, at)| {
            let shelf = &self.shelves[place];
            self.exposed(shelf, Kind::Tools, &shelf.items(Kind::Tools)[at], None)
        });
        let found = format!("[{}]", definitions.collect::<Vec<_>>().join(","));
        self.index = Some(index);
        found
    }

    /// Where the tool is that a query names exactly.
    fn address(&self, name: &str) -> Option<(usize, usize)> {
        let place = *self
            .places
            .get(&self.tool(name).filter(|route| !route.listed)?.server)?;
        let at = self.shelves[place]
            .items(Kind::Tools)
            .iter()
            .position(|item| item.name == name)?;
        Some((place, at))
    }

    fn build_index(&self) -> Index {
        let searched = self
            .shelves
            .iter()
            .enumerate()
            .filter(|(_, shelf)| shelf.member.exposure.search);
        Index::of(searched.flat_map(|(place, shelf)| {
            let usable = shelf
                .items(Kind::Tools)
                .iter()
                .enumerate()
                .filter(|(_, item)| item.held.is_none());
            usable.filter_map(move |(at, item)| {
                let definition = shelf.definition(Kind::Tools, item)?;
                let chosen = shelf.member.exposure.rename.get(&item.original);
                let name = chosen.map_or_else(
                    || item.original.clone(),
                    |chosen| format!("{} {chosen}", item.original),
                );
                let server = format!(
                    "{} {}",
                    shelf.member.id,
                    shelf.member.prefix.as_deref().unwrap_or_default()
                );
                Some(Document::of((place, at), name, server, definition))
            })
        }))
    }
}
