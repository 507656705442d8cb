//! Sends HTTP requests to one server with its credentials, and to no other origin.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chrono::Utc;
use percent_encoding::percent_decode_str;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue, LOCATION,
    SET_COOKIE, WWW_AUTHENTICATE,
};
use reqwest::{Method, Request, Response, StatusCode};
use url::Url;

use super::body::EVENT_STREAM;
use super::budget::MemoryBudget;
use super::cookies::CookieJar;
use super::failure::{self, Failure};
use super::pool::Pool;
use crate::auth::{Bearer, Challenge};
use crate::config::{Remote, RemoteKind};
use crate::diagnose::{Diagnosis, invalid_entry};
use crate::files::Dirs;
use crate::redact::Redactor;

const MAX_REDIRECTS: usize = 5;
const MAX_EXCERPT_CHARS: usize = 200;

pub struct Endpoint {
    id: String,
    url: Url,
    kind: Option<RemoteKind>,
    redactor: Redactor,
    /// None when the entry has its own `Authorization` header.
    bearer: Option<Rc<Bearer>>,
    budget: MemoryBudget,
    headers: HeaderMap,
    cookies: RefCell<CookieJar>,
    was_signed_in: Cell<bool>,
    pool: Pool,
}

impl Endpoint {
    pub async fn new(id: &str, remote: &Remote, redactor: &Redactor) -> Result<Self, Diagnosis> {
        redactor.learn_url(&remote.url);
        let url = Url::parse(&remote.url).ok();
        let Some(mut url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let hint = "write it in full, like https://example.com/mcp";
            return Err(invalid_entry("`url` is not an http or https address", hint));
        };
        let basic = take_password(&mut url).map(|value| (AUTHORIZATION.to_string(), value));
        let mut headers = HeaderMap::new();
        for (name, value) in basic.iter().chain(&remote.headers) {
            redactor.learn_header(name, value);
            let Ok(name) = HeaderName::try_from(name.trim()) else {
                let hint = "write each header as \"Name\": \"value\"";
                let cause = "a name in `headers` is not a header name";
                return Err(invalid_entry(cause, hint));
            };
            let Some(value) = sensitive(value.trim()) else {
                let cause = format!("the header `{name}` has a line break or control character");
                return Err(invalid_entry(&cause, "paste its value again, on one line"));
            };
            headers.insert(name, value);
        }
        Ok(Self {
            id: id.to_owned(),
            pool: Pool::new(&url).await?,
            url,
            kind: remote.kind,
            redactor: redactor.clone(),
            bearer: None,
            budget: MemoryBudget::default(),
            headers,
            cookies: RefCell::default(),
            was_signed_in: Cell::new(false),
        })
    }

