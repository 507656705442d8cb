//! One message posted on one session, and for a request the wait for its reply.

use std::rc::Rc;

use reqwest::Response;

use super::body::{self, Cursor, EVENT_STREAM, Event, Events};
use super::budget::Held;
use super::driver::Driver;
use super::listen::{self, Reopened};
use super::mirror;
use super::network::{self, CONNECTION, Failure};
use super::outgoing::Outgoing;
use super::refusal::Refusal;
use super::session::{SESSION_ID, Session};
use crate::diagnose::Diagnosis;
use crate::wire::{Json, Message};

/// With the pauses between them, these ride out about 15 s without a network.
const MAX_RESUME_ATTEMPTS: u32 = 6;
/// A shorter session id would mask ordinary words in transcripts.
const MIN_SECRET_SESSION_ID_BYTES: usize = 16;

pub enum Miss {
    /// The server said no, in a way that the caller may know how to get past.
    Refused(Box<Refusal>),
    /// The server opened an HTTP+SSE stream instead of answering.
    SpeaksSse,
    Failed(Failure),
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Miss {
    pub fn failure(self, driver: &Driver) -> Failure {
        match self {
            Self::Refused(refusal) => refusal.failure(&driver.endpoint),
            Self::SpeaksSse => Failure::before_running(Diagnosis::new(
                "wrong-transport",
                "the server speaks the older HTTP+SSE transport, not Streamable HTTP",
                "set `\"type\": \"sse\"` in the entry, or remove `type` and `protocol`",
            )),
            Self::Failed(failure) => failure,
        }
    }

    /// The server's own JSON-RPC error if it sent one, and else our diagnosis.
    pub fn outcome(self, driver: &Driver, request: &Outgoing) -> Result<Held, Failure> {
        if let (Self::Refused(refusal), Some(id)) = (&self, request.id)
            && let Some(reply) = refusal.as_reply(id)
        {
            return Ok(driver.budget.uncounted(reply));
        }
        Err(self.failure(driver))
    }

    pub fn is_broken_connection(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.is_broken_connection())
    }

    pub fn is_expiry(&self, session: &Session) -> bool {
        matches!(self, Self::Refused(refusal) if session.can_expire() && refusal.is_expiry())
    }
}

/// Sends a notification or a reply.
pub async fn tell(driver: &Driver, session: &Session, message: &Outgoing) -> Result<(), Miss> {
    let posted = network::promptly(async { Ok(post(driver, session, message).await) });
    let response = posted.await??;
    if !body::has_type(&response, EVENT_STREAM) {
        // Reading to the end returns the connection to the pool.
        body::start(response).await;
    }
    Ok(())
}

/// Sends a request and gives its reply, on whichever stream that comes.
pub async fn ask(driver: &Driver, session: &Rc<Session>, request: &Outgoing) -> Result<Held, Miss> {
    let id = request.id.unwrap_or_default();
    let mut waiting = session.wait_for(id);
    let on_own_stream = async {
        let response = post(driver, session, request).await?;
        let is_deferred = session.sse_endpoint.is_some()
            || (response.status() == 202 && session.is_legacy() && session.can_expire());
        if is_deferred {
            body::start(response).await;
            session.expiry().await;
            Err(Failure::after_sending(network::lost()).into())
        } else if body::has_type(&response, EVENT_STREAM) {
            read_stream(driver, session, id, response).await
        } else {
            read_whole(driver, session, id, response).await
        }
    };
    tokio::select! {
        biased;
        Ok(reply) = &mut waiting.reply => Ok(reply),
        outcome = on_own_stream => outcome,
    }
}

async fn post(driver: &Driver, session: &Session, message: &Outgoing) -> Result<Response, Miss> {
    let endpoint = &driver.endpoint;
    let mut headers = session.headers();
    let is_initialize = message.method == "initialize";
    if !session.is_legacy() && !is_initialize && !message.method.is_empty() {
        headers.extend(mirror::standard(message));
        headers.extend(driver.mirrors.borrow().of(message));
    }
    let url = session.sse_endpoint.as_ref().unwrap_or(&endpoint.url);
    let response = endpoint.post(url, headers, message.body.clone()).await?;
    if !response.status().is_success() {
        let refusal = Refusal::read(endpoint, response).await;
        return Err(Miss::Refused(refusal.into()));
    }
    if is_initialize && let Some(id) = response.headers().get(SESSION_ID) {
        if id.len() >= MIN_SECRET_SESSION_ID_BYTES {
            let secret = String::from_utf8_lossy(id.as_bytes());
            endpoint.redactor.learn_secret(&secret);
        }
        let _ = session.id.set(id.clone());
    }
    Ok(response)
}

async fn read_whole(
    driver: &Driver,
    session: &Rc<Session>,
    id: u64,
    response: Response,
) -> Result<Held, Miss> {
    let mut refusal = Refusal::of(&driver.endpoint, &response);
    let held = body::whole(response, &driver.budget).await;
    let held = held.map_err(Failure::after_sending)?;
    let is_reply = |text: &str| {
        Message::parse(text).is_ok_and(|message| {
            message.method.is_none() && message.id.and_then(Json::as_u64) == Some(id)
        })
    };
    if is_reply(&held.text) {
        return Ok(held);
    }
    if Json::parse(&held.text).is_some_and(|batch| batch.items().any(|item| is_reply(item.raw()))) {
        let reply = driver.receive(session, held, Some(id)).await;
        return reply.ok_or_else(|| Miss::Refused(refusal.into()));
    }
    refusal.set_body(held.text);
    Err(Miss::Refused(refusal.into()))
}

async fn read_stream(
    driver: &Driver,
    session: &Rc<Session>,
    id: u64,
    response: Response,
) -> Result<Held, Miss> {
    let mut events = Events::new(response, &driver.budget);
    let mut cursor = Cursor::default();
    let mut attempts = 0;
    loop {
        let seen = cursor.events_seen;
        let why = loop {
            match events.next(&mut cursor).await {
                Ok(Some(Event::Message(held))) => {
                    if let Some(reply) = driver.receive(session, held, Some(id)).await {
                        events.release();
                        return Ok(reply);
                    }
                }
                Ok(Some(Event::Endpoint(_))) => return Err(Miss::SpeaksSse),
                Ok(None) => break network::lost(),
                Err(why) => break why,
            }
        };
        if cursor.events_seen > seen {
            attempts = 0;
        }
        // Resuming reads on where the stream broke. It never posts the request again.
        let is_resumable = why.code == CONNECTION && (session.is_legacy() || session.can_expire());
        let failure = Failure::after_sending(why);
        events = loop {
            if !is_resumable || cursor.last_id.is_none() || attempts == MAX_RESUME_ATTEMPTS {
                return Err(failure.into());
            }
            tokio::time::sleep(listen::pause(&cursor, attempts)).await;
            attempts += 1;
            match listen::reopen(driver, session, &cursor).await {
                Reopened::Stream(events) => break events,
                Reopened::NotNow => {}
                Reopened::Forgotten | Reopened::NotOffered => return Err(failure.into()),
            }
        };
    }
}
