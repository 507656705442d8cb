//! Subscribes to a server's changes and sets its log level, in either era.

use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ready};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::pending::{Outcome, Reply, parse_id};
use super::state::Connection;
use crate::catalog::Kind;
use crate::diagnose::catch_panic;
use crate::downstream::{ClientState, Delivery, Topic};
use crate::protocol::{Era, LogLevel, compose, meta};
use crate::wire::{Message, quote};

const MIN_REOPEN_DELAY: Duration = Duration::from_millis(250);
const MAX_REOPEN_DELAY: Duration = Duration::from_secs(60);
/// A modern server that does not acknowledge a subscription is taken to have it.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(5);
const DETACHED_TIMEOUT: Duration = Duration::from_secs(60);

/// Sends at once. The future tells how the server took it.
pub fn subscribe(connection: &Rc<Connection>, topic: &Topic) -> LocalBoxFuture<'static, Outcome> {
    let done = || Ok(Reply::Result("{}".to_owned()));
    if connection.era() == Era::Legacy {
        return match legacy_params(connection, topic) {
            Some(params) => connection
                .request("resources/subscribe", &params)
                .boxed_local(),
            None => ready(done()).boxed_local(),
        };
    }
    let is_open = connection.streams().contains(topic);
    let Some(filter) = listen_filter(connection, topic).filter(|_| !is_open) else {
        return ready(done()).boxed_local();
    };
    let (report, refusal) = oneshot::channel();
    let first = listen(connection, &filter);
    let (own, own_topic) = (Rc::clone(connection), topic.clone());
    let task = spawn_local(async move {
        let listening = keep_listening(&own, &own_topic, &filter, first, report);
        match catch_panic(listening).await {
            Ok(()) => own.streams().remove(&own_topic),
            Err(why) => own.end_with(why),
        }
    });
    connection
        .streams()
        .insert(topic.clone(), AbortOnDropHandle::new(task));
    timeout(ACKNOWLEDGEMENT_WAIT, refusal)
        .map(move |refusal| refusal.ok().and_then(Result::ok).unwrap_or_else(done))
        .boxed_local()
}

pub fn unsubscribe(connection: &Rc<Connection>, topic: &Topic) {
    connection.streams().remove(topic);
    if let (Era::Legacy, Some(params)) = (connection.era(), legacy_params(connection, topic)) {
        detach(connection.request("resources/unsubscribe", &params));
    }
}

pub fn set_log_level(connection: &Rc<Connection>, level: Option<LogLevel>) {
    if let Some((method, params)) = log_level_request(connection, level) {
        detach(connection.request(method, &params));
    }
}

/// Gives a new connection the host's log level and subscriptions.
pub fn replay(connection: &Rc<Connection>, state: &ClientState) {
    set_log_level(connection, state.log_level());
    for topic in state.active_topics() {
        detach(subscribe(connection, &topic));
    }
}

/// The same as lines, for a transport that sends them to a new session ahead of waiting calls.
pub(super) fn replay_lines(connection: &Connection, state: &ClientState) -> Vec<String> {
    let topics = state.active_topics().into_iter();
    log_level_request(connection, state.log_level())
        .into_iter()
        .chain(
            topics.filter_map(|topic| {
                Some(("resources/subscribe", legacy_params(connection, &topic)?))
            }),
        )
        .map(|(method, params)| compose::request(connection.pending().next_id(), method, params))
        .collect()
}

/// Lets a request run whose reply changes nothing for us.
pub fn detach(request: impl Future + 'static) {
    spawn_local(async move { drop(timeout(DETACHED_TIMEOUT, request).await) });
}

/// Takes the notifications that concern our own subscriptions. `None` for any other.
pub(super) fn on_notification(
    connection: &Connection,
    notification: &Message<'_>,
) -> Option<Delivery> {
    let (changes, streams) = (connection.list_changes(), connection.streams());
    match &*notification.method_name() {
        "notifications/tools/list_changed" => changes.mark_stale(&[Kind::Tools]),
        "notifications/prompts/list_changed" => changes.mark_stale(&[Kind::Prompts]),
        "notifications/resources/list_changed" => {
            changes.mark_stale(&[Kind::Resources, Kind::Templates])
        }
        "notifications/subscriptions/acknowledged" => {
            streams.acknowledge(parse_id(notification.meta?.get(meta::SUBSCRIPTION_ID)?)?)?;
        }
        // A modern server cancels nothing but a subscription.
        "notifications/cancelled" if connection.era() == Era::Modern => {
            let id =
                parse_id(notification.param("requestId")?).filter(|id| streams.is_tracked(*id))?;
            connection.pending().remove(id)?;
        }
        _ => return None,
    }
    Some(Delivery::Accepted)
}

