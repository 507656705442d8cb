//! The gateway's requests, and the few cases in which one may be sent again.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::Semaphore;

use super::client::{Endpoint, Failure, Payload, failure};
use super::exchange;
use super::inbound::Inbound;
use super::outgoing::Outgoing;
use super::request_headers::ParamHeaders;
use super::session::Session;
use super::session_state::SharedState;
use crate::diagnose::{Diagnosis, catch_panic};
use crate::protocol::{code, compose, meta};
use crate::wire::{Json, Message, Splice};

/// Each takes a connection unless the server speaks HTTP/2. Further calls wait.
const MAX_CONCURRENT_CALLS: usize = 128;
const MAX_RELISTED_PAGES: usize = 100;

pub struct Caller {
    endpoint: Rc<Endpoint>,
    inbound: Rc<Inbound>,
    state: SharedState,
    permits: Semaphore,
    param_headers: RefCell<ParamHeaders>,
}

impl Caller {
    pub fn new(endpoint: &Rc<Endpoint>, inbound: &Rc<Inbound>, state: &SharedState) -> Self {
        Self {
            endpoint: Rc::clone(endpoint),
            inbound: Rc::clone(inbound),
            state: state.clone(),
            permits: Semaphore::new(MAX_CONCURRENT_CALLS),
            param_headers: RefCell::default(),
        }
    }

    /// Ends by giving the gateway a reply or a failure, even after a panic.
    pub async fn call(&self, mut request: Outgoing) {
        let mut outcome = tokio::select! {
            biased;
            caught = catch_panic(self.fetch_reply(&mut request)) => match caught {
                Ok(outcome) => outcome,
                Err(why) => return self.inbound.fail(request.id(), why).await,
            },
            why = self.state.lost() => Err(Failure::after_sending(why)),
        };
        // Some legacy servers hang up on a method that they do not know. That server can be
        // reached, and `initialize` is still worth trying.
        if request.method == "server/discover"
            && let Err(failure) = &mut outcome
            && failure.is_broken_connection()
        {
            failure.why.code = "bad-response".to_owned();
        }
        self.inbound.complete(&request, outcome).await;
    }

    async fn fetch_reply(&self, request: &mut Outgoing) -> Result<Payload, Failure> {
        let reservation = self.endpoint.budget().reserve(request.body.len());
        let _reservation = reservation.map_err(Failure::before_running)?;
        // A subscription stays open for good, and would never return its permit.
        let _permit = match request.method == "subscriptions/listen" || request.is_idempotent() {
            true => None,
            false => self.permits.acquire().await.ok(),
        };
        let reply = self.send(request).await?;
        match &*request.method {
            _ if request.modern_version.is_none() => Ok(reply),
            "tools/list" => Ok(self.learn_tools(reply)),
            "tools/call" if is_header_mismatch(&reply) && self.relist(request).await => {
                self.send(request).await
            }
            _ => Ok(reply),
        }
    }

    /// Retries once if the session had expired, or if an idempotent request lost its connection.
    async fn send(&self, request: &mut Outgoing) -> Result<Payload, Failure> {
        request.param_headers = self.param_headers.borrow().of(request);
        let mut is_retry = false;
        loop {
            let session = self.state.ready().await?;
            let error = match exchange::request(&self.inbound, &session, request).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if session.is_expiry(&error) {
                let (is_idempotent, was_accepted) = (request.is_idempotent(), error.was_accepted());
                if (was_accepted || !is_idempotent)
                    && !self.ping_confirms_expiry(&session, request).await
                {
                    return error.into_reply(request.id()).map_err(handler_failure);
                }
                session.expire();
                // The session may have ended while the call ran.
                if was_accepted && !is_idempotent {
                    return Err(expired_during_call(error.into()));
                }
                if is_retry {
                    return Err(failure::session_lost(Failure::from(error).why.evidence));
                }
            } else if is_retry || !(request.is_idempotent() && error.is_broken_connection()) {
                return error.into_reply(request.id());
            }
            is_retry = true;
        }
    }

    /// A tool that has run can fail with a 404 too, or with an error that mentions some session of
    /// its own. A `ping` tells the two apart, since only an expired session refuses that as well.
    async fn ping_confirms_expiry(&self, session: &Rc<Session>, refused: &Outgoing) -> bool {
        let ping = Outgoing::request(refused.id(), "ping", "{}");
        let outcome = failure::with_timeout(exchange::request(&self.inbound, session, &ping));
        outcome.await.is_err_and(|error| session.is_expiry(&error))
    }

    fn learn_tools(&self, mut reply: Payload) -> Payload {
        let mut param_headers = self.param_headers.borrow_mut();
        if let Some(valid) = param_headers.learn(self.endpoint.id(), &reply.text) {
            reply.text = valid;
        }
        reply
    }

