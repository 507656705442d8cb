//! The streams that a legacy server sends on unasked.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::HeaderValue;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::body::{self, Cursor, EVENT_STREAM, Event, Events};
use super::driver::Driver;
use super::network::{self, CONNECTION};
use super::refusal::Refusal;
use super::session::Session;
use crate::diagnose::Diagnosis;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// Keeps `retry: 0` from becoming a busy loop.
const MIN_PAUSE: Duration = Duration::from_millis(20);
/// A stream that lasted this long was sound, even if nothing came on it.
const SOUND_AFTER: Duration = Duration::from_secs(10);

pub enum Reopened {
    Stream(Events),
    NotNow,
    NotOffered,
    Forgotten,
}

/// The server's `retry`, and a growing pause on top of it while attempts fail.
pub fn pause(cursor: &Cursor, failed_attempts: u32) -> Duration {
    let backed_off = FIRST_PAUSE.saturating_mul(1 << failed_attempts.min(16));
    let own = match (cursor.retry, failed_attempts) {
        (Some(_), 0) => MIN_PAUSE,
        _ => backed_off.min(MAX_PAUSE),
    };
    own.max(cursor.retry.unwrap_or_default())
}

/// Opens a GET stream, where the cursor left off if it has an id.
pub async fn reopen(driver: &Driver, session: &Session, cursor: &Cursor) -> Reopened {
    let mut headers = session.headers();
    if let Some(Ok(id)) = cursor.last_id.as_deref().map(HeaderValue::from_str) {
        headers.insert("last-event-id", id);
    }
    // No time limit: Node.js holds the headers back until the first event.
    let Ok(response) = driver.endpoint.get(headers).await else {
        return Reopened::NotNow;
    };
    if response.status().is_success() && body::has_type(&response, EVENT_STREAM) {
        return Reopened::Stream(Events::new(response, &driver.budget));
    }
    match Refusal::read(&driver.endpoint, response).await {
        refusal if session.can_expire() && refusal.is_expiry() => Reopened::Forgotten,
        refusal if refusal.is_temporary() || refusal.status == 401 => Reopened::NotNow,
        _ => Reopened::NotOffered,
    }
}

/// Keeps a Streamable HTTP session's GET stream open. `tried` is dropped after the first attempt.
pub async fn streamable(driver: Rc<Driver>, session: Rc<Session>, tried: oneshot::Sender<()>) {
    let mut tried = Some(tried);
    let mut cursor = Cursor::default();
    let (mut failed_attempts, mut was_open, mut has_gap) = (0_u32, false, false);
    loop {
        let reopened = reopen(&driver, &session, &cursor).await;
        let is_first = tried.take().is_some();
        failed_attempts = failed_attempts.saturating_add(1);
        match reopened {
            Reopened::Stream(events) => {
                if has_gap && cursor.last_id.is_none() {
                    driver.announce_changes().await;
                }
                let (opened, seen) = (Instant::now(), cursor.events_seen);
                let ending = relay(&driver, &session, events, &mut cursor).await;
                (was_open, has_gap) = (true, ending.is_some());
                if ending.is_some_and(|why| why.code != CONNECTION) {
                    // Resuming would only bring the unreadable event again.
                    cursor.last_id = None;
                } else if opened.elapsed() > SOUND_AFTER
                    || (cursor.retry.is_some() && cursor.events_seen > seen)
                {
                    failed_attempts = 0;
                }
            }
            Reopened::NotNow => has_gap = was_open,
            // On a first attempt, a 404 only means that the server has no route for GET.
            Reopened::Forgotten if !is_first => return session.expire(),
            // The server may have dropped the events that we asked to resume from.
            _ if cursor.last_id.take().is_some() => has_gap = true,
            Reopened::Forgotten | Reopened::NotOffered => return,
        }
        let pause = pause(&cursor, failed_attempts.saturating_sub(1));
        tokio::time::sleep(pause).await;
    }
}

/// Reads the one stream of an HTTP+SSE session, which ends with it.
pub async fn sse(driver: Rc<Driver>, session: Rc<Session>, events: Events) {
    let ending = relay(&driver, &session, events, &mut Cursor::default()).await;
    match ending.unwrap_or_else(network::lost) {
        why if why.code == CONNECTION => tracing::debug!("{}: {why}", driver.endpoint.id),
        why => tracing::warn!("{}: {why}", driver.endpoint.id),
    }
    session.expire();
}

/// Passes on a stream's messages, and says why it broke unless it ended in good order.
async fn relay(
    driver: &Driver,
    session: &Rc<Session>,
    mut events: Events,
    cursor: &mut Cursor,
) -> Option<Diagnosis> {
    loop {
        match events.next(cursor).await {
            Ok(Some(Event::Message(held))) => drop(driver.receive(session, held, None).await),
            Ok(Some(Event::Endpoint(_))) => {}
            Ok(None) => return None,
            Err(why) => return Some(why),
        }
    }
}
