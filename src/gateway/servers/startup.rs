//! How long the host's `initialize` and first lists wait for servers.

use std::rc::Rc;
use std::time::Duration;

use crate::downstream::Server;
use crate::gateway::events::{Event, Scheduled, Scheduler};

const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(1);

pub enum Startup {
    AwaitingInstructions {
        _instructions: Scheduled,
        lists: Scheduled,
    },
    AwaitingLists {
        _lists: Scheduled,
    },
    /// Also before the servers are launched.
    Over,
}

impl Startup {
    pub fn begin(list_wait: Duration, scheduler: &Scheduler) -> Self {
        Self::AwaitingInstructions {
            _instructions: scheduler.after(
                INSTRUCTIONS_WAIT.min(list_wait),
                Event::InstructionsWaitOver,
            ),
            lists: scheduler.after(list_wait, Event::StartupWaitOver),
        }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Over)
    }

    pub fn awaits_instructions(&self) -> bool {
        matches!(self, Self::AwaitingInstructions { .. })
    }

    pub fn stop_awaiting_instructions(&mut self) {
        *self = match std::mem::replace(self, Self::Over) {
            Self::AwaitingInstructions { lists, .. } => Self::AwaitingLists { _lists: lists },
            other => other,
        };
    }

    /// Ends each wait as soon as no server is left to wait for.
    pub fn update<'a>(&mut self, servers: impl Iterator<Item = &'a Rc<Server>>) {
        let mut awaited = servers
            .filter(|server| !server.status().is_known)
            .peekable();
        if self.is_over() || awaited.peek().is_none() {
            *self = Self::Over;
        } else if awaited.all(|server| server.status().listing.is_some()) {
            self.stop_awaiting_instructions();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::State;
    use crate::downstream::testing::{server_in, set};
    use crate::gateway::testing::{Events, SECOND};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn each_wait_ends_when_no_server_is_left_to_wait_for() {
        let (events, servers) = (Events::new(), [server_in(State::Starting)]);
        let mut startup = Startup::begin(8 * SECOND, &events.scheduler);
        startup.update(servers.iter());
        assert!(startup.awaits_instructions());
        set(&servers[0], State::Starting, |status| {
            status.listing = Some(Rc::default())
        });
        startup.update(servers.iter());
        assert!(!startup.awaits_instructions() && !startup.is_over());
        set(&servers[0], State::Starting, |status| {
            status.is_known = true
        });
        startup.update(servers.iter());
        assert!(startup.is_over());
        assert_eq!(events.within(10 * SECOND).await, []);
    }
}