    /// Reads the tools again, and says whether the call would now go with other headers.
    async fn relist(&self, call: &Outgoing) -> bool {
        let before = self.param_headers.borrow().of(call);
        let mut cursor = None;
        for _ in 0..MAX_RELISTED_PAGES {
            let Some(mut request) = list_request(call, cursor.as_deref()) else {
                break;
            };
            let Ok(page) = self.send(&mut request).await else {
                break;
            };
            let page = self.learn_tools(page);
            let next = Json::parse(&page.text).and_then(|page| page.at(&["result", "nextCursor"]));
            match next.filter(|next| next.is_string()) {
                Some(next) => cursor = Some(next.raw().to_owned()),
                None => break,
            }
        }
        let has_changed = self.param_headers.borrow().of(call) != before;
        if has_changed {
            self.inbound.notify_lists_changed().await;
        }
        has_changed
    }
}

/// An HTTP error on a session that still works came from the request's own handler.
fn handler_failure(refusal: Failure) -> Failure {
    let why = Diagnosis::new(
        "http-error",
        "the server answered with an HTTP error instead of a reply",
        "check the arguments, and whether the call took effect",
    );
    Failure::after_sending(why.with_evidence(refusal.why.evidence))
}

fn expired_during_call(refusal: Failure) -> Failure {
    let why = Diagnosis::new(
        "session-lost",
        "the server has forgotten the session",
        "a new one is being opened; check whether the call took effect, then try again",
    );
    Failure::after_sending(why.with_evidence(refusal.why.evidence))
}

fn is_header_mismatch(reply: &Payload) -> bool {
    let reply = Message::parse(&reply.text).ok();
    reply.and_then(|reply| reply.error?.get("code")?.as_i64()) == Some(code::HEADER_MISMATCH)
}

/// Uses the call's own id, which is free while the call is not with the server.
fn list_request(call: &Outgoing, cursor: Option<&str>) -> Option<Outgoing> {
    let call_meta = call.param("_meta")?;
    let mut own_meta = Splice::new(call_meta.raw());
    own_meta.remove(call_meta, &[meta::PROGRESS_TOKEN]);
    let cursor = cursor.map(|cursor| format!(r#""cursor":{cursor},"#));
    let (cursor, own_meta) = (cursor.unwrap_or_default(), own_meta.finish());
    let params = format!(r#"{{{cursor}"_meta":{own_meta}}}"#);
    Outgoing::parse(compose::request(call.id(), "tools/list", params))
}

#[cfg(test)]
mod tests {
    use super::super::session_state::SessionState;
    use super::super::testing::{Gateway, idle_session, outgoing};
    use super::*;
    use crate::protocol::ids::OutgoingId;
    use crate::transport::LinkEvent;

    async fn failure_of(method: &str, caller: &Caller, gateway: &mut Gateway) -> Diagnosis {
        let request = Outgoing::request(OutgoingId(7), method, "{}");
        caller.call(request).await;
        match gateway.events.try_recv() {
            Ok(LinkEvent::Failed {
                id: OutgoingId(7),
                why,
            }) => why,
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn a_panic_fails_the_call_and_leaves_the_link_alone() {
        let (mut gateway, session) = (Gateway::new(), idle_session().await);
        let state = SharedState::new(SessionState::Ready(Rc::clone(&session)));
        let caller = Caller::new(session.endpoint(), &gateway.inbound, &state);
        // Makes the call's own borrow panic.
        std::mem::forget(caller.param_headers.borrow_mut());
        let why = failure_of("tools/call", &caller, &mut gateway).await;
        assert_eq!(why.code, "internal-error");
        assert!(matches!(state.get(), SessionState::Ready(_)));
    }

    #[tokio::test]
    async fn only_a_request_with_side_effects_is_told_whether_it_ran() {
        let (mut gateway, session) = (Gateway::new(), idle_session().await);
        let state = SharedState::new(SessionState::Lost(Diagnosis::new("code", "lost", "hint")));
        let caller = Caller::new(session.endpoint(), &gateway.inbound, &state);
        for (method, cause) in [
            ("tools/list", "lost"),
            ("tools/call", "lost; the request did not run"),
        ] {
            assert_eq!(failure_of(method, &caller, &mut gateway).await.cause, cause);
        }
    }

    #[test]
    fn a_relisting_has_the_calls_id_and_meta_but_no_progress_token() {
        let params = r#"{"name":"a","_meta":{"progressToken":1,"k":2}}"#;
        let call = outgoing(compose::request(7, "tools/call", params));
        let expected = compose::request(7, "tools/list", r#"{"cursor":"c","_meta":{"k":2}}"#);
        assert_eq!(list_request(&call, Some(r#""c""#)).unwrap().body, expected);
    }
}
