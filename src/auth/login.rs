//! Signing in: the authorization code flow with PKCE.

use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};
use url::Url;

use super::bearer::Challenge;
use super::callback::{Callback, DEFAULT_PORT};
use super::manager::{manager, resource_of};
use super::metadata::{issuer_changed, known_client_id, require_https, supports};
use super::settings::Settings;
use super::store::{FORMAT_VERSION, Login, Store, Tokens, issuer_of};
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, run_blocking, short_hash};
use crate::redact::Redactor;

/// A sign-in that waits for the user to visit `url`.
pub struct PendingLogin {
    pub url: Url,
    pub scopes: Vec<String>,
    callback: Callback,
    manager: AuthorizationManager,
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

        let mut manager = manager(server.clone(), &settings).await?;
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
                extra_scopes.extend(previous.scopes.iter().map(String::as_str));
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
        let callback = match &settings.redirect_uri {
            Some(redirect_uri) => Callback::at(redirect_uri).await?,
            None => Callback::preferring(known_id.map_or(0, |_| DEFAULT_PORT)).await?,
        };
        let scope_list: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = match known_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, &callback.redirect_uri);
                client.client_secret = remote.auth.client_secret.clone();
                manager.configure_client(client.clone())?;
                client
            }
            // Afresh each time: a client that the provider has deleted fails only in the browser.
            None => {
                let redirect_uri = &callback.redirect_uri;
                let registration = manager.register_client("Trunkline", redirect_uri, &scope_list);
                registration.await?
            }
        };
        if let Some(secret) = &client.client_secret {
            redactor.learn_secret(secret);
        }
        let url = manager.get_authorization_url(&scope_list).await?;
        let url = Url::parse(&url).map_err(AuthError::from)?;
        let draft = Login {
            version: FORMAT_VERSION,
            stamp: short_hash(&parameter(&url, "state").unwrap_or_default()),
            resource: parameter(&url, "resource").unwrap_or_default(),
            challenge,
            client_id: client.client_id,
            client_secret: client.client_secret.filter(|_| known_id.is_none()),
            metadata,
            scopes: scopes.clone(),
            tokens: Tokens::default(),
        };
        Ok(Self {
            url,
            scopes,
            callback,
            manager,
            draft,
            store,
            redactor: redactor.clone(),
        })
    }

    /// Whether this is where the authorization server sent the browser at the end of this sign-in.
    pub fn is_redirect(&self, url: &Url) -> bool {
        parameter(url, "state").is_some_and(|state| Some(state) == parameter(&self.url, "state"))
    }

    /// Waits for the browser to come back, or for the user to paste its address.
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
        let Some(code) = parameter(redirect, "code") else {
            return Err(self.authorization_error(redirect));
        };
        self.redactor.learn_secret(&code);
        let state = parameter(redirect, "state").unwrap_or_default();
        let issuer = parameter(redirect, "iss");
        let manager = &self.manager;
        let tokens = manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref());
        let mut login = self.draft.clone();
        login.tokens = Tokens::received(&tokens.await?);
        login.register_secrets(&self.redactor);
        let store = self.store.clone();
        run_blocking(move || {
            let _lock = store.lock()?;
            store.save(&login).inspect(|()| store.remove_challenge())
        })
        .await
    }

    /// An error is shown only if it came from the expected issuer (RFC 9207).
    fn authorization_error(&self, redirect: &Url) -> Diagnosis {
        let expected_issuer = self.draft.issuer().to_owned();
        let feature = "authorization_response_iss_parameter_supported";
        match parameter(redirect, "iss") {
            Some(received_issuer) if received_issuer != expected_issuer => {
                Diagnosis::from(AuthError::AuthorizationServerMismatch {
                    expected_issuer,
                    received_issuer,
                })
            }
            None if supports(&self.draft.metadata, feature) => {
                AuthError::AuthorizationServerMissingIssuer { expected_issuer }.into()
            }
            _ => {
                let details = ["error", "error_description"].map(|name| parameter(redirect, name));
                let hint = "run the command again and approve the request in the browser";
                Diagnosis::new("login-failed", "the sign-in was refused", hint)
                    .with_evidence(details.into_iter().flatten())
            }
        }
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
