//! Any host with any server: the modern era on either side, and the bridge between the eras.

mod detection;
mod input_required;
mod modern_host;
mod subscriptions;
mod suspended_calls;
mod tasks;
mod translation;

use serde_json::{Value, json};

use crate::support::{Era, Host, Message, meta};

/// The host's era and the server's.
const PAIRS: [(Era, Era); 4] = [
    (Era::Legacy, Era::Legacy),
    (Era::Legacy, Era::Modern),
    (Era::Modern, Era::Legacy),
    (Era::Modern, Era::Modern),
];

/// Opens a subscription, and returns its id and the filter that was acknowledged.
#[track_caller]
fn listen(host: &mut Host, filter: Value) -> (u64, Value) {
    let id = host.send("subscriptions/listen", json!({"notifications": filter}));
    let acknowledged = host.expect("notifications/subscriptions/acknowledged");
    assert_eq!(subscription_of(&acknowledged), id);
    (id, acknowledged["params"]["notifications"].clone())
}

fn subscription_of(notification: &Message) -> &Value {
    &notification["params"]["_meta"][meta::SUBSCRIPTION]
}
