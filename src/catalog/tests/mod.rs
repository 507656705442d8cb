//! The catalog's rules, tested without any process.

mod api_rules;
mod names;
mod repair;
mod uris;

use std::rc::Rc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Catalog, Kind, Listing, Member, ServerKey};
use crate::config::Exposure;
use crate::protocol::Era;

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn member(key: u32, id: &str, prefix: Option<&str>) -> Member {
    Member {
        key: ServerKey(key),
        id: id.to_owned(),
        prefix: prefix.map(str::to_owned),
        exposure: Exposure::default(),
    }
}

fn catalog_of(ids: &[&str]) -> Catalog {
    let mut catalog = Catalog::new();
    catalog.configure(
        (0..)
            .zip(ids)
            .map(|(key, id)| member(key, id, None))
            .collect(),
        54,
    );
    catalog
}

fn listing(kind: Kind, definitions: impl IntoIterator<Item: ToString>) -> Option<Rc<Listing>> {
    let mut listing = Listing::default();
    listing.set(
        kind,
        definitions
            .into_iter()
            .map(|definition| definition.to_string())
            .collect(),
    );
    Some(Rc::new(listing))
}

fn tools(names: &[impl AsRef<str>]) -> Option<Rc<Listing>> {
    listing(
        Kind::Tools,
        names
            .iter()
            .map(|name| json!({"name": name.as_ref(), "inputSchema": {"type": "object", "properties": {}}})),
    )
}

fn written(catalog: &Catalog, kind: Kind, era: Era) -> String {
    let mut list = String::new();
    catalog.write_list(kind, era, &mut list);
    list
}

fn identities(catalog: &Catalog, kind: Kind) -> Vec<String> {
    let list: Vec<Value> =
        serde_json::from_str(&format!("[{}]", written(catalog, kind, Era::Legacy))).unwrap();
    list.iter()
        .map(|item| item[kind.identity()].as_str().unwrap().to_owned())
        .collect()
}
