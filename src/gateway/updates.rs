//! Delivers list changes, resource updates and news of tasks to those who have subscribed.

use super::Gateway;
use super::subscriptions::{Interests, LISTS};
use crate::catalog::Changes;
use crate::downstream::{Connection, Topic};
use crate::protocol::{compose, translate};
use crate::transcript::Note;
use crate::wire::{Json, Message, Splice, quote};
use std::rc::Rc;

impl Gateway {
    pub(super) fn announce_changes(&self, changes: &Changes) {
        // No list has been served yet, and the first will be whole.
        if self.startup.is_running() {
            return;
        }
        let changed = LISTS
            .into_iter()
            .zip([changes.tools, changes.prompts, changes.resources]);
        for (list, _) in changed.filter(|(_, has_changed)| *has_changed) {
            let method = format!("notifications/{list}/list_changed");
            if self.host.takes_notifications() {
                self.host.send_text(&compose::notification(&method, "{}"));
            }
            for listener in self
                .subscriptions
                .listeners
                .values()
                .filter(|listener| listener.lists.contains(&list))
            {
                self.host.send_text(&compose::notification(
                    &method,
                    format_args!(r#"{{"_meta":{{{}}}}}"#, listener.tag()),
                ));
            }
        }
    }

    pub(super) fn relay_update(
        &mut self,
        from: &Rc<Connection>,
        notification: &Message<'_>,
    ) -> bool {
        let written = notification.param("uri");
        let (Some(key), Some(written), Some(uri)) = (
            self.roster.key_of(from),
            written,
            written.and_then(Json::as_str),
        ) else {
            return false;
        };
        let rest_after = |topic: &Topic| match topic {
            Topic::Resource(subscribed) => part_of(subscribed, &uri),
            _ => None,
        };
        let respelled = |interests: &Interests| {
            let own = interests.iter().filter(|(_, (owner, _))| *owner == key);
            let matching =
                own.filter_map(|(spelled, (_, topic))| Some((spelled, rest_after(topic)?)));
            matching
                .min_by_key(|(_, rest)| rest.len())
                .map(|(spelled, rest)| format!("{spelled}{rest}"))
        };
        self.notify_subscribers(notification, written, respelled)
    }

    /// Relays a modern server's news of a task to those who listen for it.
    pub(super) fn notify_task_listeners(
        &self,
        notification: &Message<'_>,
        written: Json<'_>,
        exposed: &str,
    ) -> bool {
        self.notify_subscribers(notification, written, |interests| {
            interests.contains_key(exposed).then(|| exposed.to_owned())
        })
    }

    /// `respelled` gives a subscriber's name for `written`, if it has subscribed to it.
    fn notify_subscribers(
        &self,
        notification: &Message<'_>,
        written: Json<'_>,
        respelled: impl Fn(&Interests) -> Option<String>,
    ) -> bool {
        let mut is_expected = false;
        for (listener, interests) in self.subscriptions.all() {
            let Some(name) = respelled(interests) else {
                continue;
            };
            let mut edits: Splice<'_> = translate::relayed(notification);
            if !written.is(&name) {
                edits.replace(written, quote(&name));
            }
            translate::strip_hop_meta(notification, &mut edits);
            if let Some(listener) = listener {
                translate::add_meta(notification, listener.tag(), &mut edits);
            }
            self.host.send(&edits, Note::default());
            is_expected = true;
        }
        is_expected
    }
}

/// What `uri` adds to a subscribed one, if it names that or a part of it: `r/1` has the part
/// `r/1/a`, but not `r/10`.
fn part_of<'a>(subscribed: &str, uri: &'a str) -> Option<&'a str> {
    let separators = ['/', '?', '#', ':'];
    uri.strip_prefix(subscribed).filter(|rest| {
        rest.is_empty() || rest.starts_with(separators) || subscribed.ends_with(separators)
    })
}
