//! The hosts that are reached without the proxy.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::catalog::glob;

pub enum Exception {
    /// Windows' `<local>`, and macOS's "Exclude simple hostnames".
    NamesWithoutDot,
    Network(IpNet),
    Pattern {
        scheme: Option<String>,
        /// A glob.
        host: String,
        port: Option<u16>,
    },
}

impl Exception {
    /// In `NO_PROXY`, a name stands for its subdomains too.
    pub fn of_no_proxy(list: &str) -> Vec<Self> {
        let entries =
            entries(list).map(|entry| entry.trim_start_matches("*.").trim_start_matches('.'));
        let both =
            entries.flat_map(|entry| [Self::parse(entry), Self::parse(&format!(".{entry}"))]);
        both.collect()
    }

    pub fn of_system(list: &str) -> Vec<Self> {
        entries(list).map(Self::parse).collect()
    }

    fn parse(entry: &str) -> Self {
        let entry = entry.to_ascii_lowercase();
        if entry == "<local>" {
            return Self::NamesWithoutDot;
        }
        if let Some(network) = network(&entry) {
            return Self::Network(network);
        }
        let (scheme, rest) = match entry.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_owned()), rest.trim_end_matches('/')),
            None => (None, &*entry),
        };
        let with_port = rest.rsplit_once(':');
        let with_port = with_port.and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        let (host, port) = with_port.unwrap_or((rest, None));
        let star = if host.starts_with('.') { "*" } else { "" };
        let host = format!("{star}{host}");
        Self::Pattern { scheme, host, port }
    }

    /// Names are not resolved, so a network matches only a URL that has an address in it.
    pub fn matches(&self, url: &Url) -> bool {
        match (self, url.host()) {
            (Self::NamesWithoutDot, Some(Host::Domain(name))) => !name.contains('.'),
            (Self::Network(network), Some(Host::Ipv4(it))) => network.contains(&IpAddr::V4(it)),
            (Self::Network(network), Some(Host::Ipv6(it))) => network.contains(&IpAddr::V6(it)),
            (Self::Pattern { scheme, host, port }, Some(own)) => {
                scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
                    && port.is_none_or(|port| Some(port) == url.port_or_known_default())
                    && glob::matches(host, own.to_string().trim_end_matches('.'))
            }
            _ => false,
        }
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ', '\t', '\r', '\n'])
        .filter(|entry| !entry.is_empty())
}

/// An address or a CIDR block, which macOS writes without its last zeros: `169.254/16`.
fn network(entry: &str) -> Option<IpNet> {
    let Some((address, bits)) = entry.split_once('/') else {
        return entry.parse::<IpAddr>().ok().map(IpNet::from);
    };
    (0..4).find_map(|zeros| {
        format!("{address}{}/{bits}", ".0".repeat(zeros))
            .parse()
            .ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(parse: fn(&str) -> Vec<Exception>, cases: &[(&str, &str, &str)]) {
        for (list, direct, proxied) in cases {
            let matches = |url: &str| {
                parse(list)
                    .iter()
                    .any(|it| it.matches(&url.parse().unwrap()))
            };
            assert!(matches(direct), "{list} {direct}");
            assert!(!matches(proxied), "{list} {proxied}");
        }
    }

    #[test]
    fn a_systems_list_has_globs_networks_schemes_and_ports() {
        check(
            Exception::of_system,
            &[
                ("<local>", "http://wiki", "http://wiki.test"),
                (
                    "<-loopback>; <LOCAL>",
                    "http://wiki:81",
                    "http://[2001:db8::1]",
                ),
                ("a.test", "http://A.test.", "http://b.a.test"),
                ("*.A.test", "https://b.c.a.test", "https://ba.test"),
                (".a.test", "https://b.a.test", "https://ba.test"),
                ("x;*wiki*", "https://mywiki.test", "https://a.test"),
                ("192.0.2.*", "http://192.0.2.7", "http://192.0.20.7"),
                ("192.0/16", "http://192.0.2.7", "http://203.0.113.7"),
                (
                    "2001:db8::/32",
                    "http://[2001:db8::1]",
                    "http://[2001:db9::1]",
                ),
                (
                    "[2001:db8::1]",
                    "http://[2001:db8::1]",
                    "http://[2001:db8::2]",
                ),
                ("a.test:443", "https://a.test", "http://a.test"),
                ("http://a.test/", "http://a.test:81", "https://a.test"),
            ],
        );
    }

    #[test]
    fn a_name_in_no_proxy_covers_its_subdomains() {
        check(
            Exception::of_no_proxy,
            &[
                ("x, a.test", "http://b.a.test", "http://ba.test"),
                (".a.test", "http://a.test", "http://ba.test"),
                ("*.a.test,", "http://b.a.test", "http://b.test"),
                ("192.0.2.0/24", "http://192.0.2.7", "http://203.0.113.7"),
                (
                    "2001:db8::1",
                    "http://[2001:db8::1]",
                    "http://[2001:db8::2]",
                ),
            ],
        );
        assert!(Exception::of_no_proxy("*")[0].matches(&"http://a.test".parse().unwrap()));
    }
}
