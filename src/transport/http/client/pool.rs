//! One link's HTTP client, with its pooled connections.

use std::time::{Duration, SystemTime};

use reqwest::Client;
use tokio::sync::Mutex;
use url::Url;

use crate::auth::{error_chain, is_loopback, prepare_tls};
use crate::diagnose::Diagnosis;
use crate::files::run_blocking;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Under the 60 s after which most load balancers drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// The kernel's probes find a dead stream, so an idle gateway need not wake up to do it.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

pub struct Pool {
    url: Url,
    /// The client, and when it was last used.
    current: Mutex<(Client, SystemTime)>,
}

impl Pool {
    pub async fn new(url: &Url) -> Result<Self, Diagnosis> {
        Ok(Self {
            url: url.clone(),
            current: Mutex::new((build(url.clone()).await?, SystemTime::now())),
        })
    }

    /// After a long pause, a new client. The pool's own clock stops while a laptop sleeps, so it
    /// would send a call down a dead connection; and the system's proxy may have changed since.
    pub async fn client(&self) -> Client {
        let (client, last_used) = &mut *self.current.lock().await;
        if last_used.elapsed().unwrap_or_default() > IDLE_TIMEOUT
            && let Ok(fresh) = build(self.url.clone()).await
        {
            *client = fresh;
        }
        *last_used = SystemTime::now();
        client.clone()
    }
}

async fn build(url: Url) -> Result<Client, Diagnosis> {
    let is_local = is_loopback(&url);
    let builder = move || {
        let builder = Client::builder()
            .user_agent(concat!("trunkline/", env!("CARGO_PKG_VERSION")))
            // reqwest would take the user's own headers along to another origin.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tcp_keepalive(KEEPALIVE)
            .tcp_keepalive_interval(KEEPALIVE)
            .tcp_keepalive_retries(KEEPALIVE_PROBES);
        // People set a proxy without NO_PROXY, and it cannot reach their own machine.
        if is_local {
            builder.no_proxy()
        } else {
            builder
        }
    };
    let built = run_blocking(move || {
        prepare_tls();
        let without_trust_store = || builder().tls_certs_only([]).build();
        if is_local && url.scheme() == "http" {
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

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_connection_from_before_a_sleep_is_not_used() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let pool = Pool::new(&url).await.unwrap();
        // Each connection answers once and then stays open and silent, as a dead one does.
        let mut silent = Vec::new();
        for _ in 0..2 {
            let serve = async {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
                let answer = b"HTTP/1.1 204 No Content\r\n\r\n";
                stream.write_all(answer).await.unwrap();
                silent.push(stream);
            };
            let request = pool.client().await.get(url.clone()).send();
            let both =
                tokio::time::timeout(IDLE_TIMEOUT / 2, async { tokio::join!(request, serve) });
            assert_eq!(both.await.unwrap().0.unwrap().status(), 204);
            pool.current.lock().await.1 -= Duration::from_secs(3600);
        }
    }
}
