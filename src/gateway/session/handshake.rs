//! The host's phase in the `initialize` handshake, and its era and capabilities.

use super::method::Method;
use super::results::negotiated_version;
use crate::downstream::ClientHello;
use crate::protocol::Era;
use crate::protocol::capabilities::ClientCapabilities;
use crate::wire::{Json, Message};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    /// No request has told its capabilities.
    #[default]
    New,
    /// Its `initialize` is not answered yet.
    Initializing,
    /// The same, but it has gone on without waiting.
    Pipelining,
    AwaitingInitialized,
    /// It has sent `notifications/initialized`, or gone on without.
    Operating,
}

#[derive(Default)]
pub struct Handshake {
    phase: Phase,
    era: Era,
    capabilities: ClientCapabilities,
}

impl Handshake {
    /// Decides how servers' requests and notifications reach the host. Each request has its own era.
    pub fn era(&self) -> Era {
        self.era
    }

    #[inline]
    pub fn capabilities(&self) -> ClientCapabilities {
        self.capabilities
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Operating
    }

    /// Some clients insist on getting the result of `initialize` before anything else.
    pub fn awaits_result(&self) -> bool {
        matches!(self.phase, Phase::Initializing | Phase::Pipelining)
    }

    /// Returns a hello for the first request that tells the capabilities. `stated` is from `_meta`.
    pub fn on_request(
        &mut self,
        method: Method,
        era: Era,
        request: &Message<'_>,
        stated: Option<Json<'_>>,
    ) -> Option<ClientHello> {
        let capabilities = match method {
            Method::Discover | Method::Ping | Method::Unknown => return None,
            Method::Initialize => request.param("capabilities"),
            _ => stated,
        };
        let (capabilities, is_first) = (
            capabilities.unwrap_or(Json::EMPTY_OBJECT),
            self.phase == Phase::New,
        );
        if method == Method::Initialize || is_first {
            (self.era, self.capabilities) = (era, ClientCapabilities::of(capabilities));
        }
        self.phase = match (method, self.phase) {
            (Method::Initialize, Phase::Operating | Phase::Pipelining) => Phase::Pipelining,
            (Method::Initialize, _) => Phase::Initializing,
            (_, Phase::Initializing | Phase::Pipelining) => Phase::Pipelining,
            _ => Phase::Operating,
        };
        is_first.then(|| ClientHello::of_host(capabilities.raw(), era, negotiated_version(request)))
    }

    pub fn on_initialized(&mut self) {
        self.phase = match self.phase {
            Phase::Initializing => Phase::Pipelining,
            Phase::AwaitingInitialized => Phase::Operating,
            other => other,
        };
    }

    /// `initialize` is answered or cancelled.
    pub fn on_result(&mut self) {
        self.phase = match self.phase {
            Phase::Initializing => Phase::AwaitingInitialized,
            Phase::Pipelining => Phase::Operating,
            other => other,
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::message;

    fn request(handshake: &mut Handshake, method: Method) -> Option<ClientHello> {
        let params = json!({"capabilities": {"roots": {}}});
        let request = message(json!({"id": 1, "method": "any", "params": params}));
        handshake.on_request(method, Era::Legacy, &request, None)
    }

    #[test]
    fn only_the_first_request_with_capabilities_launches_the_servers() {
        let mut handshake = Handshake::default();
        assert!(request(&mut handshake, Method::Ping).is_none());
        let hello = request(&mut handshake, Method::Initialize).unwrap();
        assert_eq!(hello.capabilities(), r#"{"roots":{}}"#);
        assert!(request(&mut handshake, Method::Initialize).is_none());
    }

    #[test]
    fn it_is_over_after_the_result_and_the_notification_in_either_order() {
        let steps = [Handshake::on_result, Handshake::on_initialized];
        for [first, second] in [steps, [steps[1], steps[0]]] {
            let mut handshake = Handshake::default();
            request(&mut handshake, Method::Initialize);
            first(&mut handshake);
            assert!(!handshake.is_over());
            second(&mut handshake);
            assert!(handshake.is_over() && !handshake.awaits_result());
        }
    }
}
