//! The log level and subscriptions that the host has on one server. They are replayed from here
//! after a restart, a hand-over and the renewal of an HTTP session. Also its latest restart,
//! and its latest failure to be shared.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use tokio::time::Instant;

use crate::protocol::{Diagnosis, LogLevel};
use crate::wire::quote;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ListChanges,
    /// The server's own URI.
    Resource(String),
    /// The server's own task id.
    Task(String),
}

impl Topic {
    /// The params of `resources/subscribe`, which is all that a legacy server has.
    pub(super) fn legacy_params(&self) -> Option<String> {
        match self {
            Self::Resource(uri) => Some(format!(r#"{{"uri":{}}}"#, quote(uri))),
            Self::ListChanges | Self::Task(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subscription {
    /// The host's request is under way. A replay would make it a duplicate.
    Requested,
    Active,
}

#[derive(Default)]
pub struct ClientState {
    log_level: Cell<Option<LogLevel>>,
    topics: RefCell<BTreeMap<Topic, Subscription>>,
    restart_asked: Cell<Option<Instant>>,
    sharing_failure: RefCell<Option<Diagnosis>>,
}

impl ClientState {
    pub fn log_level(&self) -> Option<LogLevel> {
        self.log_level.get()
    }

    pub fn set_log_level(&self, level: LogLevel) {
        self.log_level.set(Some(level));
    }

    /// A shared process from before then is not the one that the host wants.
    pub fn restart_asked(&self) -> Option<Instant> {
        self.restart_asked.get()
    }

    pub fn note_restart(&self, asked: Instant) {
        self.restart_asked
            .update(|earlier| earlier.max(Some(asked)));
    }

    pub fn sharing_failure(&self) -> Option<Diagnosis> {
        self.sharing_failure.borrow().clone()
    }

    pub fn note_sharing_failure(&self, why: Diagnosis) {
        self.sharing_failure.replace(Some(why));
    }

    pub fn request(&self, topic: Topic) {
        let mut topics = self.topics.borrow_mut();
        topics.entry(topic).or_insert(Subscription::Requested);
    }

    /// Returns whether the topic is new, as `BTreeSet::insert` does.
    pub fn insert(&self, topic: Topic) -> bool {
        let mut topics = self.topics.borrow_mut();
        topics.insert(topic, Subscription::Active).is_none()
    }

    pub fn remove(&self, topic: &Topic) -> bool {
        self.topics.borrow_mut().remove(topic).is_some()
    }

    pub fn has_topics(&self) -> bool {
        !self.topics.borrow().is_empty()
    }

    pub(super) fn active_topics(&self) -> Vec<Topic> {
        let topics = self.topics.borrow();
        let active = topics
            .iter()
            .filter(|(_, state)| **state == Subscription::Active);
        active.map(|(topic, _)| topic.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_accepted_subscription_is_replayed_and_a_duplicate_request_keeps_it() {
        let (state, topic) = (ClientState::default(), Topic::Resource("x://a".into()));
        state.request(topic.clone());
        assert!(state.has_topics() && state.active_topics().is_empty());
        assert!(!state.insert(topic.clone()));
        state.request(topic.clone());
        assert_eq!(state.active_topics(), std::slice::from_ref(&topic));
        assert!(state.remove(&topic) && !state.has_topics());
    }
}
