//! The loopback address that the browser comes back to after a sign-in.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::{Host, Url};

use crate::diagnose::Diagnosis;
use crate::net::is_loopback;

/// For clients that were registered beforehand, with a provider that wants to know the port.
pub const DEFAULT_PORT: u16 = 17865;
/// Browsers send every cookie that any program on localhost has set.
const MAX_REQUEST_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 100;
const MAX_CONNECTIONS: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Callback {
    listener: TcpListener,
    /// As it is sent to the authorization server, which compares it exactly.
    pub redirect_uri: String,
}

/// The browser's request, waiting for its page.
pub struct BrowserRequest {
    pub url: Url,
    stream: TcpStream,
}

impl Callback {
    /// Listens where the user's settings say.
    pub async fn at(redirect_uri: &str) -> Result<Self, Diagnosis> {
        let parsed = Url::parse(redirect_uri).ok();
        let Some(base) = parsed.filter(|url| url.scheme() == "http" && is_loopback(url)) else {
            return Err(Diagnosis::new(
                "invalid-entry",
                "`auth.redirectUri` is not an http address on this machine",
                format!("use one like http://127.0.0.1:{DEFAULT_PORT}/callback"),
            ));
        };
        let address = match base.host() {
            Some(Host::Ipv4(address)) => IpAddr::from(address),
            Some(Host::Ipv6(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let bound = TcpListener::bind((address, base.port().unwrap_or(80))).await;
        Ok(Self {
            listener: bound.map_err(cannot_listen)?,
            redirect_uri: redirect_uri.to_owned(),
        })
    }

    /// Listens on `port` if that is free, and else on any.
    pub async fn preferring(port: u16) -> Result<Self, Diagnosis> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match bind(port).await {
            Ok(listener) => listener,
            Err(_) => bind(0).await.map_err(cannot_listen)?,
        };
        let address = listener.local_addr().map_err(cannot_listen)?;
        Ok(Self {
            listener,
            redirect_uri: format!("http://{address}/callback"),
        })
    }

    /// The first request that is `expected`. Others, such as for an icon, get a 404.
    pub async fn accept(&self, expected: impl Fn(&Url) -> bool) -> BrowserRequest {
        // Browsers open spare connections and send nothing on them, so all are read at once.
        let mut reading = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if reading.len() < MAX_CONNECTIONS => {
                    match accepted {
                        Ok((stream, _)) => reading.push(timeout(REQUEST_TIMEOUT, self.read(stream))),
                        Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
                    }
                }
                Some(read) = reading.next() => match read {
                    Ok(Some(browser)) if expected(&browser.url) => return browser,
                    Ok(Some(browser)) => {
                        let text = "This is not the sign-in that Trunkline is waiting for.";
                        browser.respond("404 Not Found", text).await;
                    }
                    Ok(None) | Err(_) => {}
                },
            }
        }
    }

    async fn read(&self, mut stream: TcpStream) -> Option<BrowserRequest> {
        let mut head = Vec::new();
        while head.len() < MAX_REQUEST_BYTES && stream.read_buf(&mut head).await.ok()? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&head).ok()?.is_complete() {
                let base = Url::parse(&self.redirect_uri).ok()?;
                let url = base.join(request.path?).ok()?;
                return Some(BrowserRequest { url, stream });
            }
        }
        None
    }
}

impl BrowserRequest {
    /// The page is fixed text: nothing from the request appears in it.
    pub async fn respond(mut self, status: &str, text: &'static str) {
        let length = text.len();
        let page = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n\
             Content-Length: {length}\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{text}"
        );
        let _ = self.stream.write_all(page.as_bytes()).await;
    }
}

fn cannot_listen(error: std::io::Error) -> Diagnosis {
    Diagnosis::new(
        "login-failed",
        format!("cannot listen for the browser's return: {error}"),
        "close any other `trunkline login`, or change `auth.callbackPort` or `auth.redirectUri`",
    )
}
