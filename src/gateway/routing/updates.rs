//! Delivers list changes, resource updates and task status to those who have subscribed.

use super::tasks::Tasks;
use crate::catalog::{Changes, ServerKey};
use crate::downstream::{Connection, Delivery, Topic};
use crate::gateway::session::{Session, Subscriber, Subscriptions};
use crate::protocol::{Era, compose, translate};
use crate::wire::{Json, Message, Splice, quote};

pub fn send_list_changed(changes: Changes, subscriptions: &Subscriptions, session: &Session) {
    let lists = [
        ("tools", changes.tools),
        ("prompts", changes.prompts),
        ("resources", changes.resources),
    ];
    for (list, _) in lists.into_iter().filter(|(_, has_changed)| *has_changed) {
        for subscriber in subscriptions.subscribers() {
            let params = match &subscriber.subscription_id {
                None if session.takes_notifications() => "{}".to_owned(),
                Some(id) if subscriber.lists.contains(&list) => format!(r#"{{"_meta":{{{id}}}}}"#),
                _ => continue,
            };
            let notification =
                compose::notification(&format!("notifications/{list}/list_changed"), params);
            session.notify(&Splice::new(&notification), subscriber.request);
        }
    }
}

pub fn relay_resource_update(
    from: ServerKey,
    update: &Message<'_>,
    subscriptions: &Subscriptions,
    session: &Session,
) -> Option<Delivery> {
    let written = update.param("uri")?;
    let uri = written.as_str()?;
    let exposed = |subscriber: &Subscriber| {
        let matching = subscriber
            .topics
            .iter()
            .filter_map(|(exposed, topic)| match topic {
                (server, Topic::Resource(subscribed)) if *server == from => {
                    Some((exposed, part_of(subscribed, &uri)?))
                }
                _ => None,
            });
        let (exposed, rest) = matching.min_by_key(|(_, rest)| rest.len())?;
        Some(format!("{exposed}{rest}"))
    };
    Some(notify_subscribers(
        update,
        written,
        exposed,
        subscriptions,
        session,
    ))
}

pub fn relay_task_status(
    server: ServerKey,
    from: &Connection,
    status: &Message<'_>,
    tasks: &mut Tasks,
    subscriptions: &Subscriptions,
    session: &Session,
) -> Option<Delivery> {
    let mut edits = translate::relayed(status);
    let id = tasks.on_status(server, from.id(), status.params?, &mut edits)?;
    if from.era() == Era::Modern {
        let exposed =
            |subscriber: &Subscriber| subscriber.topics.contains_key(&id).then(|| id.clone());
        return Some(notify_subscribers(
            status,
            status.param("taskId")?,
            exposed,
            subscriptions,
            session,
        ));
    }
    if session.takes_notifications() {
        session.notify(&edits, None);
    }
    Some(Delivery::accepted_if(session.takes_notifications()))
}

/// `exposed` gives a subscriber's name for `written`, if it has subscribed to it.
fn notify_subscribers(
    notification: &Message<'_>,
    written: Json<'_>,
    exposed: impl Fn(&Subscriber) -> Option<String>,
    subscriptions: &Subscriptions,
    session: &Session,
) -> Delivery {
    let mut delivery = Delivery::Unexpected;
    for subscriber in subscriptions.subscribers() {
        let Some(name) = exposed(subscriber) else {
            continue;
        };
        let mut edits = translate::relayed(notification);
        if !written.is(&name) {
            edits.replace(written, quote(&name));
        }
        translate::strip_hop_meta(notification, &mut edits);
        if let Some(id) = &subscriber.subscription_id {
            translate::add_meta(notification, id.clone(), &mut edits);
        }
        session.notify(&edits, subscriber.request);
        delivery = Delivery::Accepted;
    }
    delivery
}

/// What `uri` adds to a subscribed one, if it names that or a part of it: `r/1` has the part
/// `r/1/a`, but not `r/10`.
fn part_of<'a>(subscribed: &str, uri: &'a str) -> Option<&'a str> {
    let separators = ['/', '?', '#', ':'];
    uri.strip_prefix(subscribed).filter(|rest| {
        rest.is_empty() || rest.starts_with(separators) || subscribed.ends_with(separators)
    })
}
