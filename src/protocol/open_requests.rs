//! The requests that one server has made and that still await an answer, such as
//! `sampling/createMessage` and `elicitation/create`. The table is bounded.

use foldhash::HashMap;

use crate::wire::{Id, MAX_MESSAGE_BYTES};

pub const MAX_OPEN_REQUESTS: usize = 4096;

/// Keyed by the server's own id. A careless server may have one id open several times.
pub struct OpenRequests<T> {
    by_id: HashMap<Id, Vec<(T, usize)>>,
    count: usize,
    bytes: usize,
}

impl<T> Default for OpenRequests<T> {
    fn default() -> Self {
        Self {
            by_id: HashMap::default(),
            count: 0,
            bytes: 0,
        }
    }
}

impl<T> OpenRequests<T> {
    /// The caller refuses further requests while this holds.
    pub fn is_full(&self) -> bool {
        self.count >= MAX_OPEN_REQUESTS || self.bytes > MAX_MESSAGE_BYTES
    }

    /// `bytes` is the memory that the caller holds for the request, beside its id.
    pub fn insert(&mut self, id: Id, value: T, bytes: usize) {
        let bytes = bytes + id.raw().len();
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
        self.by_id.entry(id).or_default().push((value, bytes));
    }

    /// Removes the latest request with this id that passes the test.
    pub fn remove(&mut self, id: &Id, test: impl Fn(&T) -> bool) -> Option<T> {
        let same_id = self.by_id.get_mut(id)?;
        let (value, bytes) = same_id.remove(same_id.iter().rposition(|(value, _)| test(value))?);
        if same_id.is_empty() {
            self.by_id.remove(id);
        }
        (self.count, self.bytes) = (self.count - 1, self.bytes - bytes);
        Some(value)
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Id, T)> {
        let entries = self.by_id.into_iter();
        entries.flat_map(|(id, all)| all.into_iter().map(move |(value, _)| (id.clone(), value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Json;

    fn id(text: &str) -> Id {
        Id::new(Json::parse(text).unwrap())
    }

    #[test]
    fn a_repeated_id_stays_open_until_each_use_is_removed() {
        let mut open = OpenRequests::default();
        open.insert(id("1"), 'a', 0);
        open.insert(id("1"), 'b', 0);
        assert_eq!(open.remove(&id("\"1\""), |_| true), None);
        assert_eq!(open.remove(&id("1"), |_| true), Some('b'));
        assert_eq!(open.remove(&id("1"), |value| *value == 'b'), None);
        assert_eq!(open.remove(&id("1"), |_| true), Some('a'));
        assert_eq!(open.into_entries().count(), 0);
    }

    #[test]
    fn it_fills_by_count_or_by_bytes_and_empties_again() {
        let mut open = OpenRequests::default();
        open.insert(id("0"), (), MAX_MESSAGE_BYTES);
        assert!(open.is_full());
        open.remove(&id("0"), |()| true);
        for number in 0..MAX_OPEN_REQUESTS {
            assert!(!open.is_full());
            open.insert(id(&number.to_string()), (), 0);
        }
        assert!(open.is_full());
        assert_eq!(open.into_entries().count(), MAX_OPEN_REQUESTS);
    }
}
