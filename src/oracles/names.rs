//! Whatever servers and their tools are called, exposed names fit every host and route back.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::catalog::{Catalog, Kind, Listing, Member, ServerKey};
use crate::protocol::Era;

const LIMIT: usize = 54;

/// A key, then the id and the tools.
type Server<'a> = (ServerKey, (&'a str, &'a str));

/// Each line is a server: its id, then its tools, with commas between. An id that starts with
/// `!` has no prefix.
pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut ids = BTreeSet::new();
    let servers = text
        .lines()
        .filter_map(|line| line.split_once(','))
        .filter(|(id, _)| ids.insert(*id));
    let servers: Vec<Server> = (0..8).map(ServerKey).zip(servers).collect();
    let (catalog, list) = merged(&servers, &servers);
    let reversed: Vec<Server> = servers.iter().rev().copied().collect();
    let (_, other_list) = merged(&servers, &reversed);
    assert_eq!(list, other_list, "the order of arrival matters");
    let mut seen = BTreeSet::new();
    for tool in serde_json::from_str::<Vec<Value>>(&format!("[{list}]")).unwrap() {
        let name = tool["name"].as_str().unwrap();
        let fits = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        assert!(name.starts_with(|first: char| first.is_ascii_alphabetic()));
        assert!(name.len() <= LIMIT && name.chars().all(fits), "{name}");
        assert!(!name.starts_with("trunkline_"), "{name}");
        assert!(seen.insert(name.to_owned()), "{name} comes twice");
        let route = catalog.tool(name).unwrap();
        let original: String = serde_json::from_str(&route.original).unwrap();
        let description = format!("{} {original}", route.server.0);
        assert_eq!(tool["description"], description);
    }
}

fn merged(servers: &[Server], arrivals: &[Server]) -> (Catalog, String) {
    let member = |(key, (id, _)): &Server| Member {
        key: *key,
        id: (*id).to_owned(),
        prefix: id.starts_with('!').then(String::new),
        exposure: Default::default(),
    };
    let (mut catalog, mut list) = (Catalog::new(), String::new());
    catalog.configure(servers.iter().map(member).collect(), LIMIT);
    for (key, (_, tools)) in arrivals {
        let define = |name: &str| {
            json!({"name": name, "description": format!("{} {name}", key.0), "inputSchema": {"type": "object"}}).to_string()
        };
        let mut listing = Listing::default();
        listing.set(Kind::Tools, tools.split(',').map(define).collect());
        catalog.set_listing(*key, Some(Rc::new(listing)));
    }
    catalog.write_list(Kind::Tools, Era::Legacy, &mut list);
    (catalog, list)
}
