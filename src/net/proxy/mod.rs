//! Which proxy a request goes through, by the variables and the system's settings.

mod exception;
mod system;

use url::Url;

use self::exception::Exception;
use super::resolver::is_loopback;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

#[derive(Default)]
pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: Vec<Exception>,
}

impl Proxies {
    /// Blocks.
    pub fn read() -> Self {
        Self::of_variables(|name| std::env::var(name).ok()).or(system::read())
    }

    pub fn of_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_lowercase()));
        let proxy = |name| proxy_url("http", &text(name)?);
        Self {
            http: proxy("HTTP_PROXY").or_else(|| proxy("ALL_PROXY")),
            https: proxy("HTTPS_PROXY").or_else(|| proxy("ALL_PROXY")),
            exceptions: Exception::of_no_proxy(&text("NO_PROXY").unwrap_or_default()),
        }
    }

    /// The exceptions of both count, but for those of a system whose proxy is off.
    fn or(mut self, system: Self) -> Self {
        if system.hosts().next().is_some() {
            self.exceptions.extend(system.exceptions);
        }
        Self {
            http: self.http.or(system.http),
            https: self.https.or(system.https),
            exceptions: self.exceptions,
        }
    }

    pub fn for_url(&self, url: &Url) -> Option<&Url> {
        let proxy = match url.scheme() {
            "https" => self.https.as_ref(),
            _ => self.http.as_ref(),
        };
        // People set a proxy without NO_PROXY, and it cannot reach their own machine.
        proxy.filter(|_| !is_loopback(url) && !self.exceptions.iter().any(|it| it.matches(url)))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.http
            .iter()
            .chain(&self.https)
            .filter_map(Url::host_str)
    }
}

/// The first of the proxy variables that is set, for a hint.
pub fn proxy_variable() -> Option<&'static str> {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let mut names = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter();
    names.find(|name| is_set(name) || is_set(&name.to_ascii_lowercase()))
}

fn proxy_url(default_scheme: &str, address: &str) -> Option<Url> {
    let url = match address.trim() {
        address if address.contains("://") => Url::parse(address),
        address => Url::parse(&format!("{default_scheme}://{address}")),
    };
    url.ok()
        .filter(|url| url.has_host() && SCHEMES.contains(&url.scheme()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy for each URL, or `direct`.
    pub fn routes<const N: usize>(proxies: &Proxies, urls: [&str; N]) -> [String; N] {
        urls.map(|url| match proxies.for_url(&url.parse().unwrap()) {
            Some(proxy) => proxy.as_str().trim_end_matches('/').to_owned(),
            None => "direct".to_owned(),
        })
    }

    fn variables(pairs: &[(&str, &str)]) -> Proxies {
        Proxies::of_variables(|name| Some(pairs.iter().find(|it| it.0 == name)?.1.to_owned()))
    }

    #[test]
    fn a_schemes_own_variable_comes_first_and_this_machine_is_direct() {
        let proxies = variables(&[
            ("https_proxy", "me:pass@secure:1"),
            ("HTTP_PROXY", ""),
            ("ALL_PROXY", "socks5h://all:2"),
        ]);
        assert_eq!(
            routes(
                &proxies,
                ["https://a.test", "http://a.test", "http://a.localhost"]
            ),
            ["http://me:pass@secure:1", "socks5h://all:2", "direct"]
        );
        assert_eq!(variables(&[("ALL_PROXY", "ftp://a")]).hosts().count(), 0);
    }

    #[test]
    fn variables_come_before_the_system_whose_exceptions_count_while_its_proxy_is_on() {
        let own = || variables(&[("HTTPS_PROXY", "own:1"), ("no_proxy", "a.test")]);
        let urls = [
            "https://c.test",
            "http://c.test",
            "http://a.test",
            "https://b.test",
        ];
        assert_eq!(
            routes(&own().or(system::of_windows("system:2", "b.test")), urls),
            ["http://own:1", "http://system:2", "direct", "direct"]
        );
        assert_eq!(
            routes(&own().or(system::of_windows("", "b.test")), urls),
            ["http://own:1", "direct", "direct", "http://own:1"]
        );
    }
}
