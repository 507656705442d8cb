//! One origin's cookies, in memory. Load balancers use them to keep a session on one machine.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use url::Url;

use crate::net::is_loopback;

/// RFC 6265's minimums.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;
/// A shorter value would mask ordinary words in transcripts.
const MIN_SECRET_BYTES: usize = 16;
/// Some load balancers change their cookie with each response, and the redactor forgets nothing.
const MAX_SECRETS_PER_NAME: u8 = 8;

/// `Domain` is ignored: the jar serves one origin.
#[derive(Default)]
pub struct CookieJar {
    cookies: Vec<Cookie>,
    secrets_reported: HashMap<String, u8>,
}

struct Cookie {
    name: String,
    value: String,
    path: String,
    expires: Option<DateTime<Utc>>,
}

impl CookieJar {
    /// Takes in a `Set-Cookie` header. Returns the value if the redactor should learn it.
    pub fn store(&mut self, header: &str, url: &Url, now: DateTime<Utc>) -> Option<String> {
        let cookie = Cookie::parse(header, url, now)?;
        let is_same = |old: &Cookie| old.name == cookie.name && old.path == cookie.path;
        let is_known = self.cookies.iter().any(|old| old.value == cookie.value);
        self.cookies.retain(|old| !is_same(old) && old.is_live(now));
        if !cookie.is_live(now) {
            return None;
        }
        if self.cookies.len() == MAX_COOKIES {
            self.cookies.remove(0);
        }
        let is_secret = !is_known && self.count_secret(&cookie);
        let secret = is_secret.then(|| cookie.unquoted().to_owned());
        self.cookies.push(cookie);
        secret
    }

    /// The `Cookie` header, if the jar adds to the entry's `own`. The server's cookies are newer,
    /// so they replace those of the same name there.
    pub fn header(&self, own: &str, url: &Url, now: DateTime<Utc>) -> Option<String> {
        let mut sent = Vec::from_iter(&self.cookies);
        sent.retain(|cookie| cookie.is_live(now) && cookie.applies_to(url.path()));
        sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let is_replaced = |pair: &str| {
            sent.iter()
                .any(|it| pair.split('=').next() == Some(&it.name))
        };
        let own = own.split(';').map(str::trim);
        let own = own.filter(|pair| !pair.is_empty() && !is_replaced(pair));
        let pairs = sent.iter().map(|it| format!("{}={}", it.name, it.value));
        let pairs = Vec::from_iter(own.map(str::to_owned).chain(pairs));
        (!sent.is_empty()).then(|| pairs.join("; "))
    }

    /// The values that are long enough to be credentials.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let values = self.cookies.iter().map(Cookie::unquoted);
        values.filter(|value| value.len() >= MIN_SECRET_BYTES)
    }

    fn count_secret(&mut self, cookie: &Cookie) -> bool {
        let reported = &mut self.secrets_reported;
        let has_room = reported.len() < MAX_COOKIES || reported.contains_key(&cookie.name);
        if cookie.unquoted().len() < MIN_SECRET_BYTES || !has_room {
            return false;
        }
        let count = reported.entry(cookie.name.clone()).or_default();
        *count = count.saturating_add(1);
        *count <= MAX_SECRETS_PER_NAME
    }
}

impl Cookie {
    fn parse(header: &str, url: &Url, now: DateTime<Utc>) -> Option<Self> {
        let (pair, attributes) = header.split_once(';').unwrap_or((header, ""));
        let (name, value) = pair.split_once('=')?;
        let attribute = |wanted: &str| {
            let mut all = attributes
                .rsplit(';')
                .map(|it| it.split_once('=').unwrap_or((it, "")));
            Some(
                all.find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted))?
                    .1
                    .trim(),
            )
        };
        let is_exposed =
            attribute("secure").is_some() && url.scheme() == "http" && !is_loopback(url);
        if is_exposed || name.trim().is_empty() || header.len() > MAX_COOKIE_BYTES {
            return None;
        }
        let folder = url.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        let path = attribute("path").filter(|path| path.starts_with('/'));
        let expires = match attribute("max-age").and_then(|seconds| seconds.parse().ok()) {
            Some(seconds) => {
                TimeDelta::try_seconds(seconds).and_then(|it| now.checked_add_signed(it))
            }
            None => attribute("expires").and_then(parse_date),
        };
        Some(Self {
            name: name.trim().to_owned(),
            value: value.trim().to_owned(),
            path: path.unwrap_or(folder).trim_end_matches('/').to_owned(),
            expires,
        })
    }

    /// Python's frameworks put quotes around a value that has `/` or `=`, and read it without them.
    fn unquoted(&self) -> &str {
        self.value.trim_matches('"')
    }

    fn is_live(&self, now: DateTime<Utc>) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    fn applies_to(&self, path: &str) -> bool {
        let rest = path.strip_prefix(&self.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Also `Thursday, 01-Jan-70 00:00:00 GMT`.
fn parse_date(text: &str) -> Option<DateTime<Utc>> {
    let date = text.rsplit(',').next()?.replace('-', " ");
    Some(DateTime::parse_from_rfc2822(date.trim()).ok()?.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        format!("http://a.test{path}").parse().unwrap()
    }

    fn now() -> DateTime<Utc> {
        "2026-01-01T00:00:00Z".parse().unwrap()
    }

    #[test]
    fn a_cookie_is_sent_within_its_path_and_life() {
        for (headers, expected) in [
            (
                &["a=1", "b = x=y ; HttpOnly", "a=2"][..],
                Some("b=x=y; a=2"),
            ),
            (&["a=1; Path=/", "b=2; path=/v1/mcp"], Some("b=2; a=1")),
            (&["a=1; Path=/v", "b=2; Path=/other"], None),
            (&["a=1", "a=; Max-Age=0"], None),
            (&["a=1", "a=; Expires=Thu, 01-Jan-70 00:00:01 GMT"], None),
            (&["a=1; Max-Age=30"], None),
            (
                &["a=1; Max-Age=90; Expires=Thu, 01 Jan 1970 00:00:01 GMT"],
                Some("a=1"),
            ),
            (&["a=1; Expires=Fri, 02 Jan 2026 00:00:00 GMT"], Some("a=1")),
            (&["a=1; Max-Age=9223372036854775807"], Some("a=1")),
            (&["a=1; Secure", "=2", "", ";"], None),
        ] {
            let mut jar = CookieJar::default();
            for header in headers {
                jar.store(header, &url("/v1/sse"), now());
            }
            let sent = jar.header("", &url("/v1/mcp"), now() + TimeDelta::seconds(60));
            assert_eq!(sent.as_deref(), expected, "{headers:?}");
        }
    }

    #[test]
    fn the_jar_and_what_the_redactor_learns_are_bounded() {
        let mut jar = CookieJar::default();
        let mut store = |header: String| jar.store(&header, &url("/"), now());
        let learnt = (0..1000)
            .filter_map(|n| store(format!("rotating={n:016}")))
            .count();
        assert_eq!(learnt, usize::from(MAX_SECRETS_PER_NAME));
        let learnt = (0..1000)
            .filter_map(|n| store(format!("c{n}=x{n:016}")))
            .count();
        assert_eq!((learnt, jar.cookies.len()), (MAX_COOKIES - 1, MAX_COOKIES));
    }
}
