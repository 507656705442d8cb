//! From a name to the addresses that a client may connect to.

use std::net::IpAddr;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use super::proxy::Proxies;

/// Says whether a name may lead to this address.
pub type AddressFilter = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

pub struct Resolver {
    filter: Option<AddressFilter>,
    /// The user chose these, so they may be anywhere.
    proxy_hosts: Vec<String>,
}

impl Resolver {
    pub fn new(filter: Option<AddressFilter>, proxies: &Proxies) -> Self {
        let proxy_hosts = proxies.hosts().map(str::to_owned).collect();
        Self {
            filter,
            proxy_hosts,
        }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let name = name.as_str().to_owned();
        let filter = self.filter.clone();
        let filter = filter.filter(|_| !self.proxy_hosts.contains(&name));
        Box::pin(async move {
            // Many systems would ask DNS for `app.localhost`.
            let asked = if is_localhost(&name) {
                "localhost"
            } else {
                &name
            };
            let mut addresses = Vec::from_iter(tokio::net::lookup_host((asked, 0)).await?);
            if let Some(allows) = filter {
                addresses.retain(|address| allows(address.ip()));
                if addresses.is_empty() {
                    return Err(format!("no address of `{name}` is allowed").into());
                }
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => is_localhost(name),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// RFC 6761 gives all names under `localhost` to this machine.
fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_under_localhost_is_local() {
        let is_local = |host| is_loopback(&Url::parse(&format!("http://{host}/")).unwrap());
        for host in [
            "localhost",
            "a.b.LOCALHOST",
            "a.localhost.",
            "127.0.0.2",
            "[::1]",
        ] {
            assert!(is_local(host), "{host}");
        }
        for host in ["notlocalhost", "localhost.example", "192.0.2.1"] {
            assert!(!is_local(host), "{host}");
        }
    }

    #[tokio::test]
    async fn the_filter_applies_to_every_name_but_a_proxys() {
        let proxy = |name: &str| (name == "ALL_PROXY").then(|| "proxy.localhost:1".to_owned());
        let resolver = Resolver::new(Some(Arc::new(|_| false)), &Proxies::of_variables(proxy));
        let resolve = |name: &str| resolver.resolve(name.parse().unwrap());
        assert!(resolve("other.localhost").await.is_err());
        let mut addresses = resolve("proxy.localhost").await.unwrap();
        assert!(addresses.next().unwrap().ip().is_loopback());
    }
}
