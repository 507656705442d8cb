//! Requests for tokens. rmcp's refuse an `expires_in` that is a string, and cannot be told how the
//! client authenticates.

use reqwest::RequestBuilder;
use rmcp::transport::auth::AuthorizationMetadata;
use url::form_urlencoded::byte_serialize;

use super::http::{Http, text_member};
use super::store::{Login, Tokens};
use crate::config::Auth;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

pub enum TokenError {
    /// The grant or the client is no longer valid, so only a new login helps.
    Rejected(String),
    Failed(String),
}

/// `grant` has the parameters of the grant. Redirects are not followed.
pub async fn request_tokens(
    http: &Http,
    login: &Login,
    auth: &Auth,
    grant: &[(&str, &str)],
) -> Result<Tokens, TokenError> {
    let (client, metadata) = (&login.client, &login.metadata);
    // The user's secret goes only with the user's client, which `login` keeps to one issuer.
    let secret = match auth.client_id {
        Some(_) => auth.client_secret.as_ref(),
        None => client.client_secret.as_ref(),
    };
    let method = auth_method(client.token_endpoint_auth_method.as_deref(), metadata);
    let fill = |mut post: RequestBuilder| {
        let mut form = [grant, &[("resource", &login.resource)]].concat();
        let id = ("client_id", &*client.client_id);
        match (secret, method) {
            (Some(secret), BASIC) => {
                // RFC 6749, section 2.3.1.
                let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
                post = post.basic_auth(encoded(&client.client_id), Some(encoded(secret)));
            }
            (Some(secret), POST) => form.extend([id, ("client_secret", secret)]),
            _ => form.push(id),
        }
        post.form(&form)
    };
    let response = http.post(&metadata.token_endpoint, fill).await;
    let response = response.map_err(TokenError::Failed)?;
    let answer = response.json();
    if response.status.is_success() && text_member(&answer, "access_token").is_some() {
        return Ok(Tokens::received(answer));
    }
    // The rest of the body is not quoted, since it may hold a token.
    let [error, description] = ["error", "error_description"].map(|it| text_member(&answer, it));
    let details = Vec::from_iter(
        [error.or(Some("no token")), description]
            .into_iter()
            .flatten(),
    );
    let why = format!("HTTP {}: {}", response.status, details.join(": "));
    Err(match error {
        // Providers delete the clients that registered themselves after a while.
        Some("invalid_grant" | "invalid_client") => TokenError::Rejected(why),
        _ => TokenError::Failed(why),
    })
}

/// How a client that has a secret authenticates.
fn auth_method<'a>(registered: Option<&'a str>, metadata: &AuthorizationMetadata) -> &'a str {
    let listed = metadata
        .additional_fields
        .get("token_endpoint_auth_methods_supported");
    let listed = listed.and_then(|methods| methods.as_array());
    let lists = |method: &str| listed.is_some_and(|methods| methods.iter().any(|it| it == method));
    match registered {
        Some(method @ (BASIC | POST)) => method,
        // Some only echo the `none` that we asked for, and want the secret that they issued.
        Some("none") if listed.is_none() || lists("none") => "none",
        _ if lists(POST) && !lists(BASIC) => POST,
        _ => BASIC,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_registered_method_comes_before_the_metadata() {
        for (registered, listed, expected) in [
            (Some(POST), json!([BASIC, POST]), POST),
            (Some(BASIC), json!([POST]), BASIC),
            (Some("none"), json!([BASIC, "none"]), "none"),
            (Some("none"), json!(null), "none"),
            (Some("none"), json!([POST]), POST),
            (None, json!([POST, BASIC]), BASIC),
            (None, json!(null), BASIC),
        ] {
            let mut metadata = AuthorizationMetadata::default();
            let key = "token_endpoint_auth_methods_supported".to_owned();
            metadata.additional_fields.insert(key, listed);
            assert_eq!(
                auth_method(registered, &metadata),
                expected,
                "{registered:?}"
            );
        }
    }
}
