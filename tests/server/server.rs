//! What the threads of one server process share, and how they reach the client.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::spec::{Era, Event, Spec, meta};
use crate::tasks::Task;

/// A request, a notification (no id), or nothing at all for the steps at start and end.
#[derive(Default)]
pub struct Request {
    pub id: Option<Value>,
    pub method: String,
    pub params: Value,
}

#[derive(Default)]
pub struct Session {
    pub log_level: Option<String>,
    pub subscriptions: BTreeSet<String>,
    /// The id and filter of each open `subscriptions/listen`.
    pub listeners: Vec<(Value, Value)>,
    pub tasks: BTreeMap<String, Task>,
    /// Indexed by request id. Every server counts from 0, so ids clash at the gateway.
    server_requests: Vec<Sender<Value>>,
}

pub struct Server {
    pub path: PathBuf,
    spec: Mutex<Arc<Spec>>,
    session: Mutex<Session>,
}

impl Server {
    pub fn new(path: PathBuf) -> Self {
        let spec = read_spec(&path).expect("the spec file exists");
        Self {
            path,
            spec: Mutex::new(Arc::new(spec)),
            session: Mutex::default(),
        }
    }

    pub fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }

    pub fn spec(&self) -> Arc<Spec> {
        self.spec.lock().unwrap().clone()
    }

    pub fn reload_spec(&self) {
        if let Some(spec) = read_spec(&self.path) {
            *self.spec.lock().unwrap() = Arc::new(spec);
        }
    }

    pub fn is_modern(&self) -> bool {
        self.spec().era == Era::Modern
    }

    pub fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap()
    }

    pub fn gate(&self, name: &str) -> PathBuf {
        self.path.with_file_name(format!("{name}.gate"))
    }

    /// One append per event, so that copies running side by side do not mix their lines.
    pub fn journal(&self, event: &Event) {
        let line = format!("{}\n", json!(event));
        let mut options = std::fs::OpenOptions::new();
        let path = self.path.with_extension("journal");
        if let Ok(mut file) = options.create(true).append(true).open(path) {
            file.write_all(line.as_bytes()).ok();
        }
    }

    /// Sends a request to a legacy client.
    pub fn ask(&self, method: &str, params: &Value) -> Receiver<Value> {
        let (sender, answer) = channel();
        let id = {
            let server_requests = &mut self.session().server_requests;
            server_requests.push(sender);
            server_requests.len() - 1
        };
        send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        answer
    }

    pub fn deliver_answer(&self, id: &Value, answer: Value) {
        let session = self.session();
        let index = id.as_u64().map(|id| id as usize);
        if let Some(sender) = index.and_then(|index| session.server_requests.get(index)) {
            sender.send(answer).ok();
        }
    }

    pub fn end_listening(&self, id: &Value) {
        self.session().listeners.retain(|(open, _)| open != id);
    }

    pub fn report_update(&self, uri: &str) {
        let (method, params) = ("notifications/resources/updated", json!({"uri": uri}));
        if self.session().subscriptions.contains(uri) {
            notify(method, &params);
        }
        self.notify_listeners(method, params, |filter| {
            let uris = filter["resourceSubscriptions"].as_array();
            uris.is_some_and(|uris| uris.contains(&uri.into()))
        });
    }

    pub fn report_list_change(&self, kind: &str) {
        let method = format!("notifications/{kind}/list_changed");
        if !self.is_modern() {
            notify(&method, &json!({}));
        }
        let key = format!("{kind}ListChanged");
        self.notify_listeners(&method, json!({}), |filter| filter[&key] == true);
    }

    fn notify_listeners(&self, method: &str, mut params: Value, wants: impl Fn(&Value) -> bool) {
        let listeners = self.session().listeners.clone();
        for (id, _) in listeners.iter().filter(|(_, filter)| wants(filter)) {
            params["_meta"] = json!({meta::SUBSCRIPTION: id});
            notify(method, &params);
        }
    }
}

fn read_spec(path: &std::path::Path) -> Option<Spec> {
    let text = std::fs::read_to_string(path).ok()?;
    Some(serde_json::from_str(&text).expect("the spec file is valid"))
}

/// A closed stdout is no reason to stop: some tests need a server that outlives its client.
pub fn write(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).ok();
}

pub fn write_stderr(text: &str) {
    std::io::stderr().write_all(text.as_bytes()).ok();
}

pub fn notify(method: &str, params: &Value) {
    send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

fn send(message: &Value) {
    write(format!("{message}\n").as_bytes());
}
