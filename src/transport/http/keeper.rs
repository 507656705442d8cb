//! Keeps a legacy session alive: when the server forgets one, the next takes its place unseen.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::driver::{Driver, Standing};
use super::exchange;
use super::handshake::{self, Opened};
use super::network::{self, Failure};
use super::outgoing::Outgoing;
use super::session::Session;
use crate::config::RemoteKind;
use crate::diagnose::Diagnosis;
use crate::wire::{Json, Message};

/// More renewals than this in a minute end the link, so that the supervisor backs off.
const MAX_RENEWALS: usize = 8;
const RENEWAL_WINDOW: Duration = Duration::from_secs(60);
const CONCURRENT_REPLAYS: usize = 8;

/// The requests that built up the session's state on the server.
#[derive(Default)]
pub struct Replay {
    log_level: Option<Outgoing>,
    subscriptions: BTreeMap<String, Outgoing>,
}

impl Replay {
    pub fn observe(&mut self, request: &Outgoing, reply: &str) {
        let succeeded = || Message::parse(reply).is_ok_and(|reply| reply.error.is_none());
        let uri = || Some(request.param("uri").and_then(Json::as_str)?.into_owned());
        match &*request.method {
            "logging/setLevel" if succeeded() => self.log_level = Some(request.clone()),
            "resources/subscribe" if succeeded() => {
                self.subscriptions
                    .extend(uri().map(|uri| (uri, request.clone())));
            }
            "resources/unsubscribe" => drop(self.subscriptions.remove(&uri().unwrap_or_default())),
            _ => {}
        }
    }

    fn requests(&self) -> Vec<Outgoing> {
        let all = self.log_level.iter().chain(self.subscriptions.values());
        all.cloned().collect()
    }
}

/// Serves the gateway's `initialize`, and from then on renews the session whenever it expires.
pub async fn keep(
    driver: Rc<Driver>,
    initialize: Outgoing,
    initialized: oneshot::Receiver<Outgoing>,
) {
    let mut opening = handshake::open(&driver, &initialize, driver.endpoint.kind).await;
    if matches!(&opening, Err(miss) if miss.is_broken_connection()) {
        opening = handshake::open(&driver, &initialize, driver.endpoint.kind).await;
    }
    let (opened, outcome) = match opening {
        Ok((opened, reply)) => (opened, Ok(reply)),
        Err(miss) => (Opened::default(), miss.outcome(&driver, &initialize)),
    };
    let is_greeted = opened.session.is_legacy();
    driver.standing.send_replace(match is_greeted {
        true => Standing::Greeted(Rc::clone(&opened.session)),
        false => Standing::Ready(Rc::default()),
    });
    driver.conclude(&initialize, outcome).await;
    if is_greeted && let Ok(initialized) = initialized.await {
        let Err(failure) = serve(&driver, opened, &initialize, &initialized).await;
        driver.standing.send_replace(Standing::Lost(failure.why));
    }
}

async fn serve(
    driver: &Rc<Driver>,
    mut opened: Opened,
    initialize: &Outgoing,
    initialized: &Outgoing,
) -> Result<std::convert::Infallible, Failure> {
    handshake::finish(driver, &mut opened, initialized).await?;
    let mut renewals: VecDeque<Instant> = VecDeque::new();
    loop {
        let session = Rc::clone(&opened.session);
        driver
            .standing
            .send_replace(Standing::Ready(session.clone()));
        if !renewals.is_empty() {
            driver.announce_changes().await;
        }
        session.expiry().await;
        drop(opened);
        driver.withdraw_questions().await;

        renewals.retain(|when| when.elapsed() < RENEWAL_WINDOW);
        if renewals.len() == MAX_RENEWALS {
            return Err(Failure::before_running(handshake::forgetful()));
        }
        renewals.push_back(Instant::now());
        tracing::debug!(
            "{}: the session has ended; opening another",
            driver.endpoint.id
        );
        opened = network::promptly(renew(driver, &session, initialize, initialized)).await?;
    }
}

/// The replayed requests keep their ids, which the new session has not seen.
async fn renew(
    driver: &Rc<Driver>,
    old: &Session,
    initialize: &Outgoing,
    initialized: &Outgoing,
) -> Result<Opened, Failure> {
    let kind = old.sse_endpoint.as_ref().map(|_| RemoteKind::Sse);
    let opening = handshake::open(driver, initialize, kind.or(driver.endpoint.kind)).await;
    let (mut opened, _) = opening.map_err(|miss| miss.failure(driver))?;
    if opened.session.version != old.version {
        return Err(Failure::before_running(Diagnosis::new(
            "session-lost",
            "the server has restarted with another version of the protocol",
            "try again in a moment",
        )));
    }
    handshake::finish(driver, &mut opened, initialized).await?;
    let (requests, session) = (driver.replay.borrow().requests(), &opened.session);
    // A subscription that the server no longer takes is no reason to lose the rest.
    futures::stream::iter(requests)
        .for_each_concurrent(CONCURRENT_REPLAYS, |request| async move {
            let _ = exchange::ask(driver, session, &request).await;
        })
        .await;
    Ok(opened)
}
