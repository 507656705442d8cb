//! Reads a response's body, whole or as server-sent events, within the limits.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::SseByteStream;

use super::budget::{Budget, Held, Share};
use super::network;
use crate::diagnose::Diagnosis;
use crate::wire::MAX_MESSAGE_BYTES;

pub const EVENT_STREAM: &str = "text/event-stream";
/// Room beside an event's data for its other fields, and for the rest of the last read.
const EVENT_SLACK_BYTES: usize = 1024 * 1024;
const MAX_ERROR_BODY_BYTES: usize = 256 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

pub fn has_type(response: &Response, media_type: &str) -> bool {
    let value = response.headers().get(CONTENT_TYPE);
    let value = value.and_then(|value| value.to_str().ok());
    let essence = value.and_then(|value| value.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(media_type))
}

pub async fn whole(mut response: Response, budget: &Budget) -> Result<Held, Diagnosis> {
    let (mut bytes, mut share) = (Vec::new(), budget.share());
    while let Some(chunk) = response.chunk().await.map_err(network::broken)? {
        if bytes.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }
        share.grow(chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    let text = text_of(bytes);
    Ok(Held { text, share })
}

/// As much of an error's body as is worth having.
pub async fn start(mut response: Response) -> String {
    let mut bytes = Vec::new();
    let _ = tokio::time::timeout(ERROR_BODY_TIMEOUT, async {
        while bytes.len() < MAX_ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            bytes.extend_from_slice(&chunk);
        }
    })
    .await;
    text_of(bytes)
}

fn text_of(bytes: Vec<u8>) -> String {
    let mut text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    // Some .NET servers write a byte order mark.
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    text
}

/// Where a stream stands, across reconnections.
#[derive(Default)]
pub struct Cursor {
    pub last_id: Option<String>,
    /// The pause that the server asked for before a reconnection.
    pub retry: Option<Duration>,
    pub events_seen: u64,
}

pub enum Event {
    Message(Held),
    /// Where an HTTP+SSE server takes messages.
    Endpoint(String),
}

pub struct Events {
    stream: SseByteStream<LocalBoxStream<'static, Result<Bytes, Diagnosis>>>,
    /// The bytes read since the last event.
    unfinished: Rc<RefCell<Share>>,
}

impl Events {
    pub fn new(response: Response, budget: &Budget) -> Self {
        let unfinished = Rc::new(RefCell::new(budget.share()));
        let share = Rc::clone(&unfinished);
        let counted = response.bytes_stream().map(move |chunk| {
            let (chunk, mut share) = (chunk.map_err(network::broken)?, share.borrow_mut());
            if share.bytes() > MAX_MESSAGE_BYTES + EVENT_SLACK_BYTES {
                return Err(too_large());
            }
            share.grow(chunk.len()).map(|()| chunk)
        });
        let stream = SseByteStream::new(counted.boxed_local());
        Self { stream, unfinished }
    }

    /// None when the server has ended the stream.
    pub async fn next(&mut self, cursor: &mut Cursor) -> Result<Option<Event>, Diagnosis> {
        while let Some(block) = self.stream.next().await {
            let block = block.map_err(undecodable)?;
            let share = self.unfinished.borrow_mut().take();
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
                    return Ok(Some(Event::Message(Held { text, share })));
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

fn undecodable(error: sse_stream::Error) -> Diagnosis {
    if let sse_stream::Error::Body(cause) = error
        && let Ok(diagnosis) = cause.downcast()
    {
        return *diagnosis;
    }
    Diagnosis::new(
        "bad-response",
        "the server's event stream is not UTF-8",
        "tell the server's author",
    )
}

fn too_large() -> Diagnosis {
    Diagnosis::new(
        "too-large",
        format!(
            "the server sent a message of over {} MiB",
            MAX_MESSAGE_BYTES >> 20
        ),
        "ask for less at a time",
    )
}
