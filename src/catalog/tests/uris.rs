use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::*;

const A: ServerKey = ServerKey(0);
const B: ServerKey = ServerKey(1);

fn listing_of_uris(kind: Kind, uris: &[impl AsRef<str>]) -> Option<Rc<Listing>> {
    listing(
        kind,
        uris.iter()
            .map(|uri| json!({kind.identity(): uri.as_ref(), "name": "n"})),
    )
}

fn leads_to(key: ServerKey, uri: &str) -> Option<(ServerKey, String)> {
    Some((key, uri.to_owned()))
}

#[test]
fn config_order_decides_until_the_host_has_seen_the_uris() {
    for (is_seen, expected) in [(false, ["x://1", "b+x://1"]), (true, ["a+x://1", "x://1"])] {
        let mut catalog = catalog_of(&["a", "B"]);
        catalog.set_listing(B, listing_of_uris(Kind::Resources, &["x://1"]));
        if is_seen {
            catalog.freeze_uri_owners();
        }
        catalog.set_listing(A, listing_of_uris(Kind::Resources, &["x://1"]));
        assert_eq!(identities(&catalog, Kind::Resources), expected);
        assert_eq!(catalog.resource("a+x://1"), leads_to(A, "x://1"));
        assert!(catalog.set_listing(A, None).resources);
        assert_eq!(identities(&catalog, Kind::Resources), ["x://1"]);
        assert_eq!(catalog.resource("b+x://1"), leads_to(B, "x://1"));
    }
}

#[test]
fn an_unlisted_uri_goes_by_link_then_template_then_scheme() {
    let mut catalog = catalog_of(&["a", "git"]);
    catalog.set_listing(
        A,
        listing_of_uris(
            Kind::Templates,
            &["x://{path}", "git+ssh://host/{repo}", "ui://git/{page}"],
        ),
    );
    catalog.set_listing(
        B,
        listing_of_uris(
            Kind::Templates,
            &["x://b/{id}.txt", "y://b/{id}", "y://only"],
        ),
    );
    for (uri, key) in [
        ("x://a/b", A),
        ("x://b/1.txt", B),
        ("y://other", B),
        ("git+ssh://elsewhere", A),
        ("ui://git/1", A),
    ] {
        assert_eq!(catalog.resource(uri), leads_to(key, uri));
    }
    assert_eq!(catalog.resource("z://1"), None);
    for uri in ["z://1", "x://a/b"] {
        assert_eq!(catalog.expose_uri(B, uri), None);
        assert_eq!(catalog.resource(uri), leads_to(B, uri));
    }
    assert_eq!(catalog.expose_uri(A, "z://1").as_deref(), Some("a+z://1"));
}

#[test]
fn templates_clash_whatever_their_variables_are_called() {
    let mut catalog = catalog_of(&["a", "b"]);
    catalog.set_listing(A, listing_of_uris(Kind::Templates, &["file:///{path}"]));
    catalog.set_listing(B, listing_of_uris(Kind::Templates, &["file:///{name}"]));
    assert_eq!(
        identities(&catalog, Kind::Templates),
        ["file:///{path}", "b+file:///{name}"]
    );
    assert_eq!(
        catalog.resource("b+file:///{name}"),
        leads_to(B, "file:///{name}")
    );
    assert_eq!(
        catalog.expose_uri(B, "file:///x").as_deref(),
        Some("b+file:///x")
    );
    assert_eq!(catalog.resource("file:///x"), leads_to(A, "file:///x"));
}

#[test]
fn a_flood_of_links_pushes_out_only_that_servers_own() {
    let mut catalog = catalog_of(&["a", "b"]);
    catalog.expose_uri(A, "a://kept");
    for number in 0..5000 {
        catalog.expose_uri(B, &format!("b://{number}"));
    }
    assert_eq!(catalog.resource("a://kept"), leads_to(A, "a://kept"));
    assert_eq!(catalog.resource("b://4999"), leads_to(B, "b://4999"));
    assert_eq!(catalog.resource("b://0"), None);
}

#[test]
fn two_servers_may_link_to_one_web_page() {
    let mut catalog = catalog_of(&["a", "b"]);
    assert_eq!(
        [A, B].map(|key| catalog.expose_uri(key, "https://example.com/")),
        [None, None]
    );
}

/// Some of these look like the qualified forms of others.
const URI: &str = r"([abc]\+){0,2}x://[12]|ui://([abc]/){0,2}app";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_uri_that_is_shown_leads_back(lists in vec(btree_set(URI, 0..8), 3), links in vec((0_u32..3, URI), 0..8)) {
        let mut catalog = catalog_of(&["a", "b", "c"]);
        let mut expected = Vec::new();
        for (key, uris) in (0..).zip(&lists) {
            catalog.set_listing(ServerKey(key), listing_of_uris(Kind::Resources, &Vec::from_iter(uris)));
            expected.extend(uris.iter().map(|uri| leads_to(ServerKey(key), uri)));
        }
        prop_assert_eq!(Vec::from_iter(identities(&catalog, Kind::Resources).iter().map(|uri| catalog.resource(uri))), expected);
        for (key, uri) in links {
            let shown = catalog.expose_uri(ServerKey(key), &uri).unwrap_or(uri.clone());
            prop_assert_eq!(catalog.resource(&shown), leads_to(ServerKey(key), &uri));
        }
    }
}
