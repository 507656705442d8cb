//! The way from the server's streams to the gateway, and the table of the server's open requests.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::{mpsc, oneshot};

use super::client::{Failure, Payload};
use super::outgoing::Outgoing;
use super::session::Session;
use crate::diagnose::Diagnosis;
use crate::protocol::ids::OutgoingId;
use crate::protocol::{OpenRequests, compose};
use crate::transport::LinkEvent;
use crate::wire::{Id, Json, Message};

pub struct Inbound {
    lines: mpsc::Sender<Payload>,
    events: mpsc::Sender<LinkEvent>,
    /// Sampling, elicitation and roots requests, each with the session that its reply must go to.
    server_requests: RefCell<OpenRequests<Rc<Session>>>,
}

impl Inbound {
    pub fn new(lines: mpsc::Sender<Payload>, events: mpsc::Sender<LinkEvent>) -> Self {
        Self {
            lines,
            events,
            server_requests: RefCell::default(),
        }
    }

    /// Takes in a message or a batch. The reply to the request `own` is returned, not forwarded.
    pub async fn receive(
        &self,
        session: &Rc<Session>,
        payload: Payload,
        own: Option<OutgoingId>,
    ) -> Option<Payload> {
        let is_batch = payload.text.trim_ascii_start().starts_with('[');
        let Some(batch) = is_batch.then(|| Json::parse(&payload.text)).flatten() else {
            return self.receive_one(session, payload, own).await;
        };
        let mut own_reply = None;
        for item in batch.items() {
            let item = Payload::uncounted(item.raw().to_owned());
            own_reply = own_reply.or(self.receive_one(session, item, own).await);
        }
        own_reply
    }

    async fn receive_one(
        &self,
        session: &Rc<Session>,
        payload: Payload,
        own: Option<OutgoingId>,
    ) -> Option<Payload> {
        // Text that is not a message is forwarded too: the gateway treats it as a child's noise.
        let message = Message::parse(&payload.text).ok();
        let unclaimed = match message.as_ref().and_then(reply_id) {
            Some(id) if own == Some(id) => return Some(payload),
            Some(id) => session.deliver_reply(id, payload).err()?,
            None if message.is_none_or(|message| self.admit(session, &message)) => payload,
            None => return None,
        };
        self.forward(unclaimed).await;
        None
    }

    /// Tracks the server's requests. False for one that is dropped, as it could not be answered.
    fn admit(&self, session: &Rc<Session>, message: &Message) -> bool {
        let mut open = self.server_requests.borrow_mut();
        match message.method.and(message.id) {
            Some(_) if open.is_full() || session.has_expired() => return false,
            Some(id) => open.insert(Id::new(id), Rc::clone(session), 0),
            None if message.method_name() == "notifications/cancelled" => {
                if let Some(id) = message.param("requestId") {
                    open.remove(&Id::new(id), |_| true);
                }
            }
            None => {}
        }
        true
    }

    /// Closes the server request that `reply` answers, and returns the session that made it.
    pub fn close_server_request(&self, reply: &Outgoing) -> Option<Rc<Session>> {
        let id = Id::new(reply.message()?.id?);
        self.server_requests.borrow_mut().remove(&id, |_| true)
    }

    /// A new session numbers its requests from the start again. A late reply to an old request,
    /// such as the user's consent, must not be taken for the reply to a new one.
    pub async fn cancel_server_requests(&self) {
        for (id, _) in self.server_requests.take().into_entries() {
            let line = compose::cancellation(id, "the session has ended");
            self.forward(Payload::uncounted(line)).await;
        }
    }

    /// Makes the gateway read the lists again, when we may have missed a change.
    pub async fn notify_lists_changed(&self) {
        for kind in ["tools", "prompts", "resources"] {
            let line = compose::notification(&format!("notifications/{kind}/list_changed"), "{}");
            self.forward(Payload::uncounted(line)).await;
        }
    }

    /// Reports a renewal, and returns the requests that restore the log level and subscriptions.
    pub async fn session_renewed(&self) -> Vec<Outgoing> {
        let (sender, lines) = oneshot::channel();
        let _ = self.events.send(LinkEvent::SessionRenewed(sender)).await;
        let lines = lines.await.unwrap_or_default();
        lines.into_iter().filter_map(Outgoing::parse).collect()
    }

