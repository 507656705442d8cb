//! Sets up rmcp's discovery, and turns its errors into diagnoses.

use rmcp::transport::auth::{AuthError, AuthorizationManager};
use url::Url;

use super::http::Http;
use super::settings::Settings;
use crate::diagnose::Diagnosis;
use crate::files::run_blocking;
use crate::net::{error_chain, prepare_tls};

const MAX_ERROR_CHARS: usize = 400;

/// The server's URL without the parts that may hold a key, which the authorization server
/// must not see.
pub fn resource_of(url: &str) -> Result<Url, AuthError> {
    let mut resource = Url::parse(url)?;
    resource.set_query(None);
    resource.set_fragment(None);
    let _ = resource.set_username("");
    let _ = resource.set_password(None);
    Ok(resource)
}

/// It checks the URLs that it discovers, and `http` what their names resolve to.
pub async fn manager(
    base: Url,
    settings: &Settings,
    http: &Http,
) -> Result<AuthorizationManager, AuthError> {
    let allow_private = settings.allow_private_addresses;
    let runtime = tokio::runtime::Handle::current();
    // These read the trust store from disk. `new_with_oauth_http_client` does not, but it refuses
    // every issuer whose URL has a private address.
    let mut manager = run_blocking(move || {
        prepare_tls();
        match allow_private {
            true => runtime.block_on(AuthorizationManager::new_allowing_private_addresses(base)),
            false => runtime.block_on(AuthorizationManager::new(base)),
        }
    })
    .await?;
    manager.with_client(http.client())?;
    if let Some(issuer) = &settings.issuer {
        manager.set_expected_issuer(issuer)?;
    }
    Ok(manager)
}

impl From<AuthError> for Diagnosis {
    fn from(error: AuthError) -> Self {
        let (cause, hint) = match &error {
            AuthError::DiscoveryRequestFailed { .. }
            | AuthError::AuthorizationServersUnavailable { .. } => (
                "cannot reach the authorization server",
                "check your network; if it is inside a company network, set \
                 `\"auth\": {\"allowPrivateAddresses\": true}` in the entry",
            ),
            AuthError::RegistrationFailed(_) => (
                "the authorization server did not register Trunkline as a client",
                "register an application with the provider and put its `CLIENT_ID` in the entry's \
                 `auth`, or put an API key in its `headers`",
            ),
            AuthError::AuthorizationServerMismatch { .. }
            | AuthError::AuthorizationServerMissingIssuer { .. } => (
                "the answer did not come from the expected authorization server",
                "check `auth.issuer` if you set it; otherwise tell the server's operator",
            ),
            AuthError::ProtectedResourceMetadataInvalid { .. } => (
                "the server's OAuth metadata does not describe this URL",
                "check `url` against the server's documentation",
            ),
            AuthError::TokenExchangeFailed(_) => (
                "the authorization server gave no token for the sign-in",
                "check `CLIENT_ID` and `CLIENT_SECRET` in the entry's `auth`, then try again",
            ),
            _ => (
                "the sign-in could not be carried out",
                "try again; if it keeps failing, tell the server's operator",
            ),
        };
        Self::new("login-failed", cause, hint).with_evidence([excerpt(&error_chain(&error))])
    }
}

/// Errors quote whole response bodies, which may be web pages. Only whole words are kept, so that
/// the redactor never sees half a secret.
pub fn excerpt(text: &str) -> String {
    let mut room = MAX_ERROR_CHARS;
    let words = text.split_whitespace().map_while(|word| {
        room = room.checked_sub(word.chars().count() + 1)?;
        Some(word)
    });
    words.collect::<Vec<_>>().join(" ")
}
