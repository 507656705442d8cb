//! What is remembered of a server between runs: its lists, its era, and whether it failed.

use std::sync::Arc;

use super::{Context, Offer};
use crate::auth;
use crate::catalog::cache::{self, Cached};
use crate::config::{self, Launch};
use crate::files::off_thread_in_turn;

pub(super) struct Memory {
    context: Context,
    /// `None` when nothing is to be read or written.
    key: Option<String>,
    pub login: Option<String>,
    pub cached: Cached,
}

impl Memory {
    pub fn blank(context: &Context) -> Self {
        Self {
            context: context.clone(),
            key: None,
            login: None,
            cached: Cached::default(),
        }
    }

    pub async fn load(context: &Context, server: Arc<config::Server>, offer: &Offer) -> Self {
        let login = login_of(context, &server).await;
        let key = cache::key(&server, login.as_deref(), offer.capabilities());
        let (dirs, name) = (context.dirs.clone(), key.clone());
        let cached = off_thread_in_turn(move || cache::load(&dirs, &name)).await;
        Self {
            context: context.clone(),
            key: Some(key),
            login,
            cached,
        }
    }

    pub async fn update(&mut self, change: impl FnOnce(&mut Cached)) {
        let before = self.cached.clone();
        change(&mut self.cached);
        if let Some(key) = self.key.clone().filter(|_| self.cached != before) {
            let (dirs, redactor) = (self.context.dirs.clone(), self.context.redactor.clone());
            let cached = self.cached.clone();
            off_thread_in_turn(move || cache::store(&dirs, &key, &cached, &redactor)).await;
        }
    }
}

pub(super) async fn login_of(context: &Context, server: &config::Server) -> Option<String> {
    let Launch::Remote(remote) = &server.launch else {
        return None;
    };
    let (dirs, remote) = (context.dirs.clone(), remote.clone());
    off_thread_in_turn(move || auth::login_stamp(&dirs, &remote)).await
}
