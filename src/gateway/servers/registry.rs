//! All the configured servers, and keeping the catalog in step with them.

use std::rc::Rc;

use foldhash::HashMap;
use tokio::time::Instant;

use super::restart::{OpenWork, RestartWaiter, Restarted};
use super::slot::{Launcher, Slot};
use crate::catalog::{Catalog, Changes, Kind, ServerKey};
use crate::config::{Config, Entry, EntryState};
use crate::downstream::{
    ClientHello, Connection, Context, ListenerRef, Server, Spawner, Start, Topic,
};
use crate::gateway::events::Scheduler;
use crate::protocol::LogLevel;
use crate::protocol::ids::ConnectionId;

/// A server id keeps its slot for the whole run, whatever happens to its entry.
pub struct ServerRegistry {
    phase: Phase,
    slots: Vec<Slot>,
    keys: HashMap<String, ServerKey>,
    /// A legacy host's, from `logging/setLevel`.
    log_level: Option<LogLevel>,
}

enum Phase {
    /// The host's capabilities, which servers are offered, are not known yet.
    AwaitingHello(ListenerRef, Start, Scheduler),
    Running(Box<Launcher>),
    Stopped,
}

impl ServerRegistry {
    pub fn new(listener: ListenerRef, start: Start, scheduler: &Scheduler) -> Self {
        Self {
            phase: Phase::AwaitingHello(listener, start, scheduler.clone()),
            slots: Vec::new(),
            keys: HashMap::default(),
            log_level: None,
        }
    }