    pub async fn with_stored_login(mut self, dirs: &Dirs, of: &Remote) -> Result<Self, Diagnosis> {
        if !self.has_own_authorization() {
            self.bearer = Some(Bearer::open(dirs, of, &self.redactor).await?);
        }
        Ok(self)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn kind(&self) -> Option<RemoteKind> {
        self.kind
    }

    pub fn budget(&self) -> &MemoryBudget {
        &self.budget
    }

    pub fn bearer(&self) -> Option<&Bearer> {
        self.bearer.as_deref()
    }

    pub fn learn_secret(&self, secret: &str) {
        self.redactor.learn_secret(secret);
    }

    pub fn has_own_authorization(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    pub fn is_same_origin(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    pub async fn post(&self, url: &Url, own: HeaderMap, body: Bytes) -> Result<Response, Failure> {
        let mut request = self.request(Method::POST, url, own);
        let headers = request.headers_mut();
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(ACCEPT, accepted);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = Some(body.into());
        self.send(request).await
    }

    pub async fn get(&self, mut own: HeaderMap) -> Result<Response, Failure> {
        own.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        self.send(self.request(Method::GET, &self.url, own)).await
    }

    pub async fn delete(&self, own: HeaderMap) -> Result<Response, Failure> {
        let request = self.request(Method::DELETE, &self.url, own);
        self.send(request).await
    }

    pub fn challenge(&self, response: &Response) -> Challenge {
        let values = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let values: Vec<_> = values.filter_map(|value| value.to_str().ok()).collect();
        Challenge::parse(values.join(", "), &self.url)
    }

    /// One short line of the server's text. Error pages often repeat the URL and the headers, so
    /// it is masked before it is cut.
    pub fn excerpt(&self, text: &str) -> String {
        let mut text = match self.url.query().filter(|query| !query.is_empty()) {
            Some(query) => text.replace(query, "..."),
            None => text.to_owned(),
        };
        for cookie in self.cookies.borrow().secrets() {
            text = text.replace(cookie, "...");
        }
        let masked = self.redactor.text(text.trim());
        let line = masked.chars().map(|c| if c.is_control() { ' ' } else { c });
        line.take(MAX_EXCERPT_CHARS).collect()
    }

    /// The transport's `own` headers replace any of the entry's with the same name.
    fn request(&self, method: Method, url: &Url, own: HeaderMap) -> Request {
        let mut request = Request::new(method, url.clone());
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(own);
        request
    }

    /// Tries once more after a 401, if there is a newer token by then.
    async fn send(&self, request: Request) -> Result<Response, Failure> {
        let Some(bearer) = &self.bearer else {
            return self.attempt(&request, None).await;
        };
        let token = bearer.token().await;
        let response = self.attempt(&request, token.as_deref()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let fresh = bearer.replace(token).await;
        match fresh.map_err(Failure::before_running)? {
            Some(fresh) => self.attempt(&request, Some(&fresh)).await,
            None => Ok(response),
        }
    }

    /// Follows redirects. One that may not be followed is returned as the response.
    async fn attempt(&self, request: &Request, token: Option<&str>) -> Result<Response, Failure> {
        // A cookie must not keep a login alive after `logout`.
        if self.was_signed_in.replace(token.is_some()) && token.is_none() {
            self.cookies.take();
        }
        let client = self.pool.client().await;
        let (mut url, mut redirects) = (request.url().clone(), 0);
        loop {
            let mut copy = request.try_clone().expect("the body is not a stream");
            copy.url_mut().clone_from(&url);
            if let Some(value) = token.and_then(|token| sensitive(&format!("Bearer {token}"))) {
                copy.headers_mut().insert(AUTHORIZATION, value);
            }
            self.add_cookies(&mut copy);
            let response = client.execute(copy).await;
            let response = response.map_err(|error| failure::request_failed(error, &url))?;
            self.store_cookies(&response);
            // A 302 or 303 may answer a POST that has run.
            let is_repeatable = request.method() == Method::GET
                || matches!(response.status().as_u16(), 301 | 307 | 308);
            match redirect_target(&response).filter(|next| self.is_same_origin(next)) {
                Some(next) if is_repeatable && redirects < MAX_REDIRECTS => url = next,
                _ => return Ok(response),
            }
            redirects += 1;
        }
    }

    fn add_cookies(&self, request: &mut Request) {
        let own = self.headers.get(COOKIE).map(HeaderValue::as_bytes);
        let own = String::from_utf8_lossy(own.unwrap_or_default());
        let header = self
            .cookies
            .borrow()
            .header(&own, request.url(), Utc::now());
        if let Some(value) = header.as_deref().and_then(sensitive) {
            request.headers_mut().insert(COOKIE, value);
        }
    }

    fn store_cookies(&self, response: &Response) {
        let headers = response.headers().get_all(SET_COOKIE).iter();
        for header in headers.filter_map(|value| str::from_utf8(value.as_bytes()).ok()) {
            let mut cookies = self.cookies.borrow_mut();
            if let Some(secret) = cookies.store(header, response.url(), Utc::now()) {
                self.learn_secret(&secret);
            }
        }
    }
}

pub fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let target = response.url().join(location).ok();
    target.filter(|_| response.status().is_redirection())
}

/// Moves `user:password@` out of a URL and into the value of a Basic header.
fn take_password(url: &mut Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok()?;
    let decoded: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
