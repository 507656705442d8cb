//! How long the host's `initialize` and first lists wait for servers.

use std::rc::Rc;
use std::time::Duration;

use crate::downstream::Server;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::known_hosts::Host;

const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(1);
/// Codex and Cline give up on a handshake after 10 s, though they wait longer for the list.
const MAX_HANDSHAKE_WAIT: Duration = Duration::from_secs(8);
const LIST_WAIT: Duration = Duration::from_secs(8);
/// For a host that lists once, and so never gets a server that comes later.
const ONLY_LIST_WAIT: Duration = Duration::from_secs(25);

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
    /// `setting` is `startupWaitMs`.
    pub fn begin(setting: Option<Duration>, host: Option<&Host>, scheduler: &Scheduler) -> Self {
        let client = host.map(|host| &host.client);
        let lists_once = client.is_some_and(|client| client.lists_once);
        let usual = if lists_once {
            ONLY_LIST_WAIT
        } else {
            LIST_WAIT
        };
        // The host's clock began before ours.
        let limit = client.and_then(|client| Some(client.start_limit? * 4 / 5));
        let list_wait = setting.unwrap_or(usual.min(limit.unwrap_or(usual)));
        let instructions_wait = match lists_once {
            true => list_wait.min(MAX_HANDSHAKE_WAIT),
            false => list_wait.min(INSTRUCTIONS_WAIT),
        };
        Self::AwaitingInstructions {
            _instructions: scheduler.after(instructions_wait, Event::InstructionsWaitOver),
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

    /// Ends each wait as soon as no server is left to wait for. Entries that are held for the
    /// roots cannot give instructions, because the host sends its roots after it has those.
    pub fn update<'a>(&mut self, servers: impl Iterator<Item = &'a Rc<Server>>, has_held: bool) {
        // One that failed last time has only until the handshake's wait is over to show life.
        let is_early = self.awaits_instructions();
        let is_awaited = |server: &&Rc<Server>| {
            let status = server.status();
            !status.is_known && (is_early || !status.failed_last_time || status.listing.is_some())
        };
        let mut awaited = servers.filter(is_awaited).peekable();
        if self.is_over() || awaited.peek().is_none() && !has_held {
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
        let mut startup = Startup::begin(None, None, &events.scheduler);
        startup.update(servers.iter(), false);
        assert!(startup.awaits_instructions());
        set(&servers[0], State::Starting, |status| {
            status.listing = Some(Rc::default())
        });
        startup.update(servers.iter(), false);
        assert!(!startup.awaits_instructions() && !startup.is_over());
        set(&servers[0], State::Starting, |status| {
            status.is_known = true
        });
        startup.update(servers.iter(), false);
        assert!(startup.is_over());
        assert_eq!(events.within(10 * SECOND).await, []);
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_server_that_failed_last_time_gets_only_the_shorter_wait() {
        let (events, servers) = (Events::new(), [server_in(State::Starting)]);
        set(&servers[0], State::Starting, |status| {
            status.failed_last_time = true
        });
        let mut startup = Startup::begin(None, Host::named("codex"), &events.scheduler);
        startup.update(servers.iter(), false);
        assert!(!startup.is_over());
        startup.stop_awaiting_instructions();
        startup.update(servers.iter(), false);
        assert!(startup.is_over());
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn the_wait_is_longer_for_a_host_that_lists_once_and_within_its_limit() {
        for host in Host::all() {
            let (events, began) = (Events::new(), tokio::time::Instant::now());
            let _startup = Startup::begin(None, Some(host), &events.scheduler);
            while !(events.within(SECOND / 10).await).contains(&Event::StartupWaitOver) {}
            let (waited, limit) = (began.elapsed(), host.client.start_limit);
            let most = if host.client.lists_once { 25 } else { 8 } * SECOND;
            let allowed = limit.unwrap_or(Duration::MAX).min(most + SECOND);
            assert!(
                waited < allowed && waited > allowed * 3 / 4,
                "{}",
                host.name
            );

            let _startup = Startup::begin(Some(SECOND / 2), Some(host), &events.scheduler);
            assert!((events.within(SECOND).await).contains(&Event::StartupWaitOver));
        }
    }
}
