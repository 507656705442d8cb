//! What the cache keeps of a server between runs: its lists, its era, and whether it failed.

use crate::auth;
use crate::catalog::cache::{self, Cached};
use crate::config::{self, Launch};
use crate::downstream::{ClientHello, Context};

#[derive(Default)]
pub struct CachedState {
    /// `None` for a server that is not cached.
    key: Option<String>,
    login: Option<String>,
    cached: Cached,
    /// A write was cut off, as by a crash of the server, so the file may hold anything.
    is_unsaved: bool,
}

impl CachedState {
    pub async fn load(context: &Context, server: &config::Server, hello: &ClientHello) -> Self {
        let login = login_of(context, server).await;
        let here = context.environment.cwd();
        let key = cache::key(server, login.as_deref(), hello.capabilities(), here);
        let name = key.clone();
        let cached = context
            .on_disk(move |dirs, _| cache::load(dirs, &name))
            .await;
        Self {
            key: Some(key),
            login,
            cached,
            is_unsaved: false,
        }
    }

    pub fn get(&self) -> &Cached {
        &self.cached
    }

    pub async fn update(&mut self, context: &Context, change: impl FnOnce(&mut Cached)) {
        let before = self.cached.clone();
        change(&mut self.cached);
        self.is_unsaved |= self.cached != before;
        if let Some(key) = self.key.clone().filter(|_| self.is_unsaved) {
            let cached = self.cached.clone();
            context
                .on_disk(move |dirs, redactor| cache::store(dirs, &key, &cached, redactor))
                .await;
            self.is_unsaved = false;
        }
    }

    /// Whether the user has signed in or out since this was loaded.
    pub async fn login_has_changed(&self, context: &Context, server: &config::Server) -> bool {
        login_of(context, server).await != self.login
    }
}

async fn login_of(context: &Context, server: &config::Server) -> Option<String> {
    let Launch::Remote(remote) = server.launch.clone() else {
        return None;
    };
    context
        .on_disk(move |dirs, _| auth::login_id(dirs, &remote))
        .await
}
