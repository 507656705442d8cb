//! The `requestState` of a stateless host's calls that need a yes. It is a random name for an entry
//! here, so it cannot be forged; the entry serves once, and only the call that it was made for.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::Tool;
use super::arguments::{Digest, digest};
use crate::protocol::MAX_OPEN_REQUESTS;
use crate::wire::{Json, MAX_MESSAGE_BYTES, Message};

const PREFIX: &str = "trunkline.confirm.";
const EXPIRY: Duration = Duration::from_secs(3600);

/// A call between `input_required` and its retry.
pub struct Pending {
    pub tool: Tool,
    pub digest: Digest,
    /// The one that ours stands in for, as JSON.
    pub request_state: Option<String>,
    pub round: Round,
}

pub enum Round {
    /// We have asked. With the answers that the call had for its server, as JSON.
    Question { input_responses: Option<String> },
    /// The user has said yes, and then the server has asked for input of its own.
    ServerInput,
}

impl Pending {
    fn bytes(&self) -> usize {
        let responses = match &self.round {
            Round::Question { input_responses } => input_responses.as_ref(),
            Round::ServerInput => None,
        };
        let texts = self.request_state.iter().chain(responses);
        texts.map(String::len).sum()
    }
}

/// Oldest first. A host need never come back, so the oldest make room.
#[derive(Default)]
pub struct RequestStates(VecDeque<(String, Instant, Pending)>);

impl RequestStates {
    pub fn is_ours(state: Json<'_>) -> bool {
        state.as_str().is_some_and(|text| text.starts_with(PREFIX))
    }

    pub fn issue(&mut self, pending: Pending) -> String {
        let mut bytes: usize = self.0.iter().map(|(.., held)| held.bytes()).sum();
        while (self.0.len() >= MAX_OPEN_REQUESTS || bytes > MAX_MESSAGE_BYTES)
            && let Some((.., oldest)) = self.0.pop_front()
        {
            bytes -= oldest.bytes();
        }
        let mut random = [0_u8; 16];
        getrandom::fill(&mut random).expect("the system has a source of randomness");
        let state = format!("{PREFIX}{}", hex::encode(random));
        (self.0).push_back((state.clone(), Instant::now() + EXPIRY, pending));
        state
    }

    /// A state that comes with another call is used up too.
    pub fn take(&mut self, retry: &Message<'_>) -> Option<Pending> {
        let state = retry.request_state?.as_str()?;
        let position = self.0.iter().position(|(own, ..)| *own == state)?;
        let (_, expires, pending) = self.0.remove(position)?;
        (Instant::now() < expires && pending.digest == digest(retry)).then_some(pending)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::message;

    fn call(state: &str) -> Message<'static> {
        let params = json!({"name": "t", "requestState": state});
        message(json!({"id": 1, "method": "tools/call", "params": params}))
    }

    fn issue(states: &mut RequestStates) -> String {
        states.issue(Pending {
            tool: Tool {
                server: "s".into(),
                name: "t".into(),
            },
            digest: digest(&call("")),
            request_state: None,
            round: Round::ServerInput,
        })
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_state_expires_and_the_oldest_makes_room() {
        let mut states = RequestStates::default();
        let issued = Vec::from_iter((0..=MAX_OPEN_REQUESTS).map(|_| issue(&mut states)));
        assert!(states.take(&call(&issued[0])).is_none());
        assert!(states.take(&call(&issued[1])).is_some());
        tokio::time::advance(EXPIRY).await;
        assert!(states.take(&call(&issued[2])).is_none());
    }
}
