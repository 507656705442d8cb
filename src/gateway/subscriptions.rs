//! What the host wants to hear of: resource updates, list changes and tasks, in either era.

use std::collections::{BTreeMap, BTreeSet};

use super::Gateway;
use super::requests::Stage;
use crate::catalog::ServerKey;
use crate::downstream::{Reply, Topic};
use crate::protocol::{code, compose, meta};
use crate::wire::{Id, Json, Message};

const MAX_SUBSCRIPTIONS: usize = 10_000;
pub const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

/// By the URI or task id as the host spelled it.
pub type Interests = BTreeMap<String, (ServerKey, Topic)>;

#[derive(Default)]
pub struct Subscriptions {
    /// A legacy host's.
    subscribed: Interests,
    /// A modern host's open `subscriptions/listen` requests, by number.
    pub listeners: BTreeMap<u64, Listener>,
}

pub struct Listener {
    id: Id,
    pub lists: Vec<&'static str>,
    interests: Interests,
}

impl Listener {
    pub fn tag(&self) -> String {
        format!(r#""{}":{}"#, meta::SUBSCRIPTION_ID, self.id)
    }
}

impl Subscriptions {
    pub fn all(&self) -> impl Iterator<Item = (Option<&Listener>, &Interests)> {
        let listeners = self
            .listeners
            .values()
            .map(|listener| (Some(listener), &listener.interests));
        std::iter::once((None, &self.subscribed)).chain(listeners)
    }

    fn topics(&self) -> impl Iterator<Item = &(ServerKey, Topic)> {
        self.all().flat_map(|(_, interests)| interests.values())
    }

    fn is_full(&self) -> bool {
        self.all()
            .map(|(_, interests)| interests.len().max(1))
            .sum::<usize>()
            >= MAX_SUBSCRIPTIONS
    }
}

impl Gateway {
    pub(super) fn subscribe(&mut self, number: u64, request: &Message<'_>) {
        let written = request.param("uri");
        let Some((key, original)) = self.owner_of_uri(number, request, written) else {
            return;
        };
        let Some((server, connection)) = self.taker_of(key) else {
            return self.wait_for_server(number, key, request);
        };
        if self.subscriptions.is_full() {
            return self.refuse(
                number,
                code::INVALID_REQUEST,
                "there may be at most 10,000 subscriptions",
            );
        }
        let uri = written
            .and_then(Json::as_str)
            .unwrap_or_default()
            .into_owned();
        let topic = Topic::Resource(original);
        // Noted before the reply, because the first update may share a read with it.
        let earlier = self
            .subscriptions
            .subscribed
            .insert(uri.clone(), (key, topic.clone()));
        // The URI may have led to another server last time.
        self.release_topics(earlier);
        server.remember(topic.clone());
        self.waiting.forget(number);
        let work = self.when(connection.subscribe(&topic), move |gateway, outcome| {
            if !matches!(outcome, Ok(Reply::Result(_))) {
                let refused = gateway.subscriptions.subscribed.remove(&uri);
                gateway.release_topics(refused);
            }
            match outcome {
                Ok(Reply::Result(result)) => gateway.answer(number, &result),
                Ok(Reply::Error(error)) => gateway.answer_error(number, &error),
                Err(why) => gateway.fail(number, connection.server_id(), &why),
            }
        });
        self.requests.set_stage(number, Stage::Working(work));
    }

    pub(super) fn unsubscribe(&mut self, number: u64, request: &Message<'_>) {
        let Some(uri) = request.param("uri").and_then(Json::as_str) else {
            return self.refuse(
                number,
                code::INVALID_PARAMS,
                "the resource's uri is missing",
            );
        };
        let ended = self.subscriptions.subscribed.remove(&*uri);
        self.release_topics(ended);
        self.answer(number, "{}");
    }

