//! Reads every page of a server's lists.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashSet;
use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::pending::Reply;
use super::state::Connection;
use crate::catalog::{Kind, Listing};
use crate::diagnose::{Diagnosis, Retry};
use crate::protocol::{Era, code};
use crate::wire::{Json, MAX_MESSAGE_BYTES};

const MAX_ITEMS: usize = 10_000;
/// How long the other lists may lag behind the tools. Some servers never answer a method that
/// they declare but lack.
const MAX_LAG: Duration = Duration::from_secs(3);
/// Keeps the arithmetic on a server's `ttlMs` in range.
const MAX_TTL: Duration = Duration::from_secs(365 * 24 * 3600);

/// One whole list.
#[derive(Default)]
pub struct List {
    pub items: Vec<String>,
    /// When a modern server's list stops being fresh.
    pub expires: Option<Instant>,
}

pub async fn list_all(connection: &Rc<Connection>) -> Result<Listing, Diagnosis> {
    let mut listing = empty_listing(connection);
    for (kind, list) in first_lists(connection).await? {
        listing.set(kind, list.unwrap_or_default().items);
    }
    Ok(listing)
}

/// Has only the instructions.
pub fn empty_listing(connection: &Connection) -> Listing {
    let mut listing = Listing::default();
    listing.instructions = connection.initialize_result().instructions.clone();
    listing
}

/// All the lists at once, with `None` for one that lags. Only the tools must succeed.
pub async fn first_lists(
    connection: &Rc<Connection>,
) -> Result<Vec<(Kind, Option<List>)>, Diagnosis> {
    let tools_are_in = watch::Sender::new(false);
    let read = async |kind: Kind| {
        if kind == Kind::Tools {
            let tools = read_list(connection, kind).await;
            tools_are_in.send_replace(true);
            return Ok((kind, Some(tools?)));
        }
        let lagging = async {
            let _ = tools_are_in.subscribe().wait_for(|are_in| *are_in).await;
            sleep(MAX_LAG).await;
        };
        tokio::select! {
            biased;
            list = read_list(connection, kind) => match list {
                Ok(list) => Ok((kind, Some(list))),
                Err(why) if !connection.is_open() => Err(why),
                Err(why) => {
                    connection.context().report(connection.server_id(), &why);
                    Ok((kind, Some(List::default())))
                }
            },
            () = lagging => Ok((kind, None)),
        }
    };
    join_all(Kind::ALL.into_iter().map(read))
        .await
        .into_iter()
        .collect()
}

pub async fn read_list(connection: &Rc<Connection>, kind: Kind) -> Result<List, Diagnosis> {
    match is_declared(connection, kind) {
        true => read_pages(connection, kind.method(), kind.field()).await,
        false => Ok(List::default()),
    }
}

/// The items under `field` on every page. A server that lacks the method has none.
pub async fn read_pages(
    connection: &Rc<Connection>,
    method: &str,
    field: &str,
) -> Result<List, Diagnosis> {
    let mut list = List::default();
    let hasher = foldhash::quality::RandomState::default();
    let (mut cursors, mut seen) = (HashSet::default(), HashSet::default());
    let (mut params, mut bytes) = ("{}".to_owned(), 0);
    loop {
        let text = match connection.request(method, &params).await? {
            Reply::Error(error) if lacks_method(&error) => return Ok(list),
            reply => reply.into_result(method)?,
        };
        let page = Json::parse(&text).unwrap_or(Json::EMPTY_OBJECT);
        // A server that repeats a cursor repeats its page, which must not count twice.
        for item in page.get(field).into_iter().flat_map(Json::items) {
            if list.items.len() <= MAX_ITEMS && seen.insert(hasher.hash_one(item.raw())) {
                bytes += item.raw().len();
                list.items.push(item.to_string());
            }
        }
        if list.items.len().max(cursors.len()) > MAX_ITEMS || bytes > MAX_MESSAGE_BYTES {
            return Err(too_long(method));
        }
        if connection.era() == Era::Modern {
            let ttl = Duration::from_millis(page.get("ttlMs").and_then(Json::as_u64).unwrap_or(0));
            let expires = Instant::now() + ttl.min(MAX_TTL);
            list.expires = Some(list.expires.map_or(expires, |earlier| earlier.min(expires)));
        }
        match page.get("nextCursor").filter(|cursor| !cursor.is_null()) {
            Some(cursor) if cursors.insert(hasher.hash_one(cursor.raw())) => {
                params = format!(r#"{{"cursor":{cursor}}}"#);
            }
            _ => return Ok(list),
        }
    }
}

fn is_declared(connection: &Connection, kind: Kind) -> bool {
    let declares = |capability: &str| connection.declares(&[capability]);
    match kind {
        // A server that declares nothing at all has most likely forgotten to.
        Kind::Tools => declares("tools") || !(declares("prompts") || declares("resources")),
        Kind::Prompts => declares("prompts"),
        Kind::Resources | Kind::Templates => declares("resources"),
    }
}

fn lacks_method(error: &str) -> bool {
    Json::parse(error).and_then(|error| error.get("code")?.as_i64()) == Some(code::METHOD_NOT_FOUND)
}

fn too_long(method: &str) -> Diagnosis {
    let cause = format!("its {method} is past the limit of 10,000 items or 64 MiB");
    let hint = "use the server's own options to make it offer less";
    Diagnosis::new("list-too-long", cause, hint).with_retry(Retry::Never)
}
