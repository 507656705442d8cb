//! Keeps the search index, and has another thread build it when the tools have changed.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};

use crate::catalog::{Catalog, SearchIndex};
use crate::downstream::Context;

pub type FutureIndex = Shared<LocalBoxFuture<'static, Rc<SearchIndex>>>;

/// Holds the latest index, with the fingerprint of its tools.
#[derive(Default)]
pub struct Indexer(Option<(u64, FutureIndex)>);

impl Indexer {
    /// The index of the tools as they are now. It is built only while someone waits for it.
    pub fn index(&mut self, catalog: &Catalog, context: &Context) -> FutureIndex {
        let fingerprint = catalog.search_fingerprint();
        self.0.take_if(|(known, _)| *known != fingerprint);
        let (_, index) = self.0.get_or_insert_with(|| {
            let (corpus, context) = (catalog.search_corpus(), context.clone());
            let build = async move { Rc::new(context.on_disk(|_, _| corpus.index()).await) };
            (fingerprint, build.boxed_local().shared())
        });
        index.clone()
    }
}
