//! The life of one link: a task for each line that the gateway writes, and the ending.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::budget::Held;
use super::driver::{Driver, Standing};
use super::endpoint::Endpoint;
use super::outgoing::Outgoing;
use super::session::Session;
use super::{call, exchange, keeper};
use crate::transport::{Ending, FarEnd, LinkEvent, Writer};
use crate::wire::{self, Json};

const QUEUED_LINES: usize = 16;
/// Notifications and replies under way. Beyond these, the gateway's lines are left unread.
const MAX_OPEN_NOTICES: usize = 128;
/// For the calls of a lost link to say what became of them.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_millis(200);
/// A host gives us 2 s between closing our input and SIGTERM.
const GOODBYE_TIMEOUT: Duration = Duration::from_millis(1500);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

struct Traffic {
    driver: Rc<Driver>,
    calls: JoinSet<u64>,
    open: HashMap<u64, AbortHandle>,
    notices: JoinSet<()>,
    keeper: JoinSet<()>,
    initialized: Option<oneshot::Sender<Outgoing>>,
}

pub async fn carry(endpoint: Endpoint, far_end: FarEnd) {
    let (lines, queued) = mpsc::channel(QUEUED_LINES);
    let mut writing = JoinSet::new();
    writing.spawn_local(write_lines(queued, far_end.writer));
    let driver = Rc::new(Driver::new(endpoint, lines, far_end.events.clone()));
    let mut traffic = Traffic {
        driver: Rc::clone(&driver),
        calls: JoinSet::new(),
        open: HashMap::new(),
        notices: JoinSet::new(),
        keeper: JoinSet::new(),
        initialized: None,
    };
    let mut input = BufReader::new(far_end.reader).lines();
    let mut stopped = far_end.stopped;
    loop {
        tokio::select! {
            biased;
            Some(done) = traffic.calls.join_next() => drop(done.map(|id| traffic.open.remove(&id))),
            Some(_) = traffic.notices.join_next() => {}
            Some(_) = traffic.keeper.join_next() => {
                if matches!(*driver.standing.borrow(), Standing::Lost(_)) {
                    break;
                }
            }
            line = input.next_line(), if traffic.notices.len() < MAX_OPEN_NOTICES => match line {
                Ok(Some(line)) => traffic.take(line),
                Ok(None) | Err(_) => break,
            },
            _ = &mut stopped => break,
        }
    }
    let standing = driver.standing.borrow().clone();
    match standing {
        Standing::Lost(why) => {
            let _ = timeout(LAST_WORDS_TIMEOUT, drain(&mut traffic.calls)).await;
            let ended = LinkEvent::Ended(Ending::Lost(why));
            let _ = far_end.events.send(ended).await;
        }
        Standing::Ready(session) | Standing::Greeted(session) => {
            let _ = timeout(GOODBYE_TIMEOUT, traffic.say_goodbye(&session)).await;
        }
        Standing::Greeting => {}
    }
    drop((traffic, writing));
    if let Some(bearer) = &driver.endpoint.bearer {
        let _ = timeout(REFRESH_TIMEOUT, bearer.settle()).await;
    }
}

impl Traffic {
    fn take(&mut self, line: String) {
        let Some(message) = Outgoing::parse(line) else {
            return;
        };
        let driver = Rc::clone(&self.driver);
        match (&*message.method, message.id) {
            ("initialize", Some(_)) => {
                let (sender, initialized) = oneshot::channel();
                self.initialized = Some(sender);
                driver.standing.send_replace(Standing::Greeting);
                self.keeper = JoinSet::new();
                let keeping = keeper::keep(driver, message, initialized);
                self.keeper.spawn_local(keeping);
            }
            (_, Some(id)) => {
                let call = self.calls.spawn_local(async move {
                    call::run(driver, message).await;
                    id
                });
                self.open.insert(id, call);
            }
            ("notifications/initialized", None) => {
                let _ = self.initialized.take().map(|keeper| keeper.send(message));
            }
            (method, None) => {
                if method == "notifications/cancelled"
                    && let Some(id) = message.param("requestId").and_then(Json::as_u64)
                    && let Some(call) = self.open.remove(&id)
                {
                    call.abort();
                }
                self.notices.spawn_local(notify(driver, message));
            }
        }
    }

    async fn say_goodbye(&mut self, session: &Session) {
        self.calls.abort_all();
        self.keeper.abort_all();
        drain(&mut self.notices).await;
        if session.id.get().is_some() && !session.has_expired() {
            let _ = self.driver.endpoint.delete(session.headers()).await;
        }
    }
}

/// Sends a notification, or a reply to one of the server's requests.
async fn notify(driver: Rc<Driver>, message: Outgoing) {
    let mut share = driver.budget.share();
    let session = match message.method.is_empty() {
        true => driver.asker(&message),
        false => driver.session().await.ok(),
    };
    let Some(session) = session.filter(|_| share.grow(message.body.len()).is_ok()) else {
        return;
    };
    // A modern server takes the closing of the request's stream as its cancellation.
    if message.method == "notifications/cancelled" && !session.is_legacy() {
        return;
    }
    if let Err(miss) = exchange::tell(&driver, &session, &message).await {
        if miss.is_expiry(&session) {
            return session.expire();
        }
        let (id, why) = (&driver.endpoint.id, miss.failure(&driver).why);
        match &*message.method {
            "" => tracing::warn!("{id}: an answer to the server's request was lost: {why}"),
            method => tracing::debug!("{id}: {method} was lost: {why}"),
        }
    }
}

/// The one writer, so that a cancelled task can never leave half a line.
async fn write_lines(mut queued: mpsc::Receiver<Held>, mut writer: Writer) -> std::io::Result<()> {
    while let Some(Held { text, share }) = queued.recv().await {
        writer.write_all(wire::compact(&text).as_bytes()).await?;
        writer.write_all(b"\n").await?;
        drop(share);
    }
    Ok(())
}

async fn drain<T: 'static>(tasks: &mut JoinSet<T>) {
    while tasks.join_next().await.is_some() {}
}
