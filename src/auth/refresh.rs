//! Exchanges a refresh token for new tokens, one gateway at a time.

use rmcp::transport::auth::{
    AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};

use super::manager::{excerpt, manager, resource_of};
use super::settings::Settings;
use super::store::{Login, Store, Tokens};
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::files::run_blocking;

/// A login whose access token is not `stale`, or None if only signing in again can give one.
///
/// Must run to its end: a refresh token that was spent and not saved logs everyone out.
pub async fn renew(
    store: &Store,
    remote: &Remote,
    settings: &Settings,
    stale: &str,
) -> Result<Option<Login>, Diagnosis> {
    let (store, locked) = (store.clone(), store.clone());
    let (lock, login) = run_blocking(move || (locked.lock(), locked.load())).await;
    let (lock, Some(mut login)) = (lock?, login) else {
        return Ok(None);
    };
    if login.tokens.access_token() != stale {
        // Another gateway got here first.
        return Ok(Some(login));
    }
    if login.tokens.refresh_token().is_none() {
        return Ok(None);
    }
    match exchange(&login, remote, settings).await {
        Ok(tokens) => login.tokens = tokens,
        Err(error) if is_permanent(&error) => login.tokens.remove_refresh_token(),
        Err(error) => {
            return Err(Diagnosis::new(
                "login-refresh",
                "the authorization server did not renew the login",
                "check your network and try again; if it keeps failing, run `trunkline login`",
            )
            .with_evidence([excerpt(&error)]));
        }
    }
    run_blocking(move || {
        store.save(&login)?;
        drop(lock);
        Ok(login.tokens.refresh_token().is_some().then_some(login))
    })
    .await
}

async fn exchange(
    login: &Login,
    remote: &Remote,
    settings: &Settings,
) -> Result<Tokens, AuthError> {
    // rmcp names its base URL as the resource, unless it has discovered one. Parsing adds a slash
    // to a bare origin, and authorization servers compare exactly, so then it must discover.
    let resource = resource_of(&login.resource)?;
    let mut manager = if resource.as_str() == login.resource {
        manager(resource, settings).await?
    } else {
        let manager = manager(resource_of(&remote.url)?, settings).await?;
        let challenge = login.challenge.as_deref();
        manager.resolve_metadata_from_challenge(challenge).await?;
        manager
    };
    manager.set_metadata(login.metadata.clone());

    let mut client = OAuthClientConfig::new(&login.client_id, &login.resource);
    let secret = login.client_secret.as_ref();
    client.client_secret = secret.or(remote.auth.client_secret.as_ref()).cloned();
    manager.configure_client(client)?;

    let tokens = serde_json::from_value(login.tokens.response.clone()).ok();
    let stored = StoredCredentials::new(login.client_id.clone(), tokens, Vec::new(), None);
    let credentials = InMemoryCredentialStore::new();
    let issuer = Some(login.issuer().to_owned());
    credentials.save(stored.with_issuer(issuer)).await?;
    manager.set_credential_store(credentials);
    Ok(Tokens::received(&manager.refresh_token().await?))
}

fn is_permanent(error: &AuthError) -> bool {
    match error {
        AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_) => true,
        // Providers delete the clients that registered themselves after a while.
        AuthError::TokenRefreshFailed(why) => why.contains("invalid_client"),
        _ => false,
    }
}
