//! The manual proxy settings of macOS and Windows. PAC files and auto-discovery are not read.

use super::exception::Exception;
use super::{Proxies, proxy_url};

#[cfg(not(any(windows, target_os = "macos")))]
pub fn read() -> Proxies {
    Proxies::default()
}

#[cfg(target_os = "macos")]
pub fn read() -> Proxies {
    let output = std::process::Command::new("/usr/sbin/scutil")
        .arg("--proxy")
        .output();
    let printed = output.map(|output| output.stdout).unwrap_or_default();
    of_scutil(&String::from_utf8_lossy(&printed))
}

#[cfg(windows)]
pub fn read() -> Proxies {
    let path = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings";
    match windows_registry::CURRENT_USER.open(path) {
        Ok(key) if key.get_u32("ProxyEnable").unwrap_or(0) != 0 => {
            let text = |name: &str| key.get_string(name).unwrap_or_default();
            of_windows(&text("ProxyServer"), &text("ProxyOverride"))
        }
        _ => Proxies::default(),
    }
}

/// From what `scutil --proxy` prints.
#[cfg_attr(not(any(test, target_os = "macos")), expect(dead_code))]
fn of_scutil(printed: &str) -> Proxies {
    let (mut settings, mut exceptions) = (std::collections::HashMap::new(), Vec::new());
    // The open dictionaries and arrays. Deeper ones hold the settings of single interfaces.
    let mut path = Vec::new();
    for line in printed.lines().map(str::trim) {
        let (key, value) = line.split_once(" : ").unwrap_or((line, ""));
        match path[..] {
            _ if line.ends_with('{') => path.push(key),
            _ if line == "}" => drop(path.pop()),
            [_] => drop(settings.insert(key.to_owned(), value)),
            [_, "ExceptionsList"] => exceptions.extend(Exception::of_system(value)),
            _ => {}
        }
    }
    if settings.get("ExcludeSimpleHostnames") == Some(&"1") {
        exceptions.push(Exception::NamesWithoutDot);
    }
    let proxy = |kind: &str, scheme: &str| {
        let setting = |name: &str| settings.get(&format!("{kind}{name}")).copied();
        let host = setting("Proxy").filter(|_| setting("Enable") == Some("1"))?;
        proxy_url(
            scheme,
            &format!("{host}:{}", setting("Port").unwrap_or_default()),
        )
    };
    Proxies {
        http: proxy("HTTP", "http").or_else(|| proxy("SOCKS", "socks5h")),
        https: proxy("HTTPS", "http").or_else(|| proxy("SOCKS", "socks5h")),
        exceptions,
    }
}

/// From the registry's `ProxyServer`, which is `host:port` or `http=host:port;https=…`, and
/// `ProxyOverride`.
#[cfg_attr(not(any(test, windows)), expect(dead_code))]
pub fn of_windows(servers: &str, overrides: &str) -> Proxies {
    let proxy = |kind: &str, scheme: &str| {
        let entries = servers.split([';', ' ']);
        let entries = entries.map(|entry| entry.split_once('=').unwrap_or(("", entry)));
        let mut entries = entries.filter(|(name, _)| name.eq_ignore_ascii_case(kind));
        entries.find_map(|(_, address)| proxy_url(scheme, address))
    };
    // `https=` names the traffic. The proxy itself speaks plain HTTP.
    let for_scheme = |kind| {
        let plain = proxy(kind, "http").or_else(|| proxy("", "http"));
        plain.or_else(|| proxy("socks", "socks4"))
    };
    Proxies {
        http: for_scheme("http"),
        https: for_scheme("https"),
        exceptions: Exception::of_system(overrides),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::routes;
    use super::*;

    const URLS: [&str; 4] = [
        "http://a.test",
        "https://a.test",
        "https://wiki",
        "https://b.corp",
    ];

    #[test]
    fn macos_has_a_proxy_for_each_scheme_and_exceptions() {
        let printed = "<dictionary> {
  ExceptionsList : <array> {
    0 : 192.0/16
    1 : *.corp
  }
  ExcludeSimpleHostnames : 1
  HTTPEnable : 0
  HTTPPort : 1
  HTTPProxy : off.test
  HTTPSEnable : 1
  HTTPSPort : 2
  HTTPSProxy : secure.test
  SOCKSEnable : 1
  SOCKSPort : 3
  SOCKSProxy : socks.test
  __SCOPED__ : <dictionary> {
    en1 : <dictionary> {
      ExceptionsList : <array> {
        0 : a.test
      }
      HTTPEnable : 1
    }
  }
}
";
        assert_eq!(
            routes(&of_scutil(printed), URLS),
            [
                "socks5h://socks.test:3",
                "http://secure.test:2",
                "direct",
                "direct"
            ]
        );
        let pac = "<dictionary> {\n  ProxyAutoConfigEnable : 1\n}\n}";
        assert_eq!(routes(&of_scutil(pac), URLS), ["direct"; 4]);
    }

    #[test]
    fn windows_has_one_proxy_or_one_for_each_scheme_and_overrides() {
        assert_eq!(
            routes(&of_windows("all.test:1", "*.corp;<local>"), URLS),
            ["http://all.test:1", "http://all.test:1", "direct", "direct"]
        );
        let secure = "http://secure.test:2";
        assert_eq!(
            routes(
                &of_windows("ftp=f:1; https=secure.test:2;socks=s.test:3;", ""),
                URLS
            ),
            ["socks4://s.test:3", secure, secure, secure]
        );
    }
}
