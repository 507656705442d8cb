//! One link's HTTP client, with its pooled connections.

use std::time::SystemTime;

use reqwest::Client;
use tokio::sync::Mutex;
use url::Url;

use crate::diagnose::Diagnosis;
use crate::net::{self, IDLE_TIMEOUT};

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
    let options = net::Options {
        origin: Some(url),
        ..net::Options::default()
    };
    net::client(options).await
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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
