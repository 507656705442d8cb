//! What the host has subscribed to: resource updates, list changes and tasks, in either era.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::Session;
use super::answer::Answer;
use crate::catalog::{Changes, ServerKey};
use crate::downstream::Topic;
use crate::protocol::ids::RequestKey;
use crate::protocol::{code, compose, meta};
use crate::wire::{Json, Splice};

const MAX_SUBSCRIPTIONS: usize = 10_000;
const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

pub type ServerTopic = (ServerKey, Topic);

/// A legacy host, or one `subscriptions/listen` request of a modern one.
#[derive(Default)]
pub struct Subscriber {
    /// The `_meta` member that names the request.
    pub subscription_id: Option<String>,
    pub request: Option<RequestKey>,
    lists: Vec<&'static str>,
    /// By the URI or task id as the host spelled it.
    pub topics: BTreeMap<String, ServerTopic>,
}

impl Subscriber {
    /// An object with only the `_meta` that names the request.
    fn meta(&self) -> Option<String> {
        let member = self.subscription_id.as_ref()?;
        Some(format!(r#"{{"_meta":{{{member}}}}}"#))
    }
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

    pub fn send_list_changed(&self, changes: Changes, session: &Session) {
        let lists = LISTS
            .into_iter()
            .zip([changes.tools, changes.prompts, changes.resources]);
        for (list, _) in lists.filter(|(_, has_changed)| *has_changed) {
            let method = format!("notifications/{list}/list_changed");
            for subscriber in self.subscribers() {
                let params = match subscriber.meta() {
                    None if session.takes_notifications() => "{}".to_owned(),
                    Some(meta) if subscriber.lists.contains(&list) => meta,
                    _ => continue,
                };
                let notification = compose::notification(&method, params);
                session.notify(&Splice::new(&notification), subscriber.request);
            }
        }
    }

    pub fn begin_subscribe(
        &mut self,
        request: RequestKey,
        uri: &str,
        topic: &ServerTopic,
    ) -> Result<Vec<ServerTopic>, Answer> {
        self.check_room()?;
        let earlier = self.legacy.topics.insert(uri.to_owned(), topic.clone());
        // The URI may have led to another server last time.
        if earlier.as_ref() != Some(topic) {
            self.unconfirmed.insert(uri.to_owned(), Vec::new());
        }
        if let Some(requests) = self.unconfirmed.get_mut(uri) {
            requests.push(request);
        }
        Ok(self.no_longer_held(earlier))
    }

    /// Returns the topic if this is what confirmed it.
    pub fn accept(&mut self, request: RequestKey) -> Option<ServerTopic> {
        let mut all = self
            .unconfirmed
            .extract_if(.., |_, open| open.contains(&request));
        self.legacy.topics.get(&all.next()?.0).cloned()
    }

    /// A refusal or cancellation ends nothing that another request has confirmed, or may confirm.
    pub fn refuse(&mut self, request: RequestKey) -> Vec<ServerTopic> {
        let was_last = |_: &String, open: &mut Vec<RequestKey>| {
            open.retain(|other| *other != request);
            open.is_empty()
        };
        let ended = self.unconfirmed.extract_if(.., was_last).next();
        ended.map_or(Vec::new(), |(uri, _)| self.unsubscribe(&uri))
    }

    pub fn unsubscribe(&mut self, uri: &str) -> Vec<ServerTopic> {
        self.unconfirmed.remove(uri);
        let ended = self.legacy.topics.remove(uri);
        self.no_longer_held(ended)
    }

    /// Grants each URI and task id that `find` knows, given its field. Returns the acknowledgement, and the topics.
    pub fn listen(
        &mut self,
        request: RequestKey,
        id: Json<'_>,
        filter: Json<'_>,
        find: impl Fn(&str, &str) -> Option<ServerTopic>,
    ) -> Result<(String, Vec<ServerTopic>), Answer> {
        self.check_room()?;
        let (mut listener, mut granted) = (Subscriber::default(), Map::new());
        for list in LISTS {
            let field = format!("{list}ListChanged");
            if filter.get(&field).is_some_and(Json::is_true) {
                listener.lists.push(list);
                granted.insert(field, true.into());
            }
        }
        for field in ["resourceSubscriptions", "taskIds"] {
            let Some(names) = filter.get(field) else {
                continue;
            };
            let mut found = Vec::new();
            for name in names
                .items()
                .take(MAX_SUBSCRIPTIONS)
                .filter_map(Json::as_str)
            {
                if let Some(topic) = find(field, &name) {
                    listener.topics.insert(name.to_string(), topic);
                    found.push(name);
                }
            }
            granted.insert(field.to_owned(), found.into());
        }
        let member = format!(r#""{}":{id}"#, meta::SUBSCRIPTION_ID);
        let granted = Value::Object(granted);
        let params = format!(r#"{{"_meta":{{{member}}},"notifications":{granted}}}"#);
        let topics = listener.topics.values().cloned().collect();
        (listener.subscription_id, listener.request) = (Some(member), Some(request));
        self.listeners.insert(request, listener);
        let method = "notifications/subscriptions/acknowledged";
        Ok((compose::notification(method, params), topics))
    }

    pub fn end_listen(&mut self, request: RequestKey) -> Vec<ServerTopic> {
        let ended = self.listeners.remove(&request).unwrap_or_default();
        self.no_longer_held(ended.topics.into_values())
    }

    /// The result with which each `subscriptions/listen` is closed.
    pub fn closing_results(&self) -> Vec<(RequestKey, String)> {
        let result = |listener: &Subscriber| listener.request.zip(listener.meta());
        self.listeners.values().filter_map(result).collect()
    }

    fn check_room(&self) -> Result<(), Answer> {
        let sizes = self.subscribers().map(|one| one.topics.len().max(1));
        let why = "there may be at most 10,000 subscriptions";
        match sizes.sum::<usize>() < MAX_SUBSCRIPTIONS {
            true => Ok(()),
            false => Err(Answer::Refusal(code::INVALID_REQUEST, why.to_owned())),
        }
    }

    fn no_longer_held(&self, ended: impl IntoIterator<Item = ServerTopic>) -> Vec<ServerTopic> {
        let mut ended: BTreeSet<ServerTopic> = ended.into_iter().collect();
        let mut held = self.subscribers().flat_map(|one| one.topics.values());
        while !ended.is_empty()
            && let Some(topic) = held.next()
        {
            ended.remove(topic);
        }
        ended.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::value;

    const URI: &str = "x://a";
    const FIRST: RequestKey = RequestKey(1);
    const SECOND: RequestKey = RequestKey(2);

    fn topic() -> ServerTopic {
        (ServerKey(0), Topic::Resource(URI.into()))
    }

    fn requested_by(requests: &[RequestKey]) -> Subscriptions {
        let mut all = Subscriptions::default();
        for request in requests {
            assert_eq!(all.begin_subscribe(*request, URI, &topic()), Ok(vec![]));
        }
        all
    }

    #[test]
    fn a_refused_duplicate_keeps_the_subscription() {
        let mut all = requested_by(&[FIRST]);
        assert_eq!(all.accept(FIRST), Some(topic()));
        all.begin_subscribe(SECOND, URI, &topic()).unwrap();
        assert_eq!(all.refuse(SECOND), []);
        assert_eq!(all.unsubscribe(URI), [topic()]);
    }

    #[test]
    fn of_two_open_requests_one_acceptance_is_enough_and_two_refusals_end_it() {
        let mut all = requested_by(&[FIRST, SECOND]);
        assert_eq!(all.refuse(FIRST), []);
        assert_eq!(all.accept(SECOND), Some(topic()));
        let mut all = requested_by(&[FIRST, SECOND]);
        assert_eq!(all.refuse(SECOND), []);
        assert_eq!(all.refuse(FIRST), [topic()]);
    }

    #[test]
    fn a_topic_is_released_when_its_last_listener_ends() {
        let mut all = Subscriptions::default();
        let filter = value(json!({"resourceSubscriptions": [URI, "x://unknown"]}));
        for key in [FIRST, SECOND] {
            let find = |_: &str, uri: &str| (uri == URI).then(topic);
            let (_, granted) = all.listen(key, value(key.0.into()), filter, find).unwrap();
            assert_eq!(granted, [topic()]);
        }
        assert_eq!(all.end_listen(FIRST), []);
        assert_eq!(all.end_listen(SECOND), [topic()]);
    }
}
