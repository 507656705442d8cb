//! What an authorization server's metadata lets us do.

use rmcp::transport::auth::{AuthError, AuthorizationMetadata};
use url::Url;

use super::settings::Settings;
use super::store::issuer_of;
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::net::is_loopback;

/// The specification's order: the user's own client, a metadata document, else registration.
pub fn known_client_id<'a>(
    remote: &'a Remote,
    settings: &'a Settings,
    metadata: &AuthorizationMetadata,
) -> Option<&'a str> {
    let document = settings.client_metadata_url.as_deref();
    let document = document.filter(|_| supports(metadata, "client_id_metadata_document_supported"));
    remote.auth.client_id.as_deref().or(document)
}

/// Also keeps a server from having us open a `file:` address or another program's scheme.
pub fn require_https(metadata: &AuthorizationMetadata, server: &Url) -> Result<(), Diagnosis> {
    let is_safe = |endpoint: &String| {
        Url::parse(endpoint).is_ok_and(|url| match url.scheme() {
            "http" => is_loopback(&url) || url.origin() == server.origin(),
            scheme => scheme == "https",
        })
    };
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    let mut endpoints = endpoints.into_iter().chain(&metadata.registration_endpoint);
    match endpoints.find(|endpoint| !is_safe(endpoint)) {
        None => Ok(()),
        Some(endpoint) => Err(Diagnosis::new(
            "login-failed",
            "the authorization server does not use https",
            "tell the server's operator",
        )
        .with_evidence([endpoint.clone()])),
    }
}

/// Checks the `iss` that the browser came back with (RFC 9207).
pub fn check_issuer(
    metadata: &AuthorizationMetadata,
    iss: Option<String>,
) -> Result<(), AuthError> {
    let expected_issuer = issuer_of(metadata).to_owned();
    match iss {
        Some(received_issuer) if Some(&received_issuer) != metadata.issuer.as_ref() => {
            Err(AuthError::AuthorizationServerMismatch {
                expected_issuer,
                received_issuer,
            })
        }
        None if supports(metadata, "authorization_response_iss_parameter_supported") => {
            Err(AuthError::AuthorizationServerMissingIssuer { expected_issuer })
        }
        _ => Ok(()),
    }
}

pub fn issuer_changed(from: &str, to: &str) -> Diagnosis {
    Diagnosis::new(
        "login-failed",
        format!("the server now names {to} as its authorization server, not {from}"),
        "if your `CLIENT_ID` is valid there, run `trunkline logout` and then sign in again",
    )
}

fn supports(metadata: &AuthorizationMetadata, feature: &str) -> bool {
    metadata.additional_fields.get(feature) == Some(&true.into())
}
