//! All that is known of each host: one row of one table.

mod client;
mod table;

pub use client::{Client, Inheritance};
use table::HOSTS;

#[derive(Debug, PartialEq)]
pub struct Host {
    /// As `install` takes it.
    pub name: &'static str,
    pub title: &'static str,
    pub client: Client,
    pub tool_limit: Option<usize>,
    /// None if `install` does not serve it.
    pub user_file: Option<(Base, &'static str)>,
    pub project_file: Option<&'static str>,
    /// The key that holds its servers.
    pub section: &'static str,
    /// Whether its entries state their `type`.
    pub needs_type: bool,
    /// Its key for a remote server's address, if its file can hold one.
    pub url_key: Option<&'static str>,
    /// Our keys inside `auth`, each with the spelling that is written to its file.
    pub auth_keys: &'static [(&'static str, &'static str)],
    /// The optional keys of ours that it acts on.
    pub supported_keys: &'static [&'static str],
    /// Whether it expands `${env:NAME}`.
    pub has_variables: bool,
    /// Whether it starts even the user's own servers in the open folder.
    pub starts_in_workspace: bool,
}

#[derive(Debug, PartialEq)]
pub enum Base {
    Home,
    /// ~/Library/Application Support, %APPDATA% or ~/.config.
    Applications,
}

impl Host {
    pub fn all() -> &'static [Self] {
        &HOSTS
    }

    pub fn by_default() -> &'static Self {
        &HOSTS[0]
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
