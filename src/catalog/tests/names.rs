use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use regex::Regex;

use super::*;
use crate::catalog::{Changes, glob};
use crate::files::short_hash;

/// From few pieces, so that names, prefixes and even hashed names often clash.
fn word() -> impl Strategy<Value = String> {
    let hashed = ["a.b", "a/b", "b/b", "b"].map(|original| format!("-{}", short_hash(original)));
    let mut pieces = vec![
        "a",
        "b",
        "A",
        "_",
        "a_",
        "b_",
        ".",
        "-",
        "7",
        "查",
        "trunkline",
        "_status",
        "a_rather_long_run_of_words",
    ];
    pieces.extend(hashed.iter().map(String::as_str));
    let pieces: Vec<_> = pieces.into_iter().map(str::to_owned).collect();
    vec(proptest::sample::select(pieces), 1..4).prop_map(|pieces| pieces.concat())
}

type Servers = Vec<(Member, Vec<String>)>;

fn servers() -> impl Strategy<Value = Servers> {
    let prefix = prop_oneof![Just(None), Just(Some(String::new())), word().prop_map(Some)];
    let server = (prefix, btree_set(word(), 0..8), vec(word(), 0..3));
    let shuffled = btree_map(word(), server, 1..6)
        .prop_map(Vec::from_iter)
        .prop_shuffle();
    shuffled.prop_map(|servers| {
        let numbered = (0..)
            .zip(servers)
            .map(|(key, (id, (prefix, tools, chosen)))| {
                let mut member = member(key, &id, prefix.as_deref());
                member.exposure.rename = tools.iter().cloned().zip(chosen).collect();
                (member, Vec::from_iter(tools))
            });
        numbered.collect()
    })
}

fn merged(
    servers: &[(Member, Vec<String>)],
    limit: usize,
    arrivals: impl Iterator<Item = usize>,
) -> Catalog {
    let mut catalog = Catalog::new();
    catalog.configure(
        servers.iter().map(|(member, _)| member.clone()).collect(),
        limit,
    );
    for (member, names) in arrivals.filter_map(|at| servers.get(at)) {
        catalog.set_listing(member.key, tools(names));
    }
    catalog
}

fn routes(catalog: &Catalog) -> BTreeMap<String, (ServerKey, String)> {
    let routed = identities(catalog, Kind::Tools).into_iter().map(|name| {
        let route = catalog.tool(&name).expect("every listed name has a route");
        (
            name,
            (route.server, serde_json::from_str(&route.original).unwrap()),
        )
    });
    routed.collect()
}

fn orders() -> impl Strategy<Value = Vec<usize>> {
    Just(Vec::from_iter(0..6)).prop_shuffle()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_tool_has_one_name_that_fits(servers in servers(), limit in 16_usize..65) {
        let routes = routes(&merged(&servers, limit, 0..6));
        for name in routes.keys() {
            prop_assert!(name.len() <= limit && name.starts_with(|c: char| c.is_ascii_alphabetic()), "{name}");
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
            prop_assert!(!name.starts_with("trunkline_"), "{name}");
        }
        let offered = servers.iter().flat_map(|(member, tools)| tools.iter().map(|tool| (member.key, tool.clone())));
        prop_assert_eq!(BTreeSet::from_iter(routes.into_values()), BTreeSet::from_iter(offered));
    }

    #[test]
    fn names_do_not_depend_on_timing(servers in servers(), limit in 16_usize..65, order in orders(), earlier in vec(word(), 0..8)) {
        let mut catalog = merged(&servers, limit, 0..0);
        let arrivals = order.iter().filter_map(|at| servers.get(*at));
        for (member, _) in arrivals.clone().rev() {
            catalog.set_listing(member.key, tools(&earlier));
        }
        for (member, names) in arrivals {
            catalog.set_listing(member.key, tools(&Vec::from_iter(names.iter().rev())));
        }
        prop_assert_eq!(routes(&catalog), routes(&merged(&servers, limit, 0..6)));
    }

    #[test]
    fn a_server_that_none_can_rename_has_its_final_names_at_once(servers in servers(), order in orders()) {
        let finished = routes(&merged(&servers, 54, 0..6));
        let early = merged(&servers, 54, order.into_iter().take(3));
        for (name, route) in routes(&early).into_iter().filter(|(_, (key, _))| early.earlier_unprefixed(*key).next().is_none()) {
            prop_assert_eq!(finished.get(&name), Some(&route));
        }
    }

    #[test]
    fn adding_a_server_renames_nothing(servers in servers(), limit in 16_usize..65) {
        let (added, names) = servers.last().unwrap();
        let mut catalog = merged(&servers[..servers.len() - 1], limit, 0..6);
        let before = routes(&catalog);
        let changes = catalog.configure(servers.iter().map(|(member, _)| member.clone()).collect(), limit);
        prop_assert_eq!(changes, Changes::default());
        prop_assert_eq!(catalog.set_listing(added.key, tools(names)).tools, !names.is_empty());
        let mut after = routes(&catalog);
        after.retain(|_, (key, _)| *key != added.key);
        prop_assert_eq!(after, before);
    }

    #[test]
    fn filters_match_as_a_regex_would(pattern in "[ab查*?]{0,6}", name in "[ab查*]{0,6}") {
        let oracle = Regex::new(&format!("^{}$", pattern.replace('?', ".").replace('*', ".*"))).unwrap();
        prop_assert_eq!(glob::matches(&pattern, &name), oracle.is_match(&name));
    }
}

#[test]
fn prefixes_are_reduced_and_kept_apart() {
    let catalog = catalog_of(&[
        "My Server (v2.0)",
        "12306-mcp",
        "高德",
        "my_server_v2_0",
        "trunkline",
    ]);
    let prefixes = Vec::from_iter(catalog.members().map(|(key, _)| catalog.prefix(key)));
    let hashed = |stem: &str, id| format!("{stem}{}", short_hash(id));
    let last = [
        hashed("s", "高德"),
        hashed("my-server-v2-0-", "my_server_v2_0"),
        hashed("trunkline-", "trunkline"),
    ];
    assert_eq!(
        prefixes,
        ["My-Server-v2-0", "s12306-mcp", &last[0], &last[1], &last[2]]
    );
}

#[test]
fn each_warning_is_taken_once_and_an_equal_listing_changes_nothing() {
    let mut catalog = catalog_of(&["a"]);
    assert!(
        catalog
            .set_listing(ServerKey(0), tools(&["a.b", "a_b"]))
            .tools
    );
    assert_eq!(catalog.take_warnings()[0].1.code, "name-clash");
    assert_eq!(
        catalog.set_listing(ServerKey(0), tools(&["a.b", "a_b"])),
        Changes::default()
    );
    assert!(
        catalog
            .set_listing(ServerKey(0), tools(&["a.b", "a_b", "c"]))
            .tools
    );
    assert_eq!(catalog.take_warnings(), []);
    assert_eq!(catalog.warnings(ServerKey(0)).len(), 1);
}

#[test]
fn an_unknown_name_gets_the_nearest_as_a_suggestion() {
    let mut catalog = catalog_of(&["gitlab"]);
    catalog.set_listing(ServerKey(0), tools(&["list_issues", "create_issue"]));
    for typo in ["list_issues", "gitlab_list_isues", "mux_gitlab_list_issues"] {
        assert_eq!(catalog.suggest(typo).as_deref(), Some("gitlab_list_issues"));
    }
    assert_eq!(catalog.suggest("weather"), None);
}