/// A host with a direct connection would not subscribe to a server that has not declared it.
fn takes_subscriptions(connection: &Connection) -> bool {
    connection.declares(&["resources", "subscribe"])
}

fn legacy_params(connection: &Connection, topic: &Topic) -> Option<String> {
    (topic.legacy_params()).filter(|_| takes_subscriptions(connection))
}

fn log_level_request(
    connection: &Connection,
    level: Option<LogLevel>,
) -> Option<(&'static str, String)> {
    let has_logging = connection.declares(&["logging"]);
    let level = level.filter(|_| has_logging && connection.era() == Era::Legacy)?;
    Some((
        "logging/setLevel",
        format!(r#"{{"level":"{}"}}"#, level.name()),
    ))
}

fn listen_filter(connection: &Connection, topic: &Topic) -> Option<String> {
    let members = match topic {
        Topic::Resource(_) if !takes_subscriptions(connection) => return None,
        Topic::Resource(uri) => format!(r#""resourceSubscriptions":[{}]"#, quote(uri)),
        Topic::Task(id) => format!(r#""taskIds":[{}]"#, quote(id)),
        Topic::ListChanges => ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| connection.declares(&[list, "listChanged"]))
            .map(|list| format!(r#""{list}ListChanged":true"#))
            .collect::<Vec<String>>()
            .join(","),
    };
    (!members.is_empty()).then(|| format!(r#"{{"notifications":{{{members}}}}}"#))
}

/// The request's end, and its acknowledgement.
type Listen = (LocalBoxFuture<'static, Outcome>, oneshot::Receiver<()>);

fn listen(connection: &Rc<Connection>, filter: &str) -> Listen {
    let request = connection.request("subscriptions/listen", filter);
    let is_open = |id| connection.pending().contains(id);
    let acknowledged = connection.streams().track(connection.last_sent(), is_open);
    (request.boxed_local(), acknowledged)
}

/// Listens again whenever the request ends, unless the server refused it. `report` gets a refusal
/// of the first request, and is dropped otherwise.
async fn keep_listening(
    connection: &Rc<Connection>,
    topic: &Topic,
    filter: &str,
    (mut request, mut acknowledged): Listen,
    report: oneshot::Sender<Outcome>,
) {
    let (mut report, mut delay) = (Some(report), MIN_REOPEN_DELAY);
    loop {
        let began = Instant::now();
        let outcome = tokio::select! {
            biased;
            Ok(()) = acknowledged => {
                // The lists may have changed while no request was open.
                if report.take().is_none() && *topic == Topic::ListChanges {
                    connection.list_changes().mark_stale(&Kind::ALL);
                }
                request.await
            }
            outcome = &mut request => outcome,
        };
        if matches!(outcome, Ok(Reply::Error(_))) || !connection.is_open() {
            report.map(|report| report.send(outcome));
            return;
        }
        report = None;
        delay = match began.elapsed() > delay {
            true => MIN_REOPEN_DELAY,
            false => MAX_REOPEN_DELAY.min(delay * 2),
        };
        sleep(delay).await;
        (request, acknowledged) = listen(connection, filter);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::downstream::testing::connection;
    use crate::wire::Json;

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_new_connection_and_a_renewed_session_are_sent_the_same_state() {
        let state = ClientState::default();
        state.set_log_level(LogLevel::parse(Json::parse(r#""error""#).unwrap()).unwrap());
        state.insert(Topic::Resource("x://a".into()));
        let (legacy, mut received) = connection(Era::Legacy).await;
        replay(&legacy, &state);
        let summary = |sent: serde_json::Value| json!([sent["method"], sent["params"]]);
        let sent: Vec<_> = received.take().await.into_iter().map(summary).collect();
        assert_eq!(
            sent,
            [
                json!(["logging/setLevel", {"level": "error"}]),
                json!(["resources/subscribe", {"uri": "x://a"}])
            ]
        );
        let lines = replay_lines(&legacy, &state).into_iter();
        assert!(
            lines
                .map(|line| summary(serde_json::from_str(&line).unwrap()))
                .eq(sent)
        );

        let (modern, mut received) = connection(Era::Modern).await;
        replay(&modern, &state);
        let sent = received.take().await;
        assert_eq!(
            (sent.len(), &sent[0]["method"]),
            (1, &json!("subscriptions/listen"))
        );
    }
}
