//! One generation of a server of either era, which misbehaves while the faults go on.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc::{UnboundedSender, WeakSender};
use tokio::sync::{Notify, oneshot};

use super::ledger::window_of;
use super::tasks::Tasks;
use super::world::{PINNED, World};
use crate::diagnose::{Diagnosis, Retry};
use crate::protocol::{MODERN, meta};
use crate::transport::{Ending, FarEnd, LinkEvent, Reader};

/// How long a broker may hold a question before it decides whose it is.
const MAX_HOLD: Duration = Duration::from_secs(30);
const NOISE: [&str; 8] = [
    "listening\n",
    "loading... ",
    "{\"config\": \n",
    "{\"level\":30,\"id\":1}\n",
    "\u{1b}[0m",
    "{{{{\n",
    "{\"msg\":\"unclosed ",
    "got {\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"sampling/createMessage\"}\n",
];

struct Server {
    world: Rc<World>,
    id: &'static str,
    /// With its generation.
    name: String,
    is_modern: bool,
    stderr: WeakSender<LinkEvent>,
    output: RefCell<Option<UnboundedSender<String>>>,
    crash: Notify,
    extra_tools: Cell<usize>,
    is_subscribed: Cell<bool>,
    tasks: Tasks,
    requests: RefCell<BTreeMap<String, oneshot::Sender<Value>>>,
}

