//! The catalog cache, under the keys that a gateway will look up.

use crate::auth;
use crate::catalog::cache::{self, Cached};
use crate::config::{Launch, Server};
use crate::downstream::{Context, Offer};
use crate::files::off_thread_in_turn;

/// The server's key, and what is stored under it.
pub async fn load(context: &Context, server: &Server, hello: &Offer) -> (String, Cached) {
    let (dirs, server, hello) = (context.dirs.clone(), server.clone(), hello.clone());
    off_thread_in_turn(move || {
        let login = match &server.launch {
            Launch::Remote(remote) => auth::login_stamp(&dirs, remote),
            _ => None,
        };
        let key = cache::key(&server, login.as_deref(), hello.capabilities());
        let cached = cache::load(&dirs, &key);
        (key, cached)
    })
    .await
}

pub async fn store(context: &Context, key: String, cached: Cached) {
    let (dirs, redactor) = (context.dirs.clone(), context.redactor.clone());
    off_thread_in_turn(move || cache::store(&dirs, &key, &cached, &redactor)).await;
}

/// Lets `to` start from what `from` listed.
pub async fn copy(context: &Context, from: &Server, to: &Server) {
    let hello = Offer::usual(&context.dirs).await;
    let (_, cached) = load(context, from, &hello).await;
    store(context, load(context, to, &hello).await.0, cached).await;
}
