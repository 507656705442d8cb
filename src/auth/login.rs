//! Signing in: the authorization code flow with PKCE.

use rmcp::transport::auth::{AuthError, InMemoryStateStore, OAuthClientConfig, StateStore};
use url::Url;

use super::bearer::Challenge;
use super::callback::{Callback, DEFAULT_PORT};
use super::http::Http;
use super::manager::{manager, resource_of};
use super::metadata::{check_issuer, issuer_changed, known_client_id, require_https};
use super::registration::register;
use super::settings::Settings;
use super::store::{Client, FORMAT_VERSION, Login, Store, Tokens, issuer_of};
use super::token_endpoint::{TokenError, request_tokens};
use crate::config::{Auth, Remote};
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, run_blocking, short_hash};
use crate::redact::Redactor;

/// A sign-in that waits for the user to visit `url`.
pub struct PendingLogin {
    pub url: Url,
    pub scopes: Vec<String>,
    callback: Callback,
    http: Http,
    auth: Auth,
    pkce_verifier: String,
    /// What will be stored, but for its tokens.
    draft: Login,
    store: Store,
    redactor: Redactor,
}

impl PendingLogin {
    /// Finds the authorization server and becomes its client. `challenge` is the server's answer
    /// to a request with no token, if that was a 401.
    pub async fn begin(
        dirs: &Dirs,
        remote: &Remote,
        redactor: &Redactor,
        challenge: Option<Challenge>,
    ) -> Result<Self, Diagnosis> {
        let settings = Settings::of(&remote.auth)?;
        let store = Store::of(dirs, remote);
        let (previous, saved) = (store.load(), store.saved_challenge());
        let server = resource_of(&remote.url)?;
        // Some servers let anyone initialize, and challenge only the call that needs a login.
        let challenge = challenge.map(|challenge| challenge.header);
        let challenge = challenge.or(saved.clone());

        let http = Http::new(&server, &settings).await?;
        let mut manager = manager(server.clone(), &settings, &http).await?;
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref());
        let found = found.await?;
        if challenge.is_none() && !found.source.is_discovered() {
            return Err(Diagnosis::new(
                "login-failed",
                "the server does not ask for a login",
                "use it as it is; if it takes an API key, put that in the entry's `headers`",
            ));
        }
        let metadata = found.metadata;
        require_https(&metadata, &server)?;
        manager.set_metadata(metadata.clone());

        let mut scopes = match remote.auth.scopes.is_empty() {
            true => manager.select_initial_scopes(&[]).await,
            false => remote.auth.scopes.clone(),
        };
        let saved = saved.map(|header| Challenge::parse(header, &server));
        let saved = saved.filter(Challenge::is_insufficient_scope);
        let mut extra_scopes: Vec<_> = saved.iter().flat_map(Challenge::scopes).collect();
        match &previous {
            Some(previous) if previous.issuer() == issuer_of(&metadata) => {
                // Not after an edit of `scopes`, which may have taken some away.
                let is_kept = previous.configured_scopes == remote.auth.scopes;
                let kept = previous.scopes.iter().filter(|_| is_kept);
                extra_scopes.extend(kept.map(String::as_str));
            }
            Some(previous) if remote.auth.client_id.is_some() && settings.issuer.is_none() => {
                return Err(issuer_changed(previous.issuer(), issuer_of(&metadata)));
            }
            _ => {}
        }
        for scope in extra_scopes {
            if !scopes.iter().any(|listed| listed == scope) {
                scopes.push(scope.to_owned());
            }
        }

