//! Builds an HTTP client.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Proxy};
use url::Url;

use super::proxy::Proxies;
use super::resolver::{AddressFilter, Resolver, is_loopback};
use crate::diagnose::Diagnosis;
use crate::files::run_blocking;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Under the 60 s after which most load balancers drop an idle connection.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// The kernel's probes find a dead stream, so an idle gateway need not wake up to do it.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

#[derive(Default)]
pub struct Options {
    /// The only origin that the client is for. A local one needs less setting up.
    pub origin: Option<Url>,
    /// For a whole request, with its body.
    pub timeout: Option<Duration>,
    pub address_filter: Option<AddressFilter>,
}

/// A client that follows no redirect, since reqwest would take the headers to another origin.
pub async fn client(options: Options) -> Result<Client, Diagnosis> {
    let built = run_blocking(move || {
        prepare_tls();
        let local = options.origin.as_ref().filter(|url| is_loopback(url));
        let proxies = Arc::new(local.map_or_else(Proxies::read, |_| Proxies::default()));
        let builder = || builder(&options, Arc::clone(&proxies));
        let without_trust_store = || builder().tls_certs_only([]).build();
        if local.is_some_and(|url| url.scheme() == "http") {
            return without_trust_store();
        }
        // A container may have no trust store. Plain HTTP works there, and HTTPS says why not.
        builder().build().or_else(|_| without_trust_store())
    });
    built.await.map_err(|error| {
        let hint = "check the system's trust store and the proxy variables";
        Diagnosis::new("tls", "cannot set up an HTTP client", hint)
            .with_evidence([error_chain(&error)])
    })
}

fn builder(options: &Options, proxies: Arc<Proxies>) -> ClientBuilder {
    // A compressor may hold events back until its buffer is full. What comes compressed all the
    // same is decoded.
    let uncompressed = (ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let builder = Client::builder()
        .user_agent(concat!("trunkline/", env!("CARGO_PKG_VERSION")))
        .default_headers(HeaderMap::from_iter([uncompressed]))
        .redirect(reqwest::redirect::Policy::none())
        .dns_resolver(Resolver::new(options.address_filter.clone(), &proxies))
        .proxy(Proxy::custom(move |url| proxies.for_url(url).cloned()))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
        .tcp_keepalive_interval(KEEPALIVE)
        .tcp_keepalive_retries(KEEPALIVE_PROBES);
    match options.timeout {
        Some(limit) => builder.timeout(limit),
        None => builder,
    }
}

/// Must come before any HTTP client is built. Windows brings its own TLS. That of macOS has no
/// TLS 1.3, so there rustls does the handshake and the system still judges the certificate.
pub fn prepare_tls() {
    #[cfg(not(windows))]
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds anywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// An error and all its causes on one line.
pub fn error_chain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let mut parts: Vec<String> = chain.map(ToString::to_string).collect();
    parts.dedup();
    parts.join(": ")
}
