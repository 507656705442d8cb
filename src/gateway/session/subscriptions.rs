//! What the host has subscribed to: resource updates, list changes and tasks, in either era.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::answer::Answer;
use crate::catalog::ServerKey;
use crate::downstream::Topic;
use crate::protocol::ids::RequestKey;
use crate::protocol::{code, compose, meta};
use crate::wire::Json;

const MAX_SUBSCRIPTIONS: usize = 10_000;

pub type ServerTopic = (ServerKey, Topic);

/// A legacy host, or one `subscriptions/listen` request of a modern one.
#[derive(Default)]
pub struct Subscriber {
    /// The `_meta` member that names the request.
    pub subscription_id: Option<String>,
    pub request: Option<RequestKey>,
    /// Of `tools`, `prompts` and `resources`.
    pub lists: Vec<&'static str>,
    /// By the URI or task id as the host spelled it.
    pub topics: BTreeMap<String, ServerTopic>,
}

/// Each method that ends subscriptions returns the topics that the host no longer holds at all.
#[derive(Default)]
pub struct Subscriptions {
    legacy: Subscriber,
    /// The open `resources/subscribe` requests for each URI that no server has accepted yet.
    unconfirmed: BTreeMap<String, Vec<RequestKey>>,
    listeners: BTreeMap<RequestKey, Subscriber>,
}

impl Subscriptions {
    pub fn subscribers(&self) -> impl Iterator<Item = &Subscriber> {
        std::iter::once(&self.legacy).chain(self.listeners.values())
    }

    pub fn begin_subscribe(
        &mut self,
        request: RequestKey,
        uri: &str,
        topic: ServerTopic,
    ) -> Result<Vec<ServerTopic>, Answer> {
        self.check_room()?;
        let earlier = self.legacy.topics.insert(uri.to_owned(), topic.clone());
        // The URI may have led to another server last time.
        if earlier != Some(topic) {
            self.unconfirmed.insert(uri.to_owned(), Vec::new());
        }
        self.unconfirmed
            .get_mut(uri)
            .into_iter()
            .for_each(|requests| requests.push(request));
        Ok(self.unheld(earlier))
    }

    /// Returns the topic if this is what confirmed it.
    pub fn accept(&mut self, request: RequestKey, uri: &str) -> Option<ServerTopic> {
        self.unconfirmed
            .get(uri)
            .filter(|requests| requests.contains(&request))?;
        self.unconfirmed.remove(uri);
        self.legacy.topics.get(uri).cloned()
    }

    /// A refusal ends nothing that another request has confirmed, or may still confirm.
    pub fn refuse(&mut self, request: RequestKey, uri: &str) -> Vec<ServerTopic> {
        let is_last = self.unconfirmed.get_mut(uri).is_some_and(|requests| {
            requests.retain(|other| *other != request);
            requests.is_empty()
        });
        if is_last {
            self.unsubscribe(uri)
        } else {
            Vec::new()
        }
    }

    pub fn unsubscribe(&mut self, uri: &str) -> Vec<ServerTopic> {
        self.unconfirmed.remove(uri);
        let ended = self.legacy.topics.remove(uri);
        self.unheld(ended)
    }

    /// Grants what the two look-ups can find. Returns the acknowledgement, and the topics.
    pub fn listen(
        &mut self,
        request: RequestKey,
        id: Json<'_>,
        filter: Json<'_>,
        resource: impl Fn(&str) -> Option<ServerTopic>,
        task: impl Fn(&str) -> Option<ServerTopic>,
    ) -> Result<(String, Vec<ServerTopic>), Answer> {
        self.check_room()?;
        let (mut listener, mut granted) = (Subscriber::default(), Map::new());
        for list in ["tools", "prompts", "resources"] {
            let field = format!("{list}ListChanged");
            if filter.get(&field).is_some_and(Json::is_true) {
                listener.lists.push(list);
                granted.insert(field, true.into());
            }
        }
        let mut grant = |field: &str, find: &dyn Fn(&str) -> Option<ServerTopic>| {
            let names = filter
                .get(field)?
                .items()
                .filter_map(Json::as_str)
                .take(MAX_SUBSCRIPTIONS);
            let found: Vec<(String, ServerTopic)> = names
                .filter_map(|name| Some((name.to_string(), find(&name)?)))
                .collect();
            let names = found.iter().map(|(name, _)| name.as_str()).collect();
            listener.topics.extend(found);
            granted.insert(field.to_owned(), names)
        };
        grant("resourceSubscriptions", &resource);
        grant("taskIds", &task);
        let member = format!(r#""{}":{id}"#, meta::SUBSCRIPTION_ID);
        let params = format!(
            r#"{{"_meta":{{{member}}},"notifications":{}}}"#,
            Value::Object(granted)
        );
        let topics = listener.topics.values().cloned().collect();
        (listener.subscription_id, listener.request) = (Some(member), Some(request));
        self.listeners.insert(request, listener);
        Ok((
            compose::notification("notifications/subscriptions/acknowledged", params),
            topics,
        ))
    }

    pub fn end_listen(&mut self, request: RequestKey) -> Vec<ServerTopic> {
        let ended = self.listeners.remove(&request).unwrap_or_default();
        self.unheld(ended.topics.into_values())
    }

    /// The result with which each `subscriptions/listen` is closed.
    pub fn closing_results(&self) -> Vec<(RequestKey, String)> {
        let result = |listener: &Subscriber| {
            Some((
                listener.request?,
                format!(r#"{{"_meta":{{{}}}}}"#, listener.subscription_id.as_ref()?),
            ))
        };
        self.listeners.values().filter_map(result).collect()
    }

    fn check_room(&self) -> Result<(), Answer> {
        let sizes = self
            .subscribers()
            .map(|subscriber| subscriber.topics.len().max(1));
        let why = "there may be at most 10,000 subscriptions";
        match sizes.sum::<usize>() < MAX_SUBSCRIPTIONS {
            true => Ok(()),
            false => Err(Answer::Refusal(code::INVALID_REQUEST, why.to_owned())),
        }
    }

    fn unheld(&self, ended: impl IntoIterator<Item = ServerTopic>) -> Vec<ServerTopic> {
        let mut ended: BTreeSet<ServerTopic> = ended.into_iter().collect();
        let mut held = self
            .subscribers()
            .flat_map(|subscriber| subscriber.topics.values());
        while !ended.is_empty()
            && let Some(topic) = held.next()
        {
            ended.remove(topic);
        }
        ended.into_iter().collect()
    }
}