pub fn start(
    world: &Rc<World>,
    (id, generation): (&'static str, u64),
    is_modern: bool,
    end: FarEnd,
) {
    let name = format!("{id}{generation}");
    if world.is_port_taken(id) {
        world.trace(name, "finds its port taken");
        world.ledger.borrow_mut().totals.note("port taken");
        let why = Diagnosis::new("port", "its port is taken", "wait");
        let ending = Ending::Lost(why.with_retry(Retry::WhenReleased));
        return end.events.try_send(LinkEvent::Ended(ending)).unwrap();
    }
    world.processes.borrow_mut().insert(generation, id);
    let server = Rc::new(Server {
        world: Rc::clone(world),
        id,
        is_modern,
        output: RefCell::new(Some(world.wire(name.clone(), end.writer))),
        name,
        stderr: end.events.downgrade(),
        crash: Notify::new(),
        extra_tools: Cell::new(0),
        is_subscribed: Cell::new(false),
        tasks: Tasks::new(world, (id, generation)),
        requests: RefCell::default(),
    });
    world.trace(&server.name, "starts");
    world.spawn(async move {
        tokio::select! {
            biased;
            _ = end.stopped => server.tasks.on_exit(true),
            () = server.crash.notified() => server.world.ledger.borrow_mut().totals.note("crash"),
            () = server.read(end.reader) => {}
        }
        server.tasks.on_exit(false);
        server.output.take();
        server.requests.take();
        if server.world.is_shared() && server.world.below(2) == 0 {
            let stop_time = Duration::from_millis(server.world.below(250) as u64);
            tokio::time::sleep(stop_time).await;
        }
        server.world.trace(&server.name, "exits");
        server.world.processes.borrow_mut().remove(&generation);
        let retry = if server.world.fault(3) {
            Retry::WhenReleased
        } else {
            Retry::Later
        };
        let why = Diagnosis::new("crash", "it exited", "wait").with_retry(retry);
        let _ = end.events.send(LinkEvent::Ended(Ending::Lost(why))).await;
    });
}

pub fn tools(extra: usize) -> Vec<Value> {
    let names = (0..extra)
        .map(|n| format!("extra{n}"))
        .chain(["work".to_owned()]);
    names
        .map(|name| json!({"name": name, "inputSchema": {"type": "object"}}))
        .collect()
}

impl Server {
    async fn read(self: &Rc<Self>, reader: Reader) {
        let mut lines = BufReader::new(reader).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            self.world.trace(&self.name, format_args!("reads {line}"));
            // Several windows give it as many times the lines.
            if self
                .world
                .fault(if self.world.is_shared() { 120 } else { 40 })
            {
                self.crash.notify_one();
            } else if self
                .world
                .fault(if self.world.is_shared() { 450 } else { 150 })
            {
                self.world.until_faults_stop().await;
            } else if self.world.fault(10) {
                self.world.pause().await;
            }
            self.take(&serde_json::from_str(&line).expect("a server is sent only JSON"));
        }
    }

    fn take(self: &Rc<Self>, message: &Value) {
        let (id, params) = (&message["id"], &message["params"]);
        let Some(method) = message["method"].as_str() else {
            let asker = self.requests.borrow_mut().remove(id.as_str().unwrap());
            let _ = asker
                .expect("an answer to a request of this generation")
                .send(message["result"].clone());
            return;
        };
        if id.is_null() {
            return;
        } else if self.is_modern == (method == "initialize")
            && matches!(method, "initialize" | "server/discover")
        {
            return self
                .send(json!({"id": id, "error": {"code": -32601, "message": "another era"}}));
        }
        assert_eq!(
            params["_meta"][meta::PROTOCOL_VERSION] == MODERN,
            self.is_modern,
            "{message}"
        );
        let mut capabilities =
            json!({"tools": {"listChanged": true}, "resources": {"subscribe": true}});
        if self.world.is_shared() && !self.is_modern {
            capabilities["logging"] = json!({});
            capabilities["tasks"] = json!({"list": {}, "cancel": {}});
        }
        match method {
            "initialize" | "server/discover" => {
                *(self.world.ledger.borrow_mut().handshakes)
                    .entry(self.id)
                    .or_default() += 1;
                self.reply(
                    id,
                    json!({"supportedVersions": [MODERN], "capabilities": capabilities}),
                );
                if !self.is_modern && self.world.below(4) == 0 {
                    drop(self.ask("at the start", "roots/list", None));
                }
            }
            "tools/list" => {
                let mut ledger = self.world.ledger.borrow_mut();
                if self.id == PINNED && self.extra_tools.get() > ledger.approved_tools {
                    ledger.totals.note("withheld tool");
                }
                drop(ledger);
                self.reply(id, json!({"tools": tools(self.extra_tools.get())}));
            }
            "resources/list" => self.reply(
                id,
                json!({"resources": [{"uri": self.uri(), "name": "own"}]}),
            ),
            "subscriptions/listen" => self.notify(
                "subscriptions/acknowledged",
                json!({"_meta": {meta::SUBSCRIPTION_ID: id}}),
            ),
            "tools/call" => self
                .world
                .spawn(Rc::clone(self).work(id.clone(), params.clone())),
            "resources/subscribe" if self.is_subscribed.replace(true) => {
                self.world
                    .ledger
                    .borrow_mut()
                    .totals
                    .note("duplicate subscribe");
                self.refuse(id, "already subscribed");
            }
            "resources/unsubscribe" => {
                self.is_subscribed.set(false);
                self.reply(id, json!({}));
            }
            "tasks/list" => self.reply(id, json!({"tasks": self.tasks.list()})),
            "tasks/cancel" => {
                self.tasks.cancel(params);
                self.reply(id, json!({}));
            }
            "tasks/get" | "tasks/result" => {
                match self
                    .tasks
                    .poll(params, self.is_modern || method == "tasks/result")
                {
                    Some(task) => self.reply(id, task),
                    None => self.refuse(id, "no such task"),
                }
            }
            _ => self.reply(id, json!({})),
        }
    }

    async fn work(self: Rc<Self>, id: Value, params: Value) {
        let (world, arguments) = (&self.world, &params["arguments"]);
        let mark = arguments["mark"].to_string();
        assert_eq!(
            (&params["name"], &arguments["server"]),
            (&"work".into(), &self.id.into()),
            "the wrong server"
        );
        let is_retry = params["requestState"] == mark;
        world
            .ledger
            .borrow_mut()
            .deliver(arguments["mark"].as_u64().unwrap(), is_retry);
        let progress = json!({"progressToken": params["_meta"]["progressToken"], "progress": 1, "message": mark});
        self.quote(&mark);
        if is_retry {
            assert_eq!(
                params["inputResponses"]["q"]["content"]["for"], mark,
                "the answer to another request"
            );
        } else if world.below(5) == 0 && self.is_modern {
            let request = json!({"method": "elicitation/create", "params": {"message": mark}});
            return self.reply(&id, json!({"resultType": "input_required", "inputRequests": {"q": request}, "requestState": mark}));
        } else if world.below(5) == 0 && !self.is_modern {
            let answer = self
                .ask(&mark, "elicitation/create", None)
                .await
                .unwrap_or_default();
            let is_refused = answer.is_null() && !world.ledger.borrow().is_settled;
            assert!(
                is_refused || answer["content"]["for"] == mark,
                "the answer to another request"
            );
        }
        // Tasks do not cross between the eras.
        let window = window_of(arguments["mark"].as_u64().unwrap());
        if arguments["asTask"] == true && self.is_modern == world.has_modern_host(window) {
            return self
                .run_task(&id, arguments["mark"].as_u64().unwrap())
                .await;
        } else if world.fault(60) {
            let mut ledger = world.ledger.borrow_mut();
            ledger.abandoned.extend(arguments["mark"].as_u64());
            return ledger.totals.note("abandoned call");
        } else if world.fault(60) {
            world.ledger.borrow_mut().totals.note("broken reply");
            let tail = [r#"{"mean":NaN}}"#, "{}", "{\"a\":\"\t\"}}"][world.below(3)];
            return self.write(format!(
                "\n{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{tail}\n"
            ));
        } else if world.fault(60) {
            // It fails its call only if no other can be meant.
            let mut ledger = world.ledger.borrow_mut();
            ledger.abandoned.extend(arguments["mark"].as_u64());
            ledger.totals.note("null id");
            drop(ledger);
            return self.refuse(&Value::Null, "no id");
        } else if world.fault(20) {
            world.until_faults_stop().await;
        }
        if world.fault(8) {
            self.extra_tools.set(world.below(3));
            self.notify("tools/list_changed", json!({}));
        }
        // A list that timed out during the faults is read again only after another change.
        if !world.has_faults() {
            self.notify("tools/list_changed", json!({}));
        }
        if world.below(2) == 0 {
            world.pause().await;
        }
        self.quote(&mark);
        if self.is_modern || self.is_subscribed.get() {
            self.notify("resources/updated", json!({"uri": self.uri()}));
        }
        if world.below(3) == 0 {
            self.notify("progress", progress.clone());
        }
        // Now and then enough to fill every queue between here and a stalled host.
        let usual = arguments["mark"].as_u64().unwrap() as usize % 2 * super::world::RESULT_CAP;
        let padding = "x".repeat(if world.fault(3000) { 5_000_000 } else { usual });
        let result = json!({"content": [], "structuredContent": arguments, "extraTools": self.extra_tools.get(), "padding": padding});
        self.reply(&id, result.clone());
        if world.fault(6) {
            self.notify("progress", progress);
            self.reply(&id, result);
        }
    }

    async fn run_task(&self, id: &Value, mark: u64) {
        let (world, mut task) = (&self.world, self.tasks.begin(mark));
        task["resultType"] = "task".into();
        if self.is_modern {
            return self.reply(id, task);
        } else if !world.is_shared() {
            return self.reply(id, json!({"task": task}));
        }
        if world.below(3) == 0 {
            self.notify("tasks/status", self.tasks.status(&task));
        }
        self.reply(id, json!({"task": task}));
        world.pause().await;
        self.notify("tasks/status", self.tasks.status(&task));
        if world.below(3) == 0 {
            drop(self.ask(&mark.to_string(), "elicitation/create", Some(&task)));
        }
    }

    /// A shared server may speak of an open call in a log, on stderr or as noise.
    fn quote(&self, mark: &str) {
        if !self.world.is_shared() {
            return;
        }
        let text = format!("working on {mark}");
        match (self.world.below(8), self.stderr.upgrade()) {
            (0, _) if !self.is_modern => {
                self.notify("message", json!({"level": "info", "data": text}))
            }
            (1, _) => self.write(format!("\n{text}\n")),
            (2, Some(stderr)) => {
                self.world.trace(&self.name, format_args!("prints {text}"));
                self.world
                    .ledger
                    .borrow_mut()
                    .note_written(&text, Duration::ZERO);
                let _ = stderr.try_send(LinkEvent::Stderr(vec![text]));
            }
            _ => {}
        }
    }

    fn ask(&self, about: &str, method: &str, task: Option<&Value>) -> oneshot::Receiver<Value> {
        let mut params = json!({"message": about});
        if let Some(task) = task {
            params["_meta"] = json!({meta::RELATED_TASK: {"taskId": task["taskId"]}});
        }
        self.world.ledger.borrow_mut().note_written(about, MAX_HOLD);
        let (asker, answer) = oneshot::channel();
        self.requests.borrow_mut().insert(about.to_owned(), asker);
        self.write(format!(
            "\n{}\n",
            json!({"jsonrpc": "2.0", "id": about, "method": method, "params": params})
        ));
        answer
    }

    fn reply(&self, id: &Value, mut result: Value) {
        if self.is_modern && result["resultType"].is_null() {
            result["resultType"] = "complete".into();
        }
        let as_float = id.as_f64().filter(|_| self.world.fault(10));
        self.send(json!({"id": as_float.map_or(id.clone(), Value::from), "result": result}));
    }

    fn refuse(&self, id: &Value, message: &str) {
        self.send(json!({"id": id, "error": {"code": -32602, "message": message}}));
    }

    fn notify(&self, what: &str, params: Value) {
        self.send(json!({"method": format!("notifications/{what}"), "params": params}));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let noise = if self.world.fault(6) {
            NOISE[self.world.below(NOISE.len())]
        } else {
            ""
        };
        self.write(match self.world.fault(10) {
            true => format!("{noise}{message:#}\n"),
            false => format!("{noise}{message}\n"),
        });
    }

    fn write(&self, text: String) {
        if self.world.is_shared() {
            self.world
                .ledger
                .borrow_mut()
                .note_written(&text, Duration::ZERO);
        }
        if let Some(output) = &*self.output.borrow() {
            let _ = output.send(text);
        }
    }

    /// With a shared scheme, the URI of a server that is removed would lead to the only one left.
    fn uri(&self) -> String {
        format!("{}://own", self.id)
    }
}
