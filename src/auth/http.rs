//! The HTTP client of all OAuth requests.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::address_policy::AddressPolicy;
use super::settings::Settings;
use crate::diagnose::Diagnosis;
use crate::net::{self, error_chain};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1024 * 1024;

pub struct Http {
    client: Client,
    policy: AddressPolicy,
}

pub struct Response {
    pub status: StatusCode,
    pub location: Option<Url>,
    pub text: String,
}

impl Http {
    pub async fn new(server: &Url, settings: &Settings) -> Result<Self, Diagnosis> {
        let policy = AddressPolicy::new(server, settings.allow_private_addresses);
        let client = net::client(net::Options {
            origin: None,
            timeout: Some(REQUEST_TIMEOUT),
            address_filter: Some(Arc::new(move |address| policy.allows_resolved(address))),
        });
        let client = client.await?;
        Ok(Self { client, policy })
    }

    /// It checks only what names resolve to. Its user must check an address in a URL.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub async fn post(
        &self,
        url: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, String> {
        let Some(url) = Url::parse(url)
            .ok()
            .filter(|url| self.policy.allows_url(url))
        else {
            return Err(format!("the address {url} is not allowed"));
        };
        let request = self.client.post(url).header(ACCEPT, "application/json");
        let describe = |error: reqwest::Error| error_chain(&error);
        let mut response = fill(request).send().await.map_err(describe)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(describe)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(format!("the answer has over {MAX_BODY_BYTES} bytes"));
            }
        }
        let location = response.headers().get(LOCATION);
        Ok(Response {
            status: response.status(),
            location: location.and_then(|value| response.url().join(value.to_str().ok()?).ok()),
            text: String::from_utf8_lossy(&body).into_owned(),
        })
    }
}

impl Response {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        let text = self.text.trim_start_matches('\u{feff}');
        text.parse().unwrap_or_default()
    }
}

/// A member of an answer. Providers write `""` for one that they leave out.
pub fn text_member<'a>(answer: &'a Value, name: &str) -> Option<&'a str> {
    answer[name].as_str().filter(|text| !text.is_empty())
}
