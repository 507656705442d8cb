//! Bounds the bytes that one link holds, over all its requests and streams.

use std::cell::Cell;
use std::rc::Rc;

use crate::diagnose::Diagnosis;
use crate::wire::MAX_MESSAGE_BYTES;

const MAX_HELD_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

#[derive(Clone, Default)]
pub struct Budget(Rc<Cell<usize>>);

/// One message's share of the budget, given back when it is dropped.
pub struct Share {
    budget: Budget,
    bytes: usize,
}

/// A message's text, with its share.
pub struct Held {
    pub text: String,
    pub share: Share,
}

impl Budget {
    pub fn share(&self) -> Share {
        Share {
            budget: self.clone(),
            bytes: 0,
        }
    }

    /// For short messages of our own, and parts of one that is counted already.
    pub fn uncounted(&self, text: String) -> Held {
        let share = self.share();
        Held { text, share }
    }
}

impl Share {
    /// Refuses instead of waiting: streams that wait on each other could stall a shared connection.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Diagnosis> {
        let total = self.budget.0.get() + bytes;
        if total > MAX_HELD_BYTES {
            return Err(Diagnosis::new(
                "overloaded",
                format!(
                    "over {} MiB of messages are under way",
                    MAX_HELD_BYTES >> 20
                ),
                "make fewer large calls at once",
            ));
        }
        self.budget.0.set(total);
        self.bytes += bytes;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Hands over what has been counted, and starts again from nothing.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, self.budget.share())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.set(self.budget.0.get() - self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_budget_refuses_until_a_message_is_dropped() {
        let budget = Budget::default();
        let (mut first, mut second) = (budget.share(), budget.share());
        first.grow(MAX_HELD_BYTES).unwrap();
        let handed_over = first.take();
        drop(first);
        assert_eq!(second.grow(1).unwrap_err().code, "overloaded");
        drop(handed_over);
        second.grow(MAX_HELD_BYTES).unwrap();
    }
}
