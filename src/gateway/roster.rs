//! The configured servers, and keeping the catalog in step with them.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::Gateway;
use super::replace::Replacement;
use crate::catalog::{Changes, Listing, Member, Pins, ServerKey};
use crate::config::{self, Entry, EntryState};
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Server, Start, State};
use crate::transcript::Event;

/// A server id keeps its slot for the whole run, whatever happens to its entry.
#[derive(Default)]
pub struct Roster {
    slots: Vec<Slot>,
    keys: HashMap<String, ServerKey>,
}

#[derive(Default)]
pub struct Slot {
    pub id: String,
    pub server: Option<Rc<Server>>,
    pub replacement: Option<Replacement>,
    /// Why the entry, as it is written now, is not what runs.
    pub problem: Option<Diagnosis>,
    /// The last entry that was not invalid, which names and filters its tools.
    entry: Option<Entry>,
    /// What the catalog has been given.
    listing: Option<Rc<Listing>>,
    pins: Option<Rc<Pins>>,
}

impl Roster {
    #[inline]
    pub fn slot(&self, key: ServerKey) -> &Slot {
        &self.slots[key.0 as usize]
    }

    pub fn slot_mut(&mut self, key: ServerKey) -> &mut Slot {
        &mut self.slots[key.0 as usize]
    }

    pub fn key(&self, id: &str) -> Option<ServerKey> {
        self.keys.get(id).copied()
    }

    pub fn key_of(&self, connection: &Connection) -> Option<ServerKey> {
        self.key(connection.server_id())
    }

    pub fn servers(&self) -> impl Iterator<Item = &Rc<Server>> {
        self.slots.iter().filter_map(|slot| slot.server.as_ref())
    }

    pub fn stop_all(&mut self) {
        for slot in &mut self.slots {
            slot.replacement = None;
            slot.server.take().inspect(|server| server.stop());
        }
    }

    fn enrol(&mut self, id: &str) -> ServerKey {
        *self.keys.entry(id.to_owned()).or_insert_with(|| {
            self.slots.push(Slot {
                id: id.to_owned(),
                ..Slot::default()
            });
            ServerKey(self.slots.len() as u32 - 1)
        })
    }
}

impl Gateway {
    /// Starts, changes and retires servers until they are what the config says.
    pub(super) fn follow_config(&mut self) {
        let entries = self.config.entries.clone();
        let keys: Vec<ServerKey> = entries
            .iter()
            .map(|entry| self.roster.enrol(&entry.id))
            .collect();
        for key in (0..self.roster.slots.len() as u32)
            .map(ServerKey)
            .filter(|key| !keys.contains(key))
        {
            self.put_server(key, None);
        }
        let members = keys
            .iter()
            .zip(entries)
            .map(|(key, entry)| self.follow_entry(*key, entry))
            .collect();
        let changes = self
            .catalog
            .configure(members, self.config.settings.max_name_length);
        self.catalog_changed(&changes);
        keys.into_iter().for_each(|key| self.show_server(key));
        self.check_startup();
        self.retry_waiting();
    }

    fn follow_entry(&mut self, key: ServerKey, entry: Entry) -> Member {
        let slot = self.roster.slot_mut(key);
        if slot
            .entry
            .as_ref()
            .is_none_or(|known| known.written != entry.written)
        {
            let peer = self.context.recorder.peer(&entry.id);
            self.context
                .recorder
                .event(peer, Event::Config(entry.written.clone()));
        }
        match &entry.state {
            EntryState::Disabled => self.put_server(key, None),
            EntryState::Usable(config) => self.run_entry(key, Arc::clone(config)),
            EntryState::Invalid(problem) => {
                self.note_problem(key, problem.clone().into());
                let slot = self.roster.slot(key);
                if let (Some(_), Some(running)) = (&slot.server, &slot.entry) {
                    return Member::of(key, running);
                }
            }
        }
        Member::of(key, self.roster.slot_mut(key).entry.insert(entry))
    }

