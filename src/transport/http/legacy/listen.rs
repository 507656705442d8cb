//! The GET streams on which a legacy server sends its own requests and notifications.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::diagnose::Diagnosis;
use crate::transport::http::client::{Cursor, Event, EventStream, failure};
use crate::transport::http::inbound::Inbound;
use crate::transport::http::session::Session;

/// A stream that lasted this long resets the back-off, even if nothing came on it.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

/// Whether events may have been missed since the last stream.
#[derive(PartialEq)]
enum Continuity {
    NeverOpened,
    Unbroken,
    Interrupted,
}

/// Keeps a Streamable HTTP session's GET stream open. `tried` is dropped after the first attempt.
pub async fn streamable(inbound: Rc<Inbound>, session: Rc<Session>, tried: oneshot::Sender<()>) {
    let mut tried = Some(tried);
    let mut cursor = Cursor::default();
    let (mut failed_attempts, mut continuity) = (0_u32, Continuity::NeverOpened);
    loop {
        let stream = session.open_stream(&cursor).await;
        let is_first = tried.take().is_some();
        failed_attempts = failed_attempts.saturating_add(1);
        continuity = match stream {
            Ok(events) => {
                if continuity == Continuity::Interrupted && cursor.last_id.is_none() {
                    inbound.notify_lists_changed().await;
                }
                let (opened, seen) = (Instant::now(), cursor.events_seen);
                let ending = relay(&inbound, &session, events, &mut cursor).await;
                if matches!(&ending, Err(why) if why.code != failure::CONNECTION) {
                    // Resuming would only bring the unreadable event again.
                    cursor.last_id = None;
                } else if opened.elapsed() > HEALTHY_AFTER
                    || (cursor.retry.is_some() && cursor.events_seen > seen)
                {
                    failed_attempts = 0;
                }
                ending.map_or(Continuity::Interrupted, |()| Continuity::Unbroken)
            }
            Err(error) if error.is_temporary() && continuity == Continuity::NeverOpened => {
                continuity
            }
            Err(error) if error.is_temporary() => Continuity::Interrupted,
            // On a first attempt, a 404 only means that the server has no route for GET.
            Err(error) if session.is_expiry(&error) && !is_first => return session.expire(),
            // The server may have dropped the events that we asked to resume from.
            Err(_) if cursor.last_id.take().is_some() => Continuity::Interrupted,
            Err(_) => return,
        };
        tokio::time::sleep(cursor.reconnect_delay(failed_attempts.saturating_sub(1))).await;
    }
}

/// Reads the one stream of an HTTP+SSE session, which ends with it.
pub async fn sse(inbound: Rc<Inbound>, session: Rc<Session>, events: EventStream) {
    let ending = relay(&inbound, &session, events, &mut Cursor::default()).await;
    let why = ending.err().unwrap_or_else(failure::connection_lost);
    match &*why.code {
        failure::CONNECTION => tracing::debug!("{}: {why}", session.endpoint().id()),
        _ => tracing::warn!("{}: {why}", session.endpoint().id()),
    }
    session.expire();
}

/// Forwards a stream's messages until it ends or breaks.
async fn relay(
    inbound: &Inbound,
    session: &Rc<Session>,
    mut events: EventStream,
    cursor: &mut Cursor,
) -> Result<(), Diagnosis> {
    while let Some(event) = events.next(cursor).await? {
        if let Event::Message(payload) = event {
            inbound.receive(session, payload, None).await;
        }
    }
    Ok(())
}
