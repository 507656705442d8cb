//! Has windows take turns at calling tools. Many servers read a file, change it and write it back
//! with no lock, which is safe with one client that waits for each result.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::window::WindowId;
use crate::protocol::ids::CallId;
use crate::wire::{Id, MAX_MESSAGE_BYTES};

/// A call that takes longer goes on beside the other windows' calls.
const MAX_TURN: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Turns {
    current: Option<Turn>,
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
}

struct Turn {
    window: WindowId,
    open: BTreeSet<CallId>,
    until: Instant,
}

pub struct Waiting {
    pub window: WindowId,
    pub id: Id,
    pub text: String,
}

impl Turns {
    /// Whether a new call must wait. Once one waits all do, so that no window is starved.
    #[inline]
    pub fn must_wait(&self, window: WindowId) -> bool {
        let is_taken = || self.running().is_some_and(|turn| turn.window != window);
        (!self.waiting.is_empty() || is_taken()) && self.waiting_bytes <= MAX_MESSAGE_BYTES
    }

    pub fn wait(&mut self, call: Waiting) {
        self.waiting_bytes += call.text.len();
        self.waiting.push_back(call);
    }

    #[inline]
    pub fn on_sent(&mut self, window: WindowId, call: CallId) {
        let until = Instant::now() + MAX_TURN;
        self.current.take_if(|turn| turn.window != window);
        let turn = self.current.get_or_insert_with(|| Turn {
            window,
            open: BTreeSet::new(),
            until,
        });
        turn.until = until;
        turn.open.insert(call);
    }

    /// The call has been answered, or given up.
    #[inline]
    pub fn on_ended(&mut self, call: CallId) {
        if let Some(turn) = &mut self.current {
            turn.open.remove(&call);
        }
    }

    /// When the calls that wait go on at the latest.
    #[inline]
    pub fn next_turn(&self) -> Option<Instant> {
        self.waiting.front()?;
        Some(
            self.current
                .as_ref()
                .map_or_else(Instant::now, |turn| turn.until),
        )
    }

    /// All the calls of the window that has waited longest, if the turn before is over.
    #[inline]
    pub fn take_due(&mut self) -> Option<Vec<Waiting>> {
        let next = self.waiting.front()?.window;
        self.running()
            .is_none()
            .then(|| self.take(|call| call.window == next))
    }

    pub fn take(&mut self, test: impl Fn(&Waiting) -> bool) -> Vec<Waiting> {
        let (taken, left): (Vec<Waiting>, Vec<Waiting>) = self.waiting.drain(..).partition(test);
        self.waiting = left.into();
        self.waiting_bytes -= taken.iter().map(|call| call.text.len()).sum::<usize>();
        taken
    }

    #[inline]
    fn running(&self) -> Option<&Turn> {
        let turn = self.current.as_ref().filter(|turn| !turn.open.is_empty())?;
        (turn.until > Instant::now()).then_some(turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Json;

    fn wait(turns: &mut Turns, window: WindowId, text: &str) {
        assert!(turns.must_wait(window));
        let (id, text) = (Id::new(Json::parse("1").unwrap()), text.to_owned());
        turns.wait(Waiting { window, id, text });
    }

    fn due(turns: &mut Turns) -> Vec<String> {
        turns
            .take_due()
            .into_iter()
            .flatten()
            .map(|call| call.text)
            .collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_turn_ends_with_its_calls_or_its_time_and_goes_to_the_longest_wait() {
        let (mut turns, [one, two]) = (Turns::default(), [1, 2].map(WindowId));
        turns.on_sent(one, CallId(1));
        assert!(!turns.must_wait(one));
        for (window, text) in [(two, "a"), (one, "b"), (two, "c")] {
            wait(&mut turns, window, text);
        }
        assert!(due(&mut turns).is_empty());
        turns.on_ended(CallId(1));
        assert_eq!(due(&mut turns), ["a", "c"]);

        turns.on_sent(two, CallId(2));
        assert!(due(&mut turns).is_empty());
        tokio::time::sleep_until(turns.next_turn().unwrap()).await;
        assert_eq!(due(&mut turns), ["b"]);
        assert_eq!((turns.next_turn(), turns.waiting_bytes), (None, 0));
    }
}