    pub(super) fn listen(&mut self, number: u64, request: &Message<'_>) {
        let (Some(id), Some(filter)) = (
            request.id,
            request
                .param("notifications")
                .filter(|filter| filter.is_object()),
        ) else {
            return self.refuse(
                number,
                code::INVALID_PARAMS,
                "params.notifications must say what to listen for",
            );
        };
        let named = |field: &str| {
            filter
                .get(field)
                .into_iter()
                .flat_map(Json::items)
                .filter_map(Json::as_str)
                .take(MAX_SUBSCRIPTIONS)
        };
        if self.startup.is_running() && named("resourceSubscriptions").next().is_some() {
            return self.wait_for_startup(number, request);
        } else if self.subscriptions.is_full() {
            return self.refuse(
                number,
                code::INVALID_REQUEST,
                "there may be at most 10,000 subscriptions",
            );
        }
        let is_asked = |list: &&str| {
            filter
                .get(&format!("{list}ListChanged"))
                .is_some_and(Json::is_true)
        };
        let mut listener = Listener {
            id: Id::new(id),
            lists: LISTS.into_iter().filter(is_asked).collect(),
            interests: Interests::new(),
        };
        let mut granted: serde_json::Map<String, serde_json::Value> = listener
            .lists
            .iter()
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        for field in ["resourceSubscriptions", "taskIds"]
            .into_iter()
            .filter(|field| filter.get(field).is_some())
        {
            let owned = named(field)
                .filter_map(|name| Some((name.to_string(), self.interest_in(field, &name)?)));
            let owned: Vec<(String, (ServerKey, Topic))> = owned.collect();
            granted.insert(
                field.to_owned(),
                owned.iter().map(|(name, _)| name.as_str()).collect(),
            );
            listener.interests.extend(owned);
        }
        let params = format!(
            r#"{{"_meta":{{{}}},"notifications":{}}}"#,
            listener.tag(),
            serde_json::Value::Object(granted)
        );
        self.host.send_text(&compose::notification(
            "notifications/subscriptions/acknowledged",
            params,
        ));
        for (key, topic) in listener.interests.values() {
            if let Some(server) = &self.roster.slot(*key).server {
                server.subscribe(topic.clone());
            }
        }
        self.waiting.forget(number);
        self.subscriptions.listeners.insert(number, listener);
        if self.host.input_has_ended {
            self.close_listeners();
        }
    }

    fn interest_in(&self, field: &str, name: &str) -> Option<(ServerKey, Topic)> {
        match field {
            "taskIds" => self
                .tasks
                .owner_of(name)
                .map(|(key, id)| (key, Topic::Task(id))),
            _ => self
                .catalog
                .resource(name)
                .map(|(key, uri)| (key, Topic::Resource(uri))),
        }
    }

    pub(super) fn forget_listener(&mut self, number: u64) {
        if let Some(listener) = self.subscriptions.listeners.remove(&number) {
            self.release_topics(listener.interests.into_values());
        }
    }

    pub(super) fn close_listeners(&mut self) {
        while let Some((number, listener)) = self.subscriptions.listeners.first_key_value() {
            let (number, result) = (*number, format!(r#"{{"_meta":{{{}}}}}"#, listener.tag()));
            self.forget_listener(number);
            self.answer(number, &result);
        }
    }

    /// Unsubscribes from each of these that the host does not hold in some other way.
    fn release_topics(&self, ended: impl IntoIterator<Item = (ServerKey, Topic)>) {
        let mut ended: BTreeSet<(ServerKey, Topic)> = ended.into_iter().collect();
        for held in self.subscriptions.topics() {
            if ended.is_empty() {
                return;
            }
            ended.remove(held);
        }
        for (key, topic) in ended {
            if let Some(server) = &self.roster.slot(key).server {
                server.unsubscribe(&topic);
            }
        }
    }

    /// Gives a server that has just taken over the subscriptions that the host has on it.
    pub(super) fn hand_over_topics(&self, key: ServerKey) {
        if let Some(server) = &self.roster.slot(key).server {
            let own = self
                .subscriptions
                .topics()
                .filter(|(owner, _)| *owner == key);
            own.for_each(|(_, topic)| server.subscribe(topic.clone()));
        }
    }
}