    #[inline]
    pub fn slot(&self, key: ServerKey) -> &Slot {
        &self.slots[key.0 as usize]
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn key(&self, id: &str) -> Option<ServerKey> {
        self.keys.get(id).copied()
    }

    /// The servers that take new calls.
    pub fn current(&self) -> impl Iterator<Item = &Rc<Server>> {
        self.slots.iter().filter_map(Slot::server)
    }

    pub fn connections(&self) -> impl Iterator<Item = Rc<Connection>> {
        self.current().filter_map(|server| server.connection())
    }

    pub fn is_launched(&self) -> bool {
        !matches!(self.phase, Phase::AwaitingHello(..))
    }

    pub fn has_held_entries(&self) -> bool {
        self.slots.iter().any(Slot::is_held)
    }

    /// From now on, `apply` starts servers.
    pub fn launch(&mut self, hello: ClientHello, context: &Context) {
        let Phase::AwaitingHello(listener, start, scheduler) = &self.phase else {
            return;
        };
        if *start == Start::Cached {
            let (context, hello) = (context.clone(), hello.clone());
            tokio::task::spawn_local(async move { hello.remember(&context).await });
        }
        self.phase = Phase::Running(Box::new(Launcher {
            spawner: Spawner {
                context: context.clone(),
                hello,
                listener: listener.clone(),
            },
            start: *start,
            scheduler: scheduler.clone(),
        }));
    }

    /// Starts, changes and retires servers until they are what the config says. An entry that
    /// `is_held` only keeps its names for now.
    pub fn apply(
        &mut self,
        config: &Config,
        is_held: impl Fn(&Entry) -> bool,
        catalog: &mut Catalog,
    ) -> Changes {
        let mut changes = Changes::default();
        let Phase::Running(launcher) = &self.phase else {
            return changes;
        };
        let slots = self.slots.iter_mut();
        for slot in slots.filter(|slot| config.entry(slot.id()).is_none()) {
            slot.replace(None);
            changes |= slot.publish(catalog);
        }
        let members = config.entries.iter().map(|entry| {
            let key = *self.keys.entry(entry.id.clone()).or_insert_with(|| {
                let slot = Slot::new(ServerKey(self.slots.len() as u32), &entry.id);
                self.log_level
                    .inspect(|level| slot.client_state().set_log_level(*level));
                self.slots.push(slot);
                ServerKey(self.slots.len() as u32 - 1)
            });
            let slot = &mut self.slots[key.0 as usize];
            match entry.state != EntryState::Disabled && is_held(entry) {
                true => slot.hold(entry),
                false => slot.apply(entry, launcher),
            }
        });
        changes |= catalog.configure(members.collect(), config.settings.max_name_length);
        for slot in &mut self.slots {
            changes |= slot.publish(catalog);
        }
        changes
    }

    /// A bad edit leaves a server running as it was, but not one that lacks the restrictions of a
    /// new project, or of a broken file that had to be applied.
    pub fn retire_refused(&mut self, config: &Config, is_new_project: bool) {
        let is_restricted =
            |id| !config.unreadable.is_empty() || is_new_project && config.in_project.contains(id);
        let refused =
            (config.entries.iter()).filter(|it| it.server().is_none() && is_restricted(&it.id));
        for key in refused.filter_map(|entry| self.keys.get(&entry.id)) {
            self.slots[key.0 as usize].replace(None);
        }
    }

    pub fn on_change(&mut self, key: ServerKey, catalog: &mut Catalog) -> Changes {
        let (Phase::Running(launcher), slot) = (&self.phase, &mut self.slots[key.0 as usize])
        else {
            return Changes::default();
        };
        slot.advance(launcher);
        slot.publish(catalog)
    }

    /// Returns the server, if its restart has begun.
    pub fn restart(
        &mut self,
        entry: Option<&Entry>,
        order: (OpenWork, Instant),
        waiter: RestartWaiter,
    ) -> Option<ServerKey> {
        let key = entry.and_then(|entry| self.key(&entry.id));
        let key = key.filter(|key| self.slot(*key).server().is_some());
        let outcome = match (entry.map(|entry| &entry.state), key, &self.phase) {
            (Some(EntryState::Usable(config)), Some(key), Phase::Running(launcher)) => {
                self.slots[key.0 as usize].restart(config, order, waiter, launcher);
                return Some(key);
            }
            (Some(EntryState::Usable(_)), ..) => Restarted::NotStarted,
            (Some(EntryState::Invalid(problem)), ..) => Restarted::Failed(problem.clone().into()),
            (Some(EntryState::Disabled), ..) => Restarted::Disabled,
            (None, ..) => Restarted::Unknown,
        };
        let _ = waiter.send(outcome);
        None
    }

    pub fn stop(&mut self) {
        self.phase = Phase::Stopped;
        for slot in &mut self.slots {
            slot.replace(None);
            slot.servers().for_each(|server| server.stop());
        }
    }

    pub fn reload_pins(&self) {
        self.current().for_each(|server| server.reload_pins());
    }

    /// Has modern servers' lists read again in the background, if their time has run out.
    pub fn refresh_expired(&self, kind: Kind) {
        let now = Instant::now();
        for connection in self.connections() {
            connection.list_changes().mark_stale_if_expired(kind, now);
        }
    }

    #[inline]
    pub fn log_level(&self) -> Option<LogLevel> {
        self.log_level
    }

    pub fn set_log_level(&mut self, level: LogLevel) {
        self.log_level = Some(level);
        for slot in &self.slots {
            slot.client_state().set_log_level(level);
            slot.server().inspect(|server| server.set_log_level(level));
        }
    }

    /// Subscribes now or as soon as the server runs, whatever it answers.
    pub fn subscribe(&self, topics: Vec<(ServerKey, Topic)>) {
        for (key, topic) in topics {
            let slot = self.slot(key);
            if slot.client_state().insert(topic.clone()) {
                // A task may still be running on a draining server.
                let is_task = matches!(topic, Topic::Task(_));
                let draining = slot.draining().iter().filter(|_| is_task);
                for server in slot.server().into_iter().chain(draining) {
                    server.subscribe(&topic);
                }
            }
        }
    }

    /// A server has accepted a subscription. If another has taken over meanwhile, that one needs it.
    pub fn confirm(&self, accepted: Option<(ServerKey, Topic)>, on: ConnectionId) {
        if let Some((key, topic)) = accepted {
            self.slot(key).client_state().insert(topic.clone());
            if let Some(server) = self.slot(key).server()
                && server.connection().is_none_or(|current| current.id() != on)
            {
                server.subscribe(&topic);
            }
        }
    }

    pub fn unsubscribe(&self, topics: Vec<(ServerKey, Topic)>) {
        for (key, topic) in topics {
            let slot = self.slot(key);
            if slot.client_state().remove(&topic) {
                slot.servers().for_each(|server| server.unsubscribe(&topic));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Problem;
    use crate::downstream::State;
    use crate::downstream::testing::{connection, set};
    use crate::gateway::testing::TestServers;
    use crate::protocol::Era;

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_ready_server_stays_through_edits_and_drains_when_it_is_removed() {
        let (mut servers, (open, _peer)) = (TestServers::new(), connection(Era::Legacy).await);
        servers.run("first");
        let first = servers.server();
        set(&first, State::Ready(open), |_| ());
        servers.run("first");
        servers.run("second");
        servers.apply(Some(EntryState::Invalid(Problem::new("bad", "", ""))));
        assert!(Rc::ptr_eq(&servers.server(), &first) && !first.is_retired());
        assert!(servers.registry.slots()[0].problem().is_some());

        servers.apply(None);
        let slot = &servers.registry.slots()[0];
        assert!(slot.server().is_none() && slot.draining().len() == 1);
        assert!(matches!(first.state(), State::Draining(_)));
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_server_that_is_not_ready_is_replaced_at_once_in_the_same_slot() {
        let mut servers = TestServers::new();
        servers.run("first");
        let first = servers.server();
        let topic = Topic::Resource("x://a".into());
        servers.registry.subscribe(vec![(ServerKey(0), topic)]);
        servers.run("second");
        assert!(first.is_retired() && !servers.server().is_retired());
        assert!(servers.server().client_state().has_topics());
        assert_eq!(servers.registry.slots().len(), 1);
    }
}
