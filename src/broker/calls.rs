//! The windows' requests that the server has yet to answer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::window::WindowId;
use crate::protocol::ids::CallId;
use crate::transport::ipc::control::GatewayId;
use crate::wire::{Id, Message};

/// Most servers never answer a cancelled call, and some go on with it.
pub const CANCELLED_LIFE: Duration = Duration::from_secs(60);

/// Its `CallId` is also its id and its progress token toward the server.
pub struct Call {
    pub window: WindowId,
    pub gateway: GatewayId,
    pub id: Id,
    pub progress_token: Option<Id>,
    pub kind: Kind,
    pub is_cancelled: bool,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// It has nothing of the window's in it, and makes no server ask a question.
    Plain,
    TaskList,
    /// `subscriptions/listen`, with its resource if it has one.
    Listen(Option<String>),
    Subscribe(String),
    /// About this task.
    Task(String),
    TaskResult(String),
    Tool,
    Other,
}

impl Kind {
    #[inline]
    pub fn of(request: &Message<'_>) -> Self {
        let text = |key: &str| Some(request.params?.text(key)?.into_owned());
        match &*request.method_name() {
            "tools/call" => Self::Tool,
            "tasks/list" => Self::TaskList,
            "subscriptions/listen" => {
                let filter = request.param("notifications");
                let first = filter.and_then(|it| it.items_of("resourceSubscriptions").next());
                Self::Listen(first.and_then(|uri| Some(uri.as_str()?.into_owned())))
            }
            "resources/subscribe" => text("uri").map_or(Self::Other, Self::Subscribe),
            "tasks/result" => text("taskId").map_or(Self::Other, Self::TaskResult),
            method if method == "ping" || method.ends_with("/list") => Self::Plain,
            method if method.starts_with("tasks/") => {
                text("taskId").map_or(Self::Other, Self::Task)
            }
            _ => Self::Other,
        }
    }

    /// Whether the server's questions and logs may be about it.
    #[inline]
    pub fn is_work(&self) -> bool {
        !matches!(self, Self::Plain | Self::TaskList | Self::Listen(_))
    }
}

/// A call or a task, as one of those that a server's question or log line may be about.
#[derive(Clone, Copy)]
pub struct Work {
    pub window: WindowId,
    pub is_cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Nobody,
    /// All of it has been cancelled.
    Cancelled,
    One(WindowId),
    Several,
}

impl Owner {
    pub fn of(work: impl Iterator<Item = Work>) -> Self {
        let (mut first, mut is_wanted, mut is_mixed) = (None, false, false);
        for one in work {
            is_mixed |= *first.get_or_insert(one.window) != one.window;
            is_wanted |= !one.is_cancelled;
            if is_mixed && is_wanted {
                return Self::Several;
            }
        }
        match first {
            None => Self::Nobody,
            Some(window) if is_wanted => Self::One(window),
            Some(_) => Self::Cancelled,
        }
    }
}

#[derive(Default)]
pub struct Calls {
    open: BTreeMap<CallId, Call>,
    /// When each cancelled one is given up, in order.
    cancelled: VecDeque<(Instant, CallId)>,
}

impl Calls {
    #[inline]
    pub fn insert(&mut self, id: CallId, call: Call) {
        self.open.insert(id, call);
    }

    pub fn get(&self, id: CallId) -> Option<&Call> {
        self.open.get(&id)
    }

    #[inline]
    pub fn remove(&mut self, id: CallId) -> Option<Call> {
        self.open.remove(&id)
    }

    /// Those that are not cancelled.
    pub fn wanted(&self) -> impl Iterator<Item = (CallId, &Call)> {
        let all = self.open.iter().map(|(id, call)| (*id, call));
        all.filter(|(_, call)| !call.is_cancelled)
    }

    /// Returns whether it stays in the table, since the server may go on with it.
    pub fn cancel(&mut self, id: CallId) -> bool {
        let Some(call) = self.open.get_mut(&id).filter(|call| call.kind.is_work()) else {
            self.open.remove(&id);
            return false;
        };
        call.is_cancelled = true;
        self.cancelled
            .push_back((Instant::now() + CANCELLED_LIFE, id));
        true
    }

    pub fn work(&self, up_to: CallId) -> impl Iterator<Item = Work> {
        let calls = self.open.range(..=up_to).map(|(_, call)| call);
        calls.filter(|call| call.kind.is_work()).map(|call| Work {
            window: call.window,
            is_cancelled: call.is_cancelled,
        })
    }

    #[inline]
    pub fn can_expire(&self) -> bool {
        !self.cancelled.is_empty()
    }

    /// Removes the calls that were cancelled long ago, and returns their ids.
    pub fn expire(&mut self) -> Vec<CallId> {
        let due = self
            .cancelled
            .partition_point(|(at, _)| *at <= Instant::now());
        let ids = self.cancelled.drain(..due).map(|(_, id)| id);
        ids.filter(|id| self.open.remove(id).is_some()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_call_keeps_its_window_in_doubt_but_is_no_owner() {
        let owner = |work: &[(u64, bool)]| {
            Owner::of(work.iter().map(|&(window, is_cancelled)| Work {
                window: WindowId(window),
                is_cancelled,
            }))
        };
        assert_eq!(owner(&[]), Owner::Nobody);
        assert_eq!(owner(&[(1, true), (1, false)]), Owner::One(WindowId(1)));
        assert_eq!(owner(&[(1, false), (2, true)]), Owner::Several);
        assert_eq!(owner(&[(1, true), (2, true)]), Owner::Cancelled);
    }
}
