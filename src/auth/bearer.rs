//! The access token for one link to a server. Nothing here opens a browser.

use std::cell::RefCell;
use std::rc::Rc;

use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::Mutex;
use url::Url;

use super::refresh;
use super::settings::Settings;
use super::store::{Login, Store};
use crate::config::Remote;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::files::{Dirs, run_blocking, run_blocking_limited};
use crate::redact::Redactor;

/// A server's `WWW-Authenticate` header.
pub struct Challenge {
    pub(super) header: String,
    parameters: WWWAuthenticateParams,
}

impl Challenge {
    pub fn parse(header: String, server: &Url) -> Self {
        let parameters = WWWAuthenticateParams::parse(&header, server);
        Self { header, parameters }
    }

    pub fn is_insufficient_scope(&self) -> bool {
        self.parameters.is_insufficient_scope()
    }

    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        let scope = self.parameters.scope.as_deref();
        scope.unwrap_or_default().split_whitespace()
    }
}

pub struct Bearer {
    store: Store,
    remote: Remote,
    settings: Settings,
    redactor: Redactor,
    /// The last access token read, which the redactor knows. None: not signed in.
    current: RefCell<Option<Rc<str>>>,
    refreshing: Mutex<()>,
}

impl Bearer {
    pub async fn open(
        dirs: &Dirs,
        remote: &Remote,
        redactor: &Redactor,
    ) -> Result<Rc<Self>, Diagnosis> {
        let bearer = Rc::new(Self {
            store: Store::of(dirs, remote),
            remote: remote.clone(),
            settings: Settings::of(&remote.auth)?,
            redactor: redactor.clone(),
            current: RefCell::default(),
            refreshing: Mutex::default(),
        });
        bearer.set_current(bearer.load().await.as_ref());
        Ok(bearer)
    }

    /// The token to send now. It is read each time, so that a `logout` takes effect at once;
    /// a server with no login costs nothing until it answers 401.
    pub async fn token(self: &Rc<Self>) -> Option<Rc<str>> {
        self.current.borrow().as_ref()?;
        let login = self.load().await;
        let token = self.set_current(login.as_ref());
        if !login.is_some_and(|login| login.tokens.expire_soon()) {
            return token;
        }
        // If this fails, the old token may still work. If it does not, the 401 causes another try.
        let fresh = self.replace(token.clone()).await;
        fresh.unwrap_or_default().or(token)
    }

    /// A token other than the one that the server refused, if one is stored or can be obtained.
    pub async fn replace(
        self: &Rc<Self>,
        refused: Option<Rc<str>>,
    ) -> Result<Option<Rc<str>>, Diagnosis> {
        let Some(refused) = refused else {
            return Ok(self.set_current(self.load().await.as_ref()));
        };
        let this = Rc::clone(self);
        // In its own task, because cancelling the call must not cut a refresh short.
        let task = tokio::task::spawn_local(catch_panic(async move {
            let _guard = this.refreshing.lock().await;
            let login = refresh::renew(&this.store, &this.remote, &this.settings, &refused).await?;
            Ok(login.and_then(|login| this.set_current(Some(&login))))
        }));
        task.await.unwrap_or(Ok(Ok(None)))?
    }

    /// Stores the server's challenge, so that the next `login` can answer it.
    pub async fn save_challenge(&self, challenge: &Challenge) {
        let (store, header) = (self.store.clone(), challenge.header.clone());
        run_blocking(move || store.save_challenge(header)).await;
    }

    /// Waits for the refreshes under way.
    pub async fn finish_refresh(&self) {
        drop(self.refreshing.lock().await);
    }

    async fn load(&self) -> Option<Login> {
        let store = self.store.clone();
        run_blocking_limited(move || store.load()).await
    }

    fn set_current(&self, login: Option<&Login>) -> Option<Rc<str>> {
        let mut current = self.current.borrow_mut();
        let access = login.map(|login| login.tokens.access_token());
        if current.as_deref() != access {
            login.inspect(|login| login.register_secrets(&self.redactor));
            *current = access.map(Rc::from);
        }
        current.clone()
    }
}
