//! One of the gateway's requests, and the few cases in which it may be sent again.

use std::rc::Rc;

use super::budget::Held;
use super::driver::Driver;
use super::exchange::{self, Miss};
use super::handshake::forgetful;
use super::network::{self, Failure};
use super::outgoing::Outgoing;
use super::session::Session;
use crate::diagnose::Diagnosis;
use crate::protocol::{code, compose, meta};
use crate::wire::{Json, Message, Splice};

const MAX_RELISTED_PAGES: usize = 100;

pub async fn run(driver: Rc<Driver>, request: Outgoing) {
    let mut outcome = tokio::select! {
        biased;
        outcome = answer(&driver, &request) => outcome,
        why = driver.loss() => Err(Failure::after_sending(why)),
    };
    // Some legacy servers hang up on a method that they do not know. That server can be reached,
    // and `initialize` is still worth trying.
    if request.method == "server/discover"
        && let Err(failure) = &mut outcome
        && failure.is_broken_connection()
    {
        failure.why.code = "bad-response".to_owned();
    }
    driver.conclude(&request, outcome).await;
}

async fn answer(driver: &Driver, request: &Outgoing) -> Result<Held, Failure> {
    let mut share = driver.budget.share();
    let counted = share.grow(request.body.len());
    counted.map_err(Failure::before_running)?;
    // A subscription stays open for good, and would never give its turn back.
    let _turn = match &*request.method {
        "subscriptions/listen" => None,
        _ if request.is_harmless() => None,
        _ => driver.turns.acquire().await.ok(),
    };
    let reply = send(driver, request).await?;
    if request.modern_version.is_none() {
        driver.replay.borrow_mut().observe(request, &reply.text);
        return Ok(reply);
    }
    match &*request.method {
        "tools/list" => Ok(learn_tools(driver, reply)),
        "tools/call" if is_header_mismatch(&reply) && relist(driver, request).await => {
            send(driver, request).await
        }
        _ => Ok(reply),
    }
}

/// Sends again, once, what the server has refused for its session, or what cannot do harm.
async fn send(driver: &Driver, request: &Outgoing) -> Result<Held, Failure> {
    let mut is_second_try = false;
    loop {
        let session = driver.session().await?;
        let miss = match exchange::ask(driver, &session, request).await {
            Ok(reply) => return Ok(reply),
            Err(miss) => miss,
        };
        if was_refused_for_session(driver, &session, request, &miss).await {
            session.expire();
            if is_second_try {
                let evidence = miss.failure(driver).why.evidence;
                return Err(Failure::before_running(forgetful().with_evidence(evidence)));
            }
        } else if miss.is_expiry(&session) {
            return miss.outcome(driver, request).map_err(own_failure);
        } else if is_second_try || !(request.is_harmless() && miss.is_broken_connection()) {
            return miss.outcome(driver, request);
        }
        is_second_try = true;
    }
}

/// A tool that has run can fail with a 404 too, or with a 400 that mentions some session of its
/// own. A `ping` tells the two apart, since only a forgotten session refuses that as well.
async fn was_refused_for_session(
    driver: &Driver,
    session: &Rc<Session>,
    request: &Outgoing,
    miss: &Miss,
) -> bool {
    let Some(id) = request.id.filter(|_| miss.is_expiry(session)) else {
        return false;
    };
    if request.is_harmless() {
        return true;
    }
    let Some(ping) = Outgoing::parse(compose::request(id, "ping", "{}")) else {
        return false;
    };
    let pinged = network::promptly(async { Ok(exchange::ask(driver, session, &ping).await) });
    matches!(pinged.await, Ok(Err(miss)) if miss.is_expiry(session))
}

/// A refusal on a session that still works came from the request's own handler.
fn own_failure(refusal: Failure) -> Failure {
    let why = Diagnosis::new(
        "http-error",
        "the server answered with an HTTP error instead of a reply",
        "check the arguments, and whether the call took effect",
    );
    Failure::after_sending(why.with_evidence(refusal.why.evidence))
}

fn learn_tools(driver: &Driver, mut reply: Held) -> Held {
    let mut mirrors = driver.mirrors.borrow_mut();
    if let Some(rest) = mirrors.learn(&driver.endpoint.id, &reply.text) {
        reply.text = rest;
    }
    reply
}

fn is_header_mismatch(reply: &Held) -> bool {
    let error = Message::parse(&reply.text)
        .ok()
        .and_then(|reply| reply.error);
    error.and_then(|error| error.get("code")?.as_i64()) == Some(code::HEADER_MISMATCH)
}

/// Reads the tools again, and says whether the call would now go with other headers.
async fn relist(driver: &Driver, call: &Outgoing) -> bool {
    let before = driver.mirrors.borrow().of(call);
    let mut cursor = None;
    for _ in 0..MAX_RELISTED_PAGES {
        let Some(request) = list_request(call, cursor.as_deref()) else {
            break;
        };
        let Ok(page) = send(driver, &request).await else {
            break;
        };
        let page = learn_tools(driver, page);
        let next = Json::parse(&page.text).and_then(|page| page.at(&["result", "nextCursor"]));
        match next.filter(|next| next.is_string()) {
            Some(next) => cursor = Some(next.raw().to_owned()),
            None => break,
        }
    }
    let has_changed = driver.mirrors.borrow().of(call) != before;
    if has_changed {
        driver.announce_changes().await;
    }
    has_changed
}

/// Under the call's own id, which is free while the call is not with the server.
fn list_request(call: &Outgoing, cursor: Option<&str>) -> Option<Outgoing> {
    let call_meta = call.param("_meta")?;
    let mut own_meta = Splice::new(call_meta.raw());
    own_meta.remove(call_meta, &[meta::PROGRESS_TOKEN]);
    let cursor = cursor.map(|cursor| format!(r#""cursor":{cursor},"#));
    let (cursor, own_meta) = (cursor.unwrap_or_default(), own_meta.finish());
    let params = format!(r#"{{{cursor}"_meta":{own_meta}}}"#);
    Outgoing::parse(compose::request(call.id?, "tools/list", params))
}
