//! The access token for one link to a server. Nothing here opens a browser.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use url::Url;

use super::http::REQUEST_TIMEOUT;
use super::refresh::{self, Renewal, UnsavedLogin};
use super::settings::Settings;
use super::store::{Login, Store};
use crate::config::Remote;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::files::{Dirs, run_blocking, run_blocking_limited};
use crate::redact::Redactor;

const SAVE_RETRY_DELAY: Duration = Duration::from_millis(250);
/// Enough for another gateway's refresh and our own.
const RENEWAL_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(2);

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
    /// Used in place of the file, until the disk takes it.
    unsaved: RefCell<Option<Arc<UnsavedLogin>>>,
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
            unsaved: RefCell::default(),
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
        // In its own task, because cancelling the call must not cut a refresh short.
        let task = spawn_local(catch_panic(Rc::clone(self).renew(refused)));
        let outcome = timeout(RENEWAL_TIMEOUT, task).await.map_err(|_| {
            Diagnosis::new(
                "login-refresh",
                "another gateway has not finished renewing the login",
                "check that the disk has room, and try again",
            )
        });
        outcome?.unwrap_or(Ok(Ok(None)))?
    }

    /// Stores the server's challenge, so that the next `login` can answer it.
    pub async fn save_challenge(&self, challenge: &Challenge) {
        let (store, header) = (self.store.clone(), challenge.header.clone());
        run_blocking(move || store.save_challenge(header)).await;
    }

    /// Waits until the refreshes under way are done and on the disk.
    pub async fn finish_refresh(&self) {
        loop {
            let guard = self.refreshing.lock().await;
            if self.save().await.is_ok() {
                return;
            }
            drop(guard);
            sleep(SAVE_RETRY_DELAY).await;
        }
    }

    async fn renew(self: Rc<Self>, refused: Rc<str>) -> Result<Option<Rc<str>>, Diagnosis> {
        let _guard = self.refreshing.lock().await;
        if let Err(why) = self.save().await {
            let token = self.set_current(self.load().await.as_ref());
            return token.filter(|token| *token != refused).map(Some).ok_or(why);
        }
        let renewing = refresh::renew(
            &self.store,
            &self.remote,
            &self.settings,
            refused.to_string(),
        );
        let unsaved = match renewing.await? {
            Renewal::Unsaved(unsaved) => unsaved,
            Renewal::Stored(login) => return Ok(self.set_current(Some(&login))),
            Renewal::LoginNeeded => return Ok(None),
        };
        let token = self.set_current(Some(&unsaved.login));
        self.unsaved.replace(Some(unsaved.into()));
        if let Err(why) = self.save().await {
            tracing::warn!("a renewed login is kept in memory until it can be stored: {why}");
            let this = Rc::clone(&self);
            spawn_local(async move { this.finish_refresh().await });
        }
        Ok(token)
    }

    /// Stores the unsaved login, if there is one. The caller holds `refreshing`.
    async fn save(&self) -> Result<(), Diagnosis> {
        let Some(unsaved) = self.unsaved.borrow().clone() else {
            return Ok(());
        };
        run_blocking(move || unsaved.save()).await?;
        let saved = self.unsaved.take();
        // This deletes a file, and releases the lock.
        run_blocking(move || drop(saved)).await;
        Ok(())
    }

    async fn load(&self) -> Option<Login> {
        if let Some(unsaved) = &*self.unsaved.borrow() {
            return Some(unsaved.login.clone());
        }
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
