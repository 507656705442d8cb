//! Which of a server's lists are out of date, after `list_changed` or the end of their `ttlMs`.

use std::cell::RefCell;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::catalog::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Freshness {
    Fresh {
        expires: Option<Instant>,
    },
    Stale,
    Reading,
    /// It changed again while it was being read.
    ReadingStale,
}

pub struct ListChanges {
    lists: RefCell<[(Kind, Freshness); Kind::ALL.len()]>,
    changed: Notify,
}

impl Default for ListChanges {
    fn default() -> Self {
        Self {
            lists: RefCell::new(Kind::ALL.map(|kind| (kind, Freshness::Fresh { expires: None }))),
            changed: Notify::new(),
        }
    }
}

impl ListChanges {
    pub fn mark_stale(&self, kinds: &[Kind]) {
        self.update(kinds, |freshness| match freshness {
            Freshness::Fresh { .. } | Freshness::Stale => Freshness::Stale,
            Freshness::Reading | Freshness::ReadingStale => Freshness::ReadingStale,
        });
    }

    pub fn mark_stale_if_expired(&self, kind: Kind, now: Instant) {
        self.update(&[kind], |freshness| match freshness {
            Freshness::Fresh { expires: Some(at) } if at <= now => Freshness::Stale,
            other => other,
        });
    }

    /// Waits until some lists are stale and not being read, and marks them as being read.
    pub async fn begin_reading(&self) -> Vec<Kind> {
        loop {
            let lists = *self.lists.borrow();
            let stale = lists
                .iter()
                .filter(|(_, freshness)| *freshness == Freshness::Stale);
            let stale: Vec<Kind> = stale.map(|(kind, _)| *kind).collect();
            if !stale.is_empty() {
                self.update(&stale, |_| Freshness::Reading);
                return stale;
            }
            self.changed.notified().await;
        }
    }

    pub fn end_reading(&self, kind: Kind, expires: Option<Instant>) {
        self.update(&[kind], |freshness| match freshness {
            Freshness::Stale | Freshness::ReadingStale => Freshness::Stale,
            Freshness::Fresh { .. } | Freshness::Reading => Freshness::Fresh { expires },
        });
    }

    pub fn are_fresh(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| self.is_fresh(kind))
    }

    pub fn is_fresh(&self, kind: Kind) -> bool {
        matches!(
            self.lists.borrow()[kind as usize].1,
            Freshness::Fresh { .. }
        )
    }

    fn update(&self, kinds: &[Kind], change: impl Fn(Freshness) -> Freshness) {
        let mut lists = self.lists.borrow_mut();
        for (_, freshness) in lists.iter_mut().filter(|(kind, _)| kinds.contains(kind)) {
            *freshness = change(*freshness);
        }
        self.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_change_during_a_read_causes_one_more_read_and_holds_up_no_other_list() {
        let changes = ListChanges::default();
        let begin = || changes.begin_reading().now_or_never();
        changes.mark_stale(&[Kind::Prompts]);
        assert_eq!(begin(), Some(vec![Kind::Prompts]));
        changes.mark_stale(&[Kind::Prompts, Kind::Tools]);
        assert_eq!(begin(), Some(vec![Kind::Tools]));
        changes.end_reading(Kind::Tools, None);
        changes.end_reading(Kind::Prompts, None);
        assert_eq!(begin(), Some(vec![Kind::Prompts]));
        assert!(!changes.are_fresh());
        changes.end_reading(Kind::Prompts, None);
        assert!(changes.are_fresh() && begin().is_none());
    }

    #[test]
    fn a_list_is_stale_only_once_its_ttl_has_run_out() {
        let (changes, now) = (ListChanges::default(), Instant::now());
        let expires = now + Duration::from_secs(1);
        changes.end_reading(Kind::Tools, Some(expires));
        changes.mark_stale_if_expired(Kind::Tools, now);
        assert!(changes.are_fresh());
        changes.mark_stale_if_expired(Kind::Tools, expires);
        assert!(!changes.are_fresh());
    }
}