        let known_id = known_client_id(remote, &settings, &metadata);
        let callback = match &settings.redirect_uri() {
            Some(redirect_uri) => Callback::at(redirect_uri).await?,
            None => Callback::preferring(known_id.map_or(0, |_| DEFAULT_PORT)).await?,
        };
        let client = match known_id {
            Some(id) => Client {
                client_id: id.to_owned(),
                ..Client::default()
            },
            // Afresh each time: a client that the provider has deleted fails only in the browser.
            None => register(&http, &metadata, &callback.redirect_uri, &scopes).await?,
        };
        for secret in client
            .client_secret
            .iter()
            .chain(&remote.auth.client_secret)
        {
            redactor.learn_secret(secret);
        }
        let states = InMemoryStateStore::new();
        manager.set_state_store(states.clone());
        manager.configure_client(OAuthClientConfig::new(
            &client.client_id,
            &callback.redirect_uri,
        ))?;
        let scope_list: Vec<_> = scopes.iter().map(String::as_str).collect();
        let url = manager.get_authorization_url(&scope_list).await?;
        let url = Url::parse(&url).map_err(AuthError::from)?;
        let state = parameter(&url, "state").unwrap_or_default();
        let pkce_verifier = states.load(&state).await?.map(|it| it.pkce_verifier);
        let draft = Login {
            version: FORMAT_VERSION,
            stamp: short_hash(&state),
            resource: parameter(&url, "resource").unwrap_or_default(),
            client,
            metadata,
            scopes: scopes.clone(),
            configured_scopes: remote.auth.scopes.clone(),
            tokens: Tokens::default(),
        };
        Ok(Self {
            url,
            scopes,
            callback,
            http,
            auth: remote.auth.clone(),
            pkce_verifier: pkce_verifier.unwrap_or_default(),
            draft,
            store,
            redactor: redactor.clone(),
        })
    }

    /// Whether this is where the authorization server sent the browser at the end of this sign-in.
    pub fn is_redirect(&self, url: &Url) -> bool {
        parameter(url, "state").is_some_and(|state| Some(state) == parameter(&self.url, "state"))
    }

    /// Waits for the browser to come back, or for the user to paste an address that
    /// `is_redirect`.
    pub async fn finish(&self, pasted: impl Future<Output = Url>) -> Result<(), Diagnosis> {
        let request = tokio::select! {
            request = self.callback.accept(|url| self.is_redirect(url)) => request,
            url = pasted => return self.exchange_code(&url).await,
        };
        let outcome = self.exchange_code(&request.url).await;
        let (status, text) = match outcome {
            Ok(()) => ("200 OK", "Trunkline is signed in. You can close this tab."),
            Err(_) => ("400 Bad Request", "The sign-in failed. See the terminal."),
        };
        request.respond(status, text).await;
        outcome
    }

    async fn exchange_code(&self, redirect: &Url) -> Result<(), Diagnosis> {
        // First, so that an error is shown only if it came from the expected issuer.
        check_issuer(&self.draft.metadata, parameter(redirect, "iss"))?;
        let Some(code) = parameter(redirect, "code") else {
            let details = ["error", "error_description"].map(|name| parameter(redirect, name));
            let hint = "run the command again and approve the request in the browser";
            return Err(
                Diagnosis::new("login-failed", "the sign-in was refused", hint)
                    .with_evidence(details.into_iter().flatten()),
            );
        };
        self.redactor.learn_secret(&code);
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &self.pkce_verifier),
            ("redirect_uri", &self.callback.redirect_uri),
        ];
        let mut login = self.draft.clone();
        let tokens = request_tokens(&self.http, &login, &self.auth, &grant).await;
        login.tokens =
            tokens.map_err(|(TokenError::Rejected(why) | TokenError::Failed(why))| {
                AuthError::TokenExchangeFailed(why)
            })?;
        login.register_secrets(&self.redactor);
        let store = self.store.clone();
        run_blocking(move || {
            let _lock = store.lock()?;
            store.save(&login).inspect(|()| store.remove_challenge())
        })
        .await
    }
}

/// Forgets a server's tokens, and says whether there were any. Blocks.
pub fn logout(dirs: &Dirs, remote: &Remote) -> Result<bool, Diagnosis> {
    let store = Store::of(dirs, remote);
    let _lock = store.lock()?;
    store.remove()
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned())
}