    fn run_entry(&mut self, key: ServerKey, config: Arc<config::Server>) {
        let slot = self.roster.slot_mut(key);
        if slot
            .replacement
            .as_ref()
            .is_some_and(|replacement| replacement.config == config)
        {
            return;
        }
        slot.replacement = None;
        let running = slot.server.as_ref();
        match running.map(|server| (server, server.config(), server.state())) {
            Some((server, old, state))
                if old.launch == config.launch
                    && old.protocol == config.protocol
                    && !server.is_retired() =>
            {
                slot.problem = None;
                let is_edited = old != config;
                server.reconfigure(config);
                // Whoever saves the config may have just installed what was missing.
                if matches!(state, State::Failed)
                    || is_edited && matches!(state, State::Paused { .. })
                {
                    server.want();
                }
            }
            // A stopped one has made way for an earlier edit, and is still the way back.
            Some((
                server,
                old,
                State::Ready(_) | State::Asleep | State::Restarting | State::Stopped,
            )) => {
                // The catalog takes the new filters and pins at once, so the old server must too.
                server.reconfigure(Arc::new(config::Server {
                    launch: old.launch.clone(),
                    protocol: old.protocol,
                    ..config::Server::clone(&config)
                }));
                self.begin_replacement(key, config)
            }
            _ => {
                let server = self.start_server(config, self.start);
                self.put_server(key, server);
            }
        }
    }

    pub(super) fn start_server(
        &self,
        config: Arc<config::Server>,
        start: Start,
    ) -> Option<Rc<Server>> {
        Some(Server::start(
            config,
            &self.context,
            self.offer.as_ref()?,
            self.handle.upgrade()?,
            start,
        ))
    }

    /// Makes a server the one that takes new calls. The one before it finishes its own.
    pub(super) fn put_server(&mut self, key: ServerKey, server: Option<Rc<Server>>) {
        if let (Some(server), Some(level)) = (&server, self.host.log_level) {
            server.set_log_level(level);
        }
        let slot = self.roster.slot_mut(key);
        (slot.replacement, slot.problem) = (None, None);
        if let Some(old) = std::mem::replace(&mut slot.server, server) {
            tokio::task::spawn_local(old.retire());
        }
        if slot.server.is_none() {
            (slot.listing, slot.pins) = (None, None);
            let changes = self.catalog.set_listing(key, None);
            self.catalog_changed(&changes);
        }
        self.hand_over_topics(key);
    }

    pub(super) fn note_problem(&mut self, key: ServerKey, mut why: Diagnosis) {
        let slot = self.roster.slot_mut(key);
        if slot.server.is_some() {
            why.cause += "; the server keeps running as it was";
        }
        if slot.problem.as_ref() != Some(&why) {
            self.context.report(&slot.id, &why);
        }
        slot.problem = Some(why);
        self.status_changed();
    }

    pub(super) fn server_changed(&mut self, server: &Rc<Server>) {
        let Some(key) = self.roster.key(&server.config().id) else {
            return;
        };
        self.show_server(key);
        self.check_startup();
        self.retry_waiting_for(key);
    }

    /// Gives the catalog whatever is new in a server. Pins go first, so that a changed tool is
    /// never shown even for a moment.
    fn show_server(&mut self, key: ServerKey) {
        let slot = self.roster.slot_mut(key);
        let Some(server) = &slot.server else {
            return;
        };
        let mut all = Vec::new();
        all.extend(server.era().map(|era| self.catalog.set_era(key, era)));
        if is_other(&slot.pins, &server.pins()) {
            slot.pins = server.pins();
            all.push(self.catalog.set_pins(key, slot.pins.as_deref().cloned()));
        }
        if is_other(&slot.listing, &server.listing()) {
            slot.listing = server.listing();
            all.push(self.catalog.set_listing(key, slot.listing.clone()));
        }
        self.catalog_changed(&Changes {
            tools: all.iter().any(|changes| changes.tools),
            prompts: all.iter().any(|changes| changes.prompts),
            resources: all.iter().any(|changes| changes.resources),
        });
    }

    fn catalog_changed(&mut self, changes: &Changes) {
        self.announce_changes(changes);
        for (key, warning) in self.catalog.take_warnings() {
            self.context.warn(&self.roster.slot(key).id, &warning);
        }
        self.status_changed();
    }
}

fn is_other<T>(known: &Option<Rc<T>>, latest: &Option<Rc<T>>) -> bool {
    known.as_ref().map(Rc::as_ptr) != latest.as_ref().map(Rc::as_ptr)
}
