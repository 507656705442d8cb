//! What the cache keeps of a server between runs: its lists, its era, and whether it failed.

use crate::auth;
use crate::catalog::Listing;
use crate::catalog::cache::{self, Cached, Key};
use crate::config::{self, Launch};
use crate::downstream::{ClientHello, Context};
use crate::files::Scan;
use crate::protocol::Era;

#[derive(Default)]
pub struct CachedState {
    /// `None` for a server that is not cached.
    key: Option<Key>,
    login: Option<String>,
    cached: Cached,
    /// Of a lazy server's watched files, from before its launch.
    fingerprint: Option<u64>,
    /// Another folder's or host's listing, if nothing is known of this one.
    nearest: Option<Listing>,
    /// A write was cut off, as by a crash of the server, so the file may hold anything.
    is_unsaved: bool,
    is_marked_latest: bool,
    /// The last write left the listing out, for a secret in it.
    is_left_out: bool,
}

impl CachedState {
    pub async fn load(context: &Context, server: &config::Server, hello: &ClientHello) -> Self {
        let login = login_of(context, server).await;
        let here = context.environment.cwd();
        let name = hello.client_name();
        let key = Key::new(
            server,
            login.as_deref(),
            (name.as_deref(), hello.capabilities()),
            here,
        );
        let globs = server.watch.clone().filter(|_| server.lazy);
        let loading = context.on_disk(move |dirs, redactor| {
            let mut cached = cache::load(dirs, &key, redactor);
            let is_unknown = cached == Cached::default();
            let nearest = is_unknown.then(|| cache::load_nearest(dirs, &key, redactor));
            let nearest = nearest.flatten().unwrap_or_default();
            cached.era = cached.era.or(nearest.era);
            redactor.learn_tool_names(cached.listing.iter().flat_map(Listing::tool_names));
            Self {
                key: Some(key),
                login,
                cached,
                fingerprint: globs.map(|globs| Scan::of(&globs).fingerprint()),
                nearest: nearest.listing,
                ..Self::default()
            }
        });
        loading.await
    }

    /// For a command that has listed a server by itself.
    pub async fn store(
        context: &Context,
        server: &config::Server,
        hello: &ClientHello,
        (era, listing): (Era, &Listing),
    ) {
        let mut own = Self::load(context, server, hello).await;
        own.save(context, Some(listing.clone()), Some(era)).await;
    }

    /// For a server that works.
    pub async fn save(&mut self, context: &Context, listing: Option<Listing>, era: Option<Era>) {
        let fresh = Cached {
            listing,
            era,
            failed: false,
            watched: self.fingerprint,
        };
        self.update(context, |cached| *cached = fresh).await;
    }

    /// Has the next save compare with the file, which another server may have written.
    pub fn recheck(&mut self) {
        self.is_marked_latest = false;
    }

    /// Whether there are lists, and no watched file has changed since they were read.
    pub fn has_current_listing(&self) -> bool {
        self.cached.listing.is_some()
            && (self.fingerprint).is_none_or(|now| self.cached.watched == Some(now))
    }

    pub fn is_left_out(&self) -> bool {
        self.is_left_out
    }

    pub fn get(&self) -> &Cached {
        &self.cached
    }

    pub fn take_nearest(&mut self) -> Option<Listing> {
        self.nearest.take()
    }

    pub async fn update(&mut self, context: &Context, change: impl FnOnce(&mut Cached)) {
        let before = self.cached.clone();
        change(&mut self.cached);
        self.is_unsaved |= self.cached != before;
        let works = self.cached.listing.is_some() && !self.cached.failed;
        let must_mark = works && !self.is_marked_latest;
        if let Some(key) = self.key.clone().filter(|_| self.is_unsaved || must_mark) {
            let (cached, is_unsaved) = (self.cached.clone(), self.is_unsaved);
            let saving = context.on_disk(move |dirs, redactor| {
                redactor.learn_tool_names(cached.listing.iter().flat_map(Listing::tool_names));
                let is_there =
                    || cache::is_stored(dirs, &key) && cache::load(dirs, &key, redactor) == cached;
                let is_left_out =
                    (is_unsaved || !is_there()) && cache::store(dirs, &key, &cached, redactor);
                if must_mark {
                    cache::mark_latest(dirs, &key);
                }
                is_left_out
            });
            self.is_left_out = saving.await;
            (self.is_unsaved, self.is_marked_latest) = (false, works);
        }
    }

    /// Whether the user has signed in or out since this was loaded.
    pub async fn login_has_changed(&self, context: &Context, server: &config::Server) -> bool {
        login_of(context, server).await != self.login
    }
}

async fn login_of(context: &Context, server: &config::Server) -> Option<String> {
    // A login is filed under the URL and client id, which may be secrets.
    let filled = context.secrets.fill_from_memory(server);
    let Launch::Remote(remote) = filled.as_ref().unwrap_or(server).launch.clone() else {
        return None;
    };
    context
        .on_disk(move |dirs, _| auth::login_id(dirs, &remote))
        .await
}
