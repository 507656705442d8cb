//! Reads a response's body, whole or as server-sent events, within the limits. These count the
//! decoded bytes of a compressed body.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::SseByteStream;
use tokio::task::coop::consume_budget;

use super::budget::{MemoryBudget, Payload, Reservation};
use super::failure::broken_connection;
use super::utf8::LossyUtf8;
use crate::diagnose::Diagnosis;
use crate::wire::MAX_MESSAGE_BYTES;

pub const EVENT_STREAM: &str = "text/event-stream";
/// Room beside an event's data for its other fields, and for the rest of the last read.
const EVENT_SLACK_BYTES: usize = 1024 * 1024;
const MAX_ERROR_BODY_BYTES: usize = 256 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
const FIRST_RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(30);
/// Keeps `retry: 0` from becoming a busy loop.
const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(20);

/// Whether the response is a success, and its body a stream of events.
pub fn is_event_stream(response: &Response) -> bool {
    let value = response.headers().get(CONTENT_TYPE);
    let essence = value.and_then(|value| value.to_str().ok()?.split(';').next());
    response.status().is_success()
        && essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(EVENT_STREAM))
}

pub async fn read_all(
    response: &mut Response,
    budget: &MemoryBudget,
) -> Result<Payload, Diagnosis> {
    let (mut bytes, mut reserved) = (Vec::new(), budget.empty_reservation());
    while let Some(chunk) = response.chunk().await.map_err(broken_connection)? {
        if bytes.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }
        reserved.grow(chunk.len())?;
        bytes.extend_from_slice(&chunk);
        // One read from the network can inflate to many chunks, with no wait between them.
        consume_budget().await;
    }
    Ok(Payload::new(decode(bytes), reserved))
}

/// The start of a body, within a size and a time limit.
pub async fn read_start(response: &mut Response) -> String {
    let mut bytes = Vec::new();
    let _ = tokio::time::timeout(ERROR_BODY_TIMEOUT, async {
        while bytes.len() < MAX_ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            bytes.extend_from_slice(&chunk);
        }
    })
    .await;
    decode(bytes)
}

fn decode(bytes: Vec<u8>) -> String {
    let mut text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    // Some .NET servers write a byte order mark.
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    text
}

/// The position in a stream, kept across reconnections.
#[derive(Default)]
pub struct Cursor {
    pub last_id: Option<String>,
    /// The delay that the server asked for before a reconnection.
    pub retry: Option<Duration>,
    pub events_seen: u64,
}

impl Cursor {
    /// The server's `retry`, or a longer delay that grows while attempts fail.
    pub fn reconnect_delay(&self, failed_attempts: u32) -> Duration {
        let backed_off = FIRST_RECONNECT_DELAY.saturating_mul(1 << failed_attempts.min(16));
        let own = match (self.retry, failed_attempts) {
            (Some(_), 0) => MIN_RECONNECT_DELAY,
            _ => backed_off.min(MAX_RECONNECT_DELAY),
        };
        own.max(self.retry.unwrap_or_default())
    }
}

pub enum Event {
    Message(Payload),
    /// Where an HTTP+SSE server takes messages.
    Endpoint(String),
}

pub struct EventStream {
    stream: SseByteStream<LocalBoxStream<'static, Result<Bytes, Diagnosis>>>,
    /// The bytes read since the last event.
    unfinished: Rc<RefCell<Reservation>>,
}

impl EventStream {
    pub fn new(response: Response, budget: &MemoryBudget) -> Self {
        let unfinished = Rc::new(RefCell::new(budget.empty_reservation()));
        let reserved = Rc::clone(&unfinished);
        let chunks = response.bytes_stream().then(|chunk| async {
            consume_budget().await;
            chunk
        });
        let mut utf8 = LossyUtf8::default();
        let counted = chunks.map(move |chunk| {
            let chunk = utf8.push(chunk.map_err(broken_connection)?);
            let mut reserved = reserved.borrow_mut();
            if reserved.bytes() > MAX_MESSAGE_BYTES + EVENT_SLACK_BYTES {
                return Err(too_large());
            }
            reserved.grow(chunk.len()).map(|()| chunk)
        });
        let stream = SseByteStream::new(counted.boxed_local());
        Self { stream, unfinished }
    }

    /// None when the server has ended the stream.
    pub async fn next(&mut self, cursor: &mut Cursor) -> Result<Option<Event>, Diagnosis> {
        while let Some(block) = self.stream.next().await {
            let block = block.map_err(stream_error)?;
            let reserved = self.unfinished.borrow_mut().take();
            cursor.events_seen += 1;
            cursor.retry = block.retry.map(Duration::from_millis).or(cursor.retry);
            if let Some(id) = block.id {
                cursor.last_id = Some(id).filter(|id| !id.is_empty());
            }
            let text = block.data.unwrap_or_default();
            match block.event.as_deref() {
                _ if text.len() > MAX_MESSAGE_BYTES => return Err(too_large()),
                _ if text.trim_ascii().is_empty() => {}
                None | Some("" | "message") => {
                    return Ok(Some(Event::Message(Payload::new(text, reserved))));
                }
                Some("endpoint") => return Ok(Some(Event::Endpoint(text))),
                // Such as the `ping` events that some servers keep a stream open with.
                Some(_) => {}
            }
        }
        Ok(None)
    }

    /// Lets a finished stream end by itself, which returns its connection to the pool.
    pub fn release(mut self) {
        tokio::task::spawn_local(tokio::time::timeout(DRAIN_TIMEOUT, async move {
            while let Some(Ok(_)) = self.stream.next().await {}
        }));
    }
}

fn stream_error(error: sse_stream::Error) -> Diagnosis {
    if let sse_stream::Error::Body(cause) = error
        && let Ok(diagnosis) = cause.downcast()
    {
        return *diagnosis;
    }
    Diagnosis::new(
        "bad-response",
        "the server's event stream cannot be read",
        "tell the server's author",
    )
}

fn too_large() -> Diagnosis {
    let mebibytes = MAX_MESSAGE_BYTES >> 20;
    let cause = format!("the server sent a message of over {mebibytes} MiB");
    Diagnosis::new("too-large", cause, "ask for less at a time")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reconnect_delay_grows_and_is_never_below_the_servers_retry() {
        let delays = |retry: Option<u64>| {
            let retry = retry.map(Duration::from_millis);
            let cursor = Cursor {
                retry,
                ..Cursor::default()
            };
            [0, 1, 2, 100].map(|failures| cursor.reconnect_delay(failures).as_millis())
        };
        assert_eq!(delays(None), [250, 500, 1000, 30_000]);
        assert_eq!(delays(Some(0)), [20, 500, 1000, 30_000]);
        assert_eq!(delays(Some(700)), [700, 700, 1000, 30_000]);
    }
}
