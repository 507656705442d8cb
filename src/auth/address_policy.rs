//! Where a server's metadata may send our OAuth requests.

use std::net::IpAddr;

use rmcp::transport::auth::OAuthAddressPolicy;
use url::Url;

use crate::net::is_loopback;

/// Public addresses; loopback and private ones only if the server's own URL has one; never
/// link-local ones, where clouds keep their credentials.
#[derive(Clone, Copy)]
pub struct AddressPolicy {
    usual: OAuthAddressPolicy,
    is_server_local: bool,
}

impl AddressPolicy {
    pub fn new(server: &Url, allow_private: bool) -> Self {
        let usual = OAuthAddressPolicy::new(server);
        Self {
            usual: match allow_private {
                true => usual.allowing_private_addresses(),
                false => usual,
            },
            is_server_local: is_loopback(server),
        }
    }

    /// A name in it must still pass `allows_resolved`, unless a proxy resolves it.
    pub fn allows_url(&self, url: &Url) -> bool {
        self.usual.allows_url(url) && (self.is_server_local || !is_loopback(url))
    }

    pub fn allows_resolved(&self, address: IpAddr) -> bool {
        // Clash and Surge answer every name from 198.18.0.0/15, and connect to the real host.
        let is_fake_ip =
            matches!(address, IpAddr::V4(it) if matches!(it.octets(), [198, 18 | 19, ..]));
        is_fake_ip || self.usual.allows_resolved_ip(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(server: &str, allow_private: bool) -> AddressPolicy {
        AddressPolicy::new(&server.parse().unwrap(), allow_private)
    }

    #[test]
    fn a_name_may_lead_to_a_fake_ip_but_to_no_other_internal_address() {
        let policies = [
            policy("https://mcp.example.com", false),
            policy("https://mcp.example.com", true),
            policy("https://10.0.0.1", false),
            policy("http://app.localhost", false),
        ];
        for (address, expected) in [
            ("203.0.113.1", [true; 4]),
            ("198.18.0.0", [true; 4]),
            ("198.19.255.255", [true; 4]),
            ("10.0.0.2", [false, true, true, false]),
            ("100.64.0.1", [false, true, true, false]),
            ("fd00::1", [false, true, true, false]),
            ("::ffff:192.168.0.1", [false, true, true, false]),
            ("127.0.0.1", [false, false, false, true]),
            ("169.254.169.254", [false; 4]),
            ("0.0.0.0", [false; 4]),
        ] {
            let allowed = policies.map(|policy| policy.allows_resolved(address.parse().unwrap()));
            assert_eq!(allowed, expected, "{address}");
        }
    }

    #[test]
    fn a_url_may_not_name_an_internal_address() {
        let public = policy("https://mcp.example.com", false);
        let allows = |host| public.allows_url(&format!("https://{host}/token").parse().unwrap());
        assert!(allows("login.example.com"));
        for host in [
            "198.18.0.1",
            "10.0.0.2",
            "169.254.169.254",
            "[::1]",
            "a.localhost",
        ] {
            assert!(!allows(host), "{host}");
        }
    }
}
