//! Bounds the bytes that one link holds, over all its requests and streams.

use std::cell::Cell;
use std::rc::Rc;

use crate::diagnose::Diagnosis;
use crate::wire::MAX_MESSAGE_BYTES;

const MAX_HELD_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

#[derive(Clone, Default)]
pub struct MemoryBudget(Rc<Cell<usize>>);

/// One message's part of the budget, given back when it is dropped.
#[derive(Default)]
pub struct Reservation {
    budget: MemoryBudget,
    bytes: usize,
}

/// A message's text, counted against the budget for as long as it is held.
pub struct Payload {
    pub text: String,
    _reservation: Reservation,
}

impl MemoryBudget {
    pub fn reserve(&self, bytes: usize) -> Result<Reservation, Diagnosis> {
        let mut reservation = self.empty_reservation();
        reservation.grow(bytes).map(|()| reservation)
    }

    pub fn empty_reservation(&self) -> Reservation {
        let budget = self.clone();
        Reservation { budget, bytes: 0 }
    }
}

impl Payload {
    pub fn new(text: String, _reservation: Reservation) -> Self {
        Self { text, _reservation }
    }

    /// For short messages of our own, and parts of one that is counted already.
    pub fn uncounted(text: String) -> Self {
        Self::new(text, Reservation::default())
    }
}

impl Reservation {
    /// Refuses instead of waiting: streams that wait on each other could stall a shared connection.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Diagnosis> {
        let total = self.budget.0.get() + bytes;
        if total > MAX_HELD_BYTES {
            let mebibytes = MAX_HELD_BYTES >> 20;
            let cause = format!("over {mebibytes} MiB of messages are under way");
            let hint = "make fewer large calls at once";
            return Err(Diagnosis::new("overloaded", cause, hint));
        }
        self.budget.0.set(total);
        self.bytes += bytes;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Moves what has been counted into a new reservation.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, self.budget.empty_reservation())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.0.set(self.budget.0.get() - self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_budget_refuses_until_a_message_is_dropped() {
        let budget = MemoryBudget::default();
        let (mut first, mut second) = (budget.empty_reservation(), budget.empty_reservation());
        first.grow(MAX_HELD_BYTES).unwrap();
        let moved = first.take();
        drop(first);
        assert_eq!(second.grow(1).unwrap_err().code, "overloaded");
        drop(moved);
        second.grow(MAX_HELD_BYTES).unwrap();
    }
}
