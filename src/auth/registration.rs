//! Dynamic client registration (RFC 7591). rmcp's drops the answer's `token_endpoint_auth_method`.

use rmcp::transport::auth::{AuthError, AuthorizationMetadata};
use serde_json::json;

use super::http::{Http, text_member};
use super::store::Client;

const MAX_REDIRECTS: usize = 5;

pub async fn register(
    http: &Http,
    metadata: &AuthorizationMetadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Client, AuthError> {
    let failed = AuthError::RegistrationFailed;
    let Some(mut url) = metadata.registration_endpoint.clone() else {
        return Err(failed(
            "dynamic client registration is not supported".into(),
        ));
    };
    let mut request = json!({
        "client_name": "Trunkline",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    for _ in 0..=MAX_REDIRECTS {
        let response = http.post(&url, |post| post.json(&request)).await;
        let response = response.map_err(failed)?;
        match (response.status.as_u16(), &response.location) {
            (301 | 307 | 308, Some(next)) => url = next.to_string(),
            (200..=299, _) => {
                let answer = response.json();
                let member = |name| text_member(&answer, name).map(str::to_owned);
                let no_id = || failed("the answer has no `client_id`".into());
                return Ok(Client {
                    client_id: member("client_id").ok_or_else(no_id)?,
                    client_secret: member("client_secret"),
                    token_endpoint_auth_method: member("token_endpoint_auth_method"),
                });
            }
            _ => {
                return Err(failed(format!(
                    "HTTP {}: {}",
                    response.status, response.text
                )));
            }
        }
    }
    Err(failed("too many redirects".into()))
}
