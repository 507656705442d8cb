//! Hearing of a server's changes, in either era.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ready};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::incoming::own_id;
use super::request::Request;
use super::{Connection, Reply, Task};
use crate::catalog::Kind;
use crate::diagnose::Diagnosis;
use crate::protocol::{Era, meta};
use crate::wire::{Message, quote};

const FIRST_REOPENING: Duration = Duration::from_millis(250);
const LAST_REOPENING: Duration = Duration::from_secs(60);
/// A modern server that does not acknowledge a subscription is taken to have it.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ListChanges,
    /// The server's own URI.
    Resource(String),
    /// The server's own task id.
    Task(String),
}

#[derive(Default)]
pub(super) struct Subscriptions {
    /// Each keeps one `subscriptions/listen` open.
    streams: BTreeMap<Topic, Task>,
    /// By the id of the open `subscriptions/listen`.
    acknowledgements: BTreeMap<u64, Option<oneshot::Sender<()>>>,
    /// Lists that have changed since they were last read.
    pub stale: Vec<Kind>,
}

type Outcome = Result<Reply, Diagnosis>;

impl Connection {
    /// Sends at once. The future tells how the server took it.
    pub fn subscribe(self: &Rc<Self>, topic: &Topic) -> LocalBoxFuture<'static, Outcome> {
        let done = || Ok(Reply::Result("{}".to_owned()));
        if self.era() == Era::Legacy {
            return match topic {
                Topic::Resource(uri) => self
                    .request("resources/subscribe", &uri_params(uri))
                    .boxed_local(),
                _ => ready(done()).boxed_local(),
            };
        }
        let is_open = self.subscriptions.borrow().streams.contains_key(topic);
        let Some(filter) = self.filter_for(topic).filter(|_| !is_open) else {
            return ready(done()).boxed_local();
        };
        let (report, first_outcome) = oneshot::channel();
        let opened = self.listen(&filter);
        let stream =
            Task::spawn(Rc::clone(self).keep_listening(topic.clone(), filter, opened, report));
        self.subscriptions
            .borrow_mut()
            .streams
            .insert(topic.clone(), stream);
        let outcome = timeout(ACKNOWLEDGEMENT_WAIT, first_outcome);
        outcome
            .map(move |outcome| outcome.ok().and_then(Result::ok).unwrap_or_else(done))
            .boxed_local()
    }

    pub fn unsubscribe(self: &Rc<Self>, topic: &Topic) {
        self.subscriptions.borrow_mut().streams.remove(topic);
        if let (Era::Legacy, Topic::Resource(uri)) = (self.era(), topic) {
            detach(self.request("resources/unsubscribe", &uri_params(uri)));
        }
    }

    pub(super) fn mark_stale(&self, kinds: &[Kind]) {
        let stale = &mut self.subscriptions.borrow_mut().stale;
        for kind in kinds {
            if !stale.contains(kind) {
                stale.push(*kind);
            }
        }
        self.lists_changed.notify_one();
    }

    pub(super) fn take_stale(&self, is_wanted: impl Fn(Kind) -> bool) -> Vec<Kind> {
        let stale = &mut self.subscriptions.borrow_mut().stale;
        stale.extract_if(.., |kind| is_wanted(*kind)).collect()
    }

    /// Takes the notifications that concern our own subscriptions.
    pub(super) fn note_for_subscriptions(&self, notification: &Message<'_>) -> bool {
        match &*notification.method_name() {
            "notifications/tools/list_changed" => self.mark_stale(&[Kind::Tools]),
            "notifications/prompts/list_changed" => self.mark_stale(&[Kind::Prompts]),
            "notifications/resources/list_changed" => {
                self.mark_stale(&[Kind::Resources, Kind::Templates])
            }
            "notifications/subscriptions/acknowledged" => {
                let id = notification
                    .meta
                    .and_then(|all| own_id(all.get(meta::SUBSCRIPTION_ID)?));
                let streams = &mut self.subscriptions.borrow_mut().acknowledgements;
                let waiting = id.and_then(|id| streams.get_mut(&id)?.take());
                return waiting.is_some_and(|waiting| waiting.send(()).is_ok());
            }
            // A modern server cancels nothing but a subscription.
            "notifications/cancelled" if self.era() == Era::Modern => {
                let id = notification.param("requestId").and_then(own_id);
                let id = id.filter(|id| {
                    self.subscriptions
                        .borrow()
                        .acknowledgements
                        .contains_key(id)
                });
                return id.is_some_and(|id| self.pending.borrow_mut().remove(&id).is_some());
            }
            _ => return false,
        }
        true
    }

    fn filter_for(&self, topic: &Topic) -> Option<String> {
        let members = match topic {
            Topic::Resource(uri) => format!(r#""resourceSubscriptions":[{}]"#, quote(uri)),
            Topic::Task(id) => format!(r#""taskIds":[{}]"#, quote(id)),
            Topic::ListChanges => {
                let lists = ["tools", "prompts", "resources"].into_iter();
                let changing =
                    lists.filter(|list| self.greeting().declares(&[list, "listChanged"]));
                changing
                    .map(|list| format!(r#""{list}ListChanged":true"#))
                    .collect::<Vec<String>>()
                    .join(",")
            }
        };
        (!members.is_empty()).then(|| format!(r#"{{"notifications":{{{members}}}}}"#))
    }

    fn listen(self: &Rc<Self>, filter: &str) -> (Request, oneshot::Receiver<()>) {
        let request = self.request("subscriptions/listen", filter);
        let (acknowledge, acknowledged) = oneshot::channel();
        let streams = &mut self.subscriptions.borrow_mut().acknowledgements;
        streams.retain(|id, _| self.pending.borrow().contains_key(id));
        streams.insert(request.id, Some(acknowledge));
        (request, acknowledged)
    }

    /// Opens the stream again whenever it ends, unless the server refused it.
    async fn keep_listening(
        self: Rc<Self>,
        topic: Topic,
        filter: String,
        mut opened: (Request, oneshot::Receiver<()>),
        report: oneshot::Sender<Outcome>,
    ) {
        let (mut report, mut pause) = (Some(report), FIRST_REOPENING);
        loop {
            let (mut request, acknowledged) = opened;
            let began = tokio::time::Instant::now();
            let outcome = tokio::select! {
                biased;
                Ok(()) = acknowledged => {
                    let is_reopened = report.take().is_none();
                    if is_reopened && topic == Topic::ListChanges {
                        self.mark_stale(&Kind::ALL);
                    }
                    request.await
                }
                outcome = &mut request => outcome,
            };
            if matches!(outcome, Ok(Reply::Error(_))) || !self.is_open() {
                report.take().map(|report| report.send(outcome));
                self.subscriptions.borrow_mut().streams.remove(&topic);
                return;
            }
            report = None;
            pause = match began.elapsed() > pause {
                true => FIRST_REOPENING,
                false => LAST_REOPENING.min(pause * 2),
            };
            sleep(pause).await;
            opened = self.listen(&filter);
        }
    }
}

/// Lets a request run whose reply changes nothing for us.
pub(super) fn detach(request: impl Future + 'static) {
    tokio::task::spawn_local(async move {
        let _ = timeout(LAST_REOPENING, request).await;
    });
}

fn uri_params(uri: &str) -> String {
    format!(r#"{{"uri":{}}}"#, quote(uri))
}
