//! One message posted on one session, and for a request the wait for its reply.

use std::rc::Rc;

use reqwest::Response;

use super::client::{
    Cursor, ErrorResponse, Event, EventStream, ExchangeError, Failure, Payload, body, failure,
};
use super::inbound::{Inbound, reply_id};
use super::outgoing::Outgoing;
use super::session::Session;
use crate::protocol::ids::OutgoingId;
use crate::wire::{Json, Message};

/// With the delays between them, these cover about 15 s without a network.
const MAX_RESUME_ATTEMPTS: u32 = 6;
/// With no `retry` from the server, the pause between empty polls doubles this often, to 1 s.
const MAX_QUIET_STEPS: u32 = 2;

/// Sends a notification or a reply.
pub async fn notify(session: &Session, message: &Outgoing) -> Result<(), ExchangeError> {
    let mut response = failure::with_timeout(session.post(message)).await?;
    if !body::is_event_stream(&response) {
        // Reading to the end returns the connection to the pool.
        body::read_start(&mut response).await;
    }
    Ok(())
}

/// Sends a request and returns its reply, on whichever stream that comes.
pub async fn request(
    inbound: &Inbound,
    session: &Rc<Session>,
    request: &Outgoing,
) -> Result<Payload, ExchangeError> {
    let on_other_stream = session.expect_reply(request.id());
    let on_own_stream = async {
        let mut response = session.post(request).await?;
        let is_deferred = session.is_sse()
            || (response.status() == 202 && session.is_legacy() && session.can_expire());
        if is_deferred {
            if let Some(error) = session.error_in(&body::read_start(&mut response).await) {
                return Err(error);
            }
            session.expired().await;
            Err(Failure::after_sending(failure::connection_lost()).into())
        } else if body::is_event_stream(&response) {
            read_stream(inbound, session, request.id(), response).await
        } else {
            read_json(inbound, session, request.id(), response).await
        }
    };
    let reply = tokio::select! {
        biased;
        Ok(reply) = on_other_stream => reply,
        outcome = on_own_stream => outcome?,
    };
    session.error_in(&reply.text).map_or(Ok(reply), Err)
}

async fn read_json(
    inbound: &Inbound,
    session: &Rc<Session>,
    id: OutgoingId,
    mut response: Response,
) -> Result<Payload, ExchangeError> {
    let payload = body::read_all(&mut response, session.endpoint().budget()).await;
    let payload = payload.map_err(Failure::after_sending)?;
    let refusal = |body| ErrorResponse::new(session.endpoint(), &response, body);
    let is_reply = |text: &str| Message::parse(text).is_ok_and(|it| reply_id(&it) == Some(id));
    if is_reply(&payload.text) {
        return Ok(payload);
    }
    let batch = Json::parse(&payload.text);
    if batch.is_some_and(|batch| batch.items().any(|item| is_reply(item.raw()))) {
        let reply = inbound.receive(session, payload, Some(id)).await;
        return reply.ok_or_else(|| ExchangeError::Refused(refusal(String::new())));
    }
    Err(ExchangeError::Refused(refusal(payload.text)))
}

async fn read_stream(
    inbound: &Inbound,
    session: &Rc<Session>,
    id: OutgoingId,
    response: Response,
) -> Result<Payload, ExchangeError> {
    let mut events = EventStream::new(response, session.endpoint().budget());
    let mut cursor = Cursor::default();
    let mut quiet_polls = 0;
    loop {
        let seen = cursor.events_seen;
        let why = loop {
            match events.next(&mut cursor).await {
                Ok(Some(Event::Message(payload))) => {
                    // With no id, it can only be about this stream's request.
                    if let Some(error) = session.error_in(&payload.text)
                        && Message::parse(&payload.text)
                            .ok()
                            .and_then(|it| reply_id(&it))
                            .is_none()
                    {
                        return Err(error);
                    }
                    if let Some(reply) = inbound.receive(session, payload, Some(id)).await {
                        events.release();
                        return Ok(reply);
                    }
                }
                Ok(Some(Event::Endpoint(_))) => return Err(ExchangeError::SseServer),
                Ok(None) => break failure::connection_lost(),
                Err(why) => break why,
            }
        };
        let is_quiet = cursor.events_seen == seen;
        quiet_polls = match is_quiet && cursor.retry.is_none() {
            true => MAX_QUIET_STEPS.min(quiet_polls + 1),
            false => 0,
        };
        // Resuming continues where the stream broke. It never posts the request again.
        let is_resumable = why.code == failure::CONNECTION
            && (session.is_legacy() || session.can_expire())
            && !(is_quiet && session.has_expired());
        let failure = Failure::after_sending(why);
        // A poll that brings nothing is no failure: the call is still running.
        let mut attempts = 0;
        events = loop {
            if !is_resumable || cursor.last_id.is_none() || attempts == MAX_RESUME_ATTEMPTS {
                return Err(failure.into());
            }
            tokio::time::sleep(cursor.reconnect_delay(attempts.max(quiet_polls))).await;
            attempts += 1;
            match session.open_stream(&cursor).await {
                Ok(events) => break events,
                Err(error) if error.is_temporary() => {}
                Err(_) => return Err(failure.into()),
            }
        };
    }
}
