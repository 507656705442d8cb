//! Relays servers' progress and logs. Each function gives `None` for a malformed notification.

use super::calls::Calls;
use super::tasks::Tasks;
use crate::downstream::{Connection, Delivery};
use crate::gateway::session::Session;
use crate::protocol::{Era, LogLevel, meta, translate};
use crate::wire::{Id, Message};

pub fn relay_progress(
    from: &Connection,
    progress: &Message<'_>,
    calls: &mut Calls,
    tasks: &mut Tasks,
    session: &mut Session,
) -> Option<Delivery> {
    progress
        .param("progress")
        .filter(|amount| amount.is_number())?;
    let written = progress.param(meta::PROGRESS_TOKEN)?;
    let (token, mut edits) = (Id::new(written), translate::relayed(progress));
    let Some((id, call)) = calls.with_progress_token(from, &token) else {
        let Some(server) = tasks.on_progress(from, &token) else {
            return Some(Delivery::Unexpected);
        };
        tasks.expose_related(server, from, progress, &mut edits);
        session.notify(&edits, None);
        return Some(Delivery::Accepted);
    };
    // A stateless host's retry has a token of its own, or none.
    if let Some(key) = call.request()
        && let Some(request) = session.request(key)
        && let Some(host_token) = &request.progress_token
    {
        edits.replace(written, host_token.to_string());
        if request.era != from.era() {
            translate::strip_hop_meta(progress, &mut edits);
        }
        session.send_progress(key, &edits);
    }
    calls.note_progress(id);
    Some(Delivery::Accepted)
}

/// A legacy host has one level, `host_level`. A modern host has one for each request.
pub fn relay_log(
    from: &Connection,
    log: &Message<'_>,
    host_level: Option<LogLevel>,
    calls: &Calls,
    session: &mut Session,
) -> Option<Delivery> {
    let level = LogLevel::parse(log.param("level")?)?;
    let belongs_to = match session.era() {
        Era::Legacy => host_level
            .is_none_or(|least| level >= least)
            .then_some(None),
        Era::Modern => {
            let requests = calls.iter_on(from).filter_map(|(_, call)| call.request());
            let least = |key| session.request(key)?.log_level;
            requests
                .filter(|key| least(*key).is_some_and(|least| level >= least))
                .min()
                .map(Some)
        }
    };
    if let Some(request) = belongs_to {
        let mut edits = translate::relayed(log);
        if session.era() != from.era() {
            translate::strip_hop_meta(log, &mut edits);
        }
        session.send_log(&edits, request);
    }
    Some(Delivery::accepted_if(belongs_to.is_some()))
}