    /// Gives the gateway the reply to its request, or the reason why there is none.
    pub async fn complete(&self, request: &Outgoing, outcome: Result<Payload, Failure>) {
        match outcome {
            Ok(reply) => self.forward(reply).await,
            Err(failure) if request.is_idempotent() => self.fail(request.id(), failure.why).await,
            Err(failure) => self.fail(request.id(), failure.for_call()).await,
        }
    }

    pub async fn fail(&self, id: OutgoingId, why: Diagnosis) {
        let _ = self.events.send(LinkEvent::Failed { id, why }).await;
    }

    /// Waits while the gateway is not reading, which in turn stops us reading the server.
    async fn forward(&self, message: Payload) {
        let _ = self.lines.send(message).await;
    }
}

/// The request of ours that this message answers.
pub fn reply_id(message: &Message) -> Option<OutgoingId> {
    let id = message.id.filter(|_| message.method.is_none())?;
    id.as_u64().map(OutgoingId)
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Gateway, idle_session, outgoing};
    use super::*;
    use crate::protocol::MAX_OPEN_REQUESTS;

    async fn receive(gateway: &Gateway, session: &Rc<Session>, text: String) {
        let payload = Payload::uncounted(text);
        assert!(
            gateway
                .inbound
                .receive(session, payload, None)
                .await
                .is_none()
        );
    }

    fn roots_request(id: usize) -> String {
        compose::request(id, "roots/list", "{}")
    }

    #[tokio::test]
    async fn each_item_of_a_batch_goes_to_whoever_waits_for_it() {
        let (mut gateway, session) = (Gateway::new(), idle_session().await);
        let [own, other, unclaimed] = [1, 2, 3].map(|id| compose::result(id, "{}"));
        let waiting = session.expect_reply(OutgoingId(2));
        let batch = Payload::uncounted(format!("[{own},{other},{unclaimed}]"));
        let reply = gateway
            .inbound
            .receive(&session, batch, Some(OutgoingId(1)));
        assert_eq!(reply.await.unwrap().text, own);
        assert_eq!(waiting.await.unwrap().text, other);
        assert_eq!(gateway.lines(), [unclaimed]);
    }

    #[tokio::test]
    async fn a_server_request_is_open_until_it_is_answered_or_cancelled() {
        let (mut gateway, session) = (Gateway::new(), idle_session().await);
        for id in 1..=3 {
            receive(&gateway, &session, roots_request(id)).await;
        }
        receive(&gateway, &session, compose::cancellation(2, "no need")).await;
        assert_eq!(gateway.lines().len(), 4);
        let inbound = Rc::clone(&gateway.inbound);
        let close = |id| inbound.close_server_request(&outgoing(compose::result(id, "{}")));
        assert!(Rc::ptr_eq(&close(1).unwrap(), &session));
        inbound.cancel_server_requests().await;
        let cancellation = compose::cancellation(3, "the session has ended");
        assert_eq!(gateway.lines(), [cancellation]);
        assert!([1, 2, 3].into_iter().all(|id| close(id).is_none()));
    }

    #[tokio::test]
    async fn a_server_request_is_dropped_after_expiry_or_past_the_limit() {
        let (mut gateway, expired) = (Gateway::new(), idle_session().await);
        expired.expire();
        receive(&gateway, &expired, roots_request(0)).await;
        assert!(gateway.lines().is_empty());
        let session = idle_session().await;
        for id in 0..=MAX_OPEN_REQUESTS {
            receive(&gateway, &session, roots_request(id)).await;
            assert_eq!(gateway.lines().is_empty(), id == MAX_OPEN_REQUESTS);
        }
    }

    #[tokio::test]
    async fn a_renewal_replays_what_the_gateway_sends_and_nothing_if_it_declines() {
        let mut gateway = Gateway::new();
        let line = compose::request(9, "logging/setLevel", "{}");
        for (answer, expected) in [(Some(vec![line]), 1), (None, 0)] {
            let respond = async {
                let Some(LinkEvent::SessionRenewed(sender)) = gateway.events.recv().await else {
                    panic!("no renewal was reported");
                };
                answer.map(|lines| sender.send(lines))
            };
            let (replay, _) = tokio::join!(gateway.inbound.session_renewed(), respond);
            assert_eq!(replay.len(), expected);
        }
    }
}
