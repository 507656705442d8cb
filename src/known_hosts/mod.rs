//! All that is known of each host: one row of one table.

mod client;
mod files;
mod format;
mod table;

pub use client::{Client, Inheritance};
pub use files::{Base, Files, Rules, Syntax};
pub use format::{Format, Forwarding, Quirk, Reference, Timeout};
use table::{HOSTS, OTHER};

#[derive(Debug, PartialEq)]
pub struct Host {
    /// As `install` takes it.
    pub name: &'static str,
    pub title: &'static str,
    /// What else people call it.
    aliases: &'static [&'static str],
    pub client: Client,
    pub tool_limit: Option<usize>,
    pub files: Files,
    pub format: Format,
}

impl Host {
    pub fn all() -> &'static [Self] {
        &HOSTS
    }

    pub fn by_default() -> &'static Self {
        &HOSTS[0]
    }

    /// Stands for any host that has no row, and the usual format.
    pub fn other() -> &'static Self {
        &OTHER
    }

    /// By its name or title, in any case and with any separators.
    pub fn named(name: &str) -> Option<&'static Self> {
        let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        HOSTS.iter().find(|host| {
            let mut names = [&host.name, &host.title].into_iter().chain(host.aliases);
            names.any(|own| fold(own) == fold(name))
        })
    }

    /// The host that gives this `clientInfo.name`.
    pub fn of_client(name: &str) -> Option<&'static Self> {
        let begins_with = |start: &&str| {
            (name.get(..start.len())).is_some_and(|head| head.eq_ignore_ascii_case(start))
        };
        let is_it = |host: &&Self| host.client.names.iter().any(begins_with);
        HOSTS.iter().find(is_it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_known_by_how_its_name_begins() {
        for (client, host) in [
            ("cursor-vscode", Some("cursor")),
            ("Visual Studio Code - Insiders", Some("vscode")),
            ("qwen-cli-mcp-client-mux", Some("qwen")),
            ("CLAUDE-CODE", Some("claude-code")),
            ("claude", None),
            ("宿主", None),
            ("", None),
        ] {
            assert_eq!(Host::of_client(client).map(|host| host.name), host);
        }
    }

    #[test]
    fn every_row_is_found_by_its_own_names_and_has_json_capabilities() {
        for host in Host::all() {
            for name in host.client.names {
                assert_eq!(Host::of_client(name), Some(host));
            }
            let capabilities: serde_json::Value = host.client.capabilities.parse().unwrap();
            assert!(capabilities.is_object(), "{}", host.name);
        }
    }
}
