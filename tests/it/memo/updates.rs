//! Update notifications.

use super::*;

const UPDATED: &str = "notifications/resources/updated";

fn subscribe(host: &mut Host, uri: &str) {
    host.request("resources/subscribe", json!({ "uri": uri }))
        .result();
}

#[test]
fn every_way_of_changing_the_memo_is_announced() {
    let notes = Notes::with_memo("");
    let (mut host, mut other) = (notes.host(), notes.host());
    subscribe(&mut host, "memo://memo");
    let announced =
        |host: &mut Host| assert_eq!(host.expect(UPDATED)["params"]["uri"], "memo://memo");
    append(&mut host, "ours").text();
    announced(&mut host);
    append(&mut other, "theirs").text();
    announced(&mut host);
    save_by_rename(&notes.path("memo.md"), "renamed into place");
    announced(&mut host);
    notes.save("memo.md", "written in place");
    announced(&mut host);
    host.finish();
}

#[test]
fn a_folder_that_is_replaced_is_followed() {
    let notes = Notes::with_memo("");
    let mut host = notes.host();
    subscribe(&mut host, "memo://memo");
    std::fs::remove_dir_all(notes.0.path(FOLDER)).unwrap();
    host.expect(UPDATED);
    notes.save("memo.md", "restored");
    host.expect(UPDATED);
}

#[test]
fn only_what_is_subscribed_to_is_announced() {
    let notes = Notes::empty();
    let mut host = notes.host();
    subscribe(&mut host, "memo://memo");
    subscribe(&mut host, "memo://profile");
    host.request("resources/unsubscribe", json!({ "uri": "memo://memo" }))
        .result();
    append(&mut host, "unheard").text();
    for name in ["a", "b"] {
        save_by_rename(
            &notes.path("profile.json"),
            json!({ "name": name }).to_string(),
        );
        assert_eq!(host.expect(UPDATED)["params"]["uri"], "memo://profile");
    }
    host.finish();
    assert!(host.take(UPDATED).is_empty());
}

#[test]
fn a_modern_host_listens() {
    let notes = Notes::with_memo("");
    let mut host = Host::spawn(&mut notes.command(), Era::Modern);
    let wanted = json!({ "resourceSubscriptions": ["memo://memo", "memo://other"] });
    let id = host.send("subscriptions/listen", json!({ "notifications": wanted }));
    let granted = host.expect("notifications/subscriptions/acknowledged");
    assert_eq!(
        granted["params"]["notifications"],
        json!({ "resourceSubscriptions": ["memo://memo"] })
    );
    append(&mut host, "heard").text();
    assert_eq!(
        host.expect(UPDATED)["params"]["_meta"][meta::SUBSCRIPTION],
        id
    );
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_is_watched_without_a_subscription() {
    let notes = Notes::empty();
    let mut host = notes.host();
    let descriptors = format!("/proc/{}/fd", host.pid());
    let watching = || {
        let open = std::fs::read_dir(&descriptors).unwrap().flatten();
        let mut targets = open.filter_map(|entry| entry.path().read_link().ok());
        targets.any(|target| target.to_string_lossy().contains("inotify"))
    };
    append(&mut host, "used").text();
    assert!(!watching());
    subscribe(&mut host, "memo://memo");
    assert!(watching());
    host.request("resources/unsubscribe", json!({ "uri": "memo://memo" }))
        .result();
    wait_for("the watcher to go", || !watching());
}
