//! A host of either era that calls, cancels and stalls, and checks every line that it reads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc::UnboundedSender;

use super::ledger::MARKS_PER_WINDOW;
use super::requests::Requests;
use super::world::{PINNED, SERVERS, World};
use crate::protocol::{MODERN, meta};
use crate::transport::{Reader, Writer};

pub struct Host {
    pub requests: RefCell<Requests>,
    world: Rc<World>,
    window: u64,
    output: RefCell<Option<UnboundedSender<String>>>,
    is_modern: bool,
    last_id: Cell<u64>,
    listeners: RefCell<Vec<u64>>,
    tools: RefCell<BTreeSet<String>>,
}

impl Host {
    pub fn start(world: &Rc<World>, window: u64, reader: Reader, writer: Writer) -> Rc<Self> {
        let host = Rc::new(Self {
            requests: RefCell::default(),
            world: Rc::clone(world),
            window,
            output: RefCell::new(Some(world.wire(format!("host{window}"), writer))),
            is_modern: world.has_modern_host(window),
            last_id: Cell::new(0),
            listeners: RefCell::default(),
            tools: RefCell::default(),
        });
        if !host.is_modern {
            host.request("initialize", json!({"capabilities": capabilities()}));
            host.send(json!({"method": "notifications/initialized"}));
        }
        world.spawn(Rc::clone(&host).read(reader));
        host
    }

    pub fn act(&self) {
        let server = self.world.any_server();
        let uri = format!("{server}://own");
        match self.world.below(14) {
            0 | 1 => {
                let newest = self
                    .requests
                    .borrow()
                    .open
                    .keys()
                    .rev()
                    .nth(self.world.below(3))
                    .copied();
                newest
                    .into_iter()
                    .filter(|id| *id > 1)
                    .for_each(|id| self.cancel(id));
            }
            2 => self.list_tools(),
            3 if self.is_modern => {
                let wanted = json!({"toolsListChanged": true, "resourceSubscriptions": [uri]});
                self.listeners
                    .borrow_mut()
                    .push(self.request("subscriptions/listen", json!({"notifications": wanted})));
            }
            3 => drop(self.request("resources/subscribe", json!({"uri": uri}))),
            4 if !self.is_modern => drop(self.request("resources/subscribe", json!({"uri": uri}))),
            5..8 => drop(self.call(server, true)),
            _ => drop(self.call(server, false)),
        }
    }

    /// Gives the call's mark.
    pub fn call(&self, server: &str, as_task: bool) -> u64 {
        let mark = self.window * MARKS_PER_WINDOW + self.last_id.get() + 1;
        self.request("tools/call", json!({"name": format!("{server}_work"), "arguments": {"mark": mark, "server": server, "asTask": as_task}}));
        mark
    }

    pub fn list_tools(&self) {
        self.request("tools/list", json!({}));
    }

    pub fn list_tasks(&self) {
        if !self.is_modern {
            self.request("tasks/list", json!({}));
        }
    }

    /// What a list gives at once, which is sooner than any server can start.
    pub async fn tools(&self) -> BTreeSet<String> {
        self.tools.take();
        self.list_tools();
        tokio::time::sleep(Duration::from_millis(100)).await;
        self.tools.take()
    }

    pub fn cancel_abandoned_calls(&self) {
        let ledger = self.world.ledger.borrow();
        let is_abandoned = |params: &Value| {
            params["arguments"]["mark"]
                .as_u64()
                .is_some_and(|mark| ledger.abandoned.contains(&mark))
        };
        let requests = self.requests.borrow();
        let open = requests
            .open
            .iter()
            .filter(|(_, params)| is_abandoned(params));
        let ids: Vec<u64> = open.map(|(id, _)| *id).collect();
        drop((ledger, requests));
        ids.into_iter().for_each(|id| self.cancel(id));
    }

    pub fn end_subscriptions(&self) {
        self.listeners
            .take()
            .into_iter()
            .for_each(|id| self.cancel(id));
        for server in SERVERS.iter().filter(|_| !self.is_modern) {
            self.request(
                "resources/unsubscribe",
                json!({"uri": format!("{server}://own"), "isEnd": true}),
            );
        }
    }

    pub fn close(&self) {
        self.output.take();
    }

    fn cancel(&self, id: u64) {
        let Some(params) = self.requests.borrow_mut().open.remove(&id) else {
            return;
        };
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        let proof = self.last_id.get() + 1;
        self.request(
            if self.is_modern {
                "server/discover"
            } else {
                "ping"
            },
            json!({}),
        );
        self.requests
            .borrow_mut()
            .cancelled
            .insert(id, (proof, params));
        self.world.ledger.borrow_mut().totals.note("cancel");
    }

    fn request(&self, method: &str, mut params: Value) -> u64 {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        params["_meta"] = json!({"progressToken": format!("token-{id}")});
        if self.is_modern {
            params["_meta"][meta::PROTOCOL_VERSION] = MODERN.into();
            params["_meta"][meta::CLIENT_CAPABILITIES] = capabilities();
        }
        self.send(json!({"id": id, "method": method, "params": params}));
        self.requests.borrow_mut().open.insert(id, params);
        id
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        if let Some(output) = &*self.output.borrow() {
            let _ = output.send(format!("{message}\n"));
        }
    }

    async fn read(self: Rc<Self>, reader: Reader) {
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            self.world.trace(
                format_args!("host{}", self.window),
                format_args!("reads {line}"),
            );
            let message: Value = serde_json::from_str(&line).expect("stdout holds only JSON");
            assert_eq!(message["jsonrpc"], "2.0");
            match (message["method"].as_str(), message["id"].as_u64()) {
                (None, Some(id)) => self.take_reply(id, &message["result"]),
                (Some(method), Some(id)) => self.take_request(id, method, &message["params"]),
                (Some(method), None) => self.take_notification(method, &message["params"]),
                (None, None) => panic!("neither a reply nor a request: {line}"),
            }
            if self.world.fault(15) {
                self.world.pause().await;
            }
        }
    }

    fn take_reply(self: &Rc<Self>, id: u64, result: &Value) {
        let Some(mut params) = self.requests.borrow_mut().reply(id) else {
            return;
        };
        assert!(
            result.is_null() || result["resultType"].is_string() == self.is_modern,
            "{result}"
        );
        let Some(mark) = params["arguments"]["mark"].as_u64() else {
            return self.take_other_reply(&params, result);
        };
        let mut ledger = self.world.ledger.borrow_mut();
        if let Some(id) = result.get("task").unwrap_or(result).get("taskId") {
            ledger.totals.note("task");
            ledger
                .tasks
                .entry(mark)
                .and_modify(|task| task.has_reached_host = true);
            self.poll_later("tasks/get", json!({"taskId": id, "mark": mark}));
        } else if let Some(requests) = result["inputRequests"].as_object() {
            ledger.totals.note("input");
            let answer_to =
                |request: &Value| answer(request["method"].as_str().unwrap(), &request["params"]);
            params["inputResponses"] = requests
                .iter()
                .map(|(key, request)| (key.clone(), answer_to(request)))
                .collect();
            params["requestState"] = result["requestState"].clone();
            params
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
            self.later(move |host| {
                host.request("tools/call", params);
            });
        } else if result.is_null() || result["isError"] == true {
            ledger.totals.note("failure");
        } else {
            // A cut result has its structured content as text.
            let cut = result["content"][0]["text"].as_str();
            let data = cut.map_or(result["structuredContent"].clone(), |it| {
                it.parse().unwrap()
            });
            assert_eq!(data, params["arguments"], "the reply is to another call");
            if cut.is_some() {
                ledger.totals.note("cut result");
            }
            let extra_tools = result["extraTools"].as_u64().unwrap() as usize;
            let succeeded = &mut self.requests.borrow_mut().succeeded;
            assert!(succeeded.insert(mark, extra_tools).is_none());
            ledger.totals.note("result");
        }
    }

    fn take_other_reply(self: &Rc<Self>, params: &Value, result: &Value) {
        let mut ledger = self.world.ledger.borrow_mut();
        if let Some(tools) = result["tools"].as_array() {
            let names: BTreeSet<String> = tools
                .iter()
                .map(|tool| tool["name"].as_str().unwrap().to_owned())
                .collect();
            let unapproved = format!("{PINNED}_extra{}", ledger.approved_tools);
            assert!(!names.contains(&unapproved), "{unapproved} is listed");
            self.tools.replace(names);
        } else if let (Some(uri), false) = (
            params["uri"].as_str(),
            result.is_null() || params["isEnd"] == true,
        ) {
            self.requests.borrow_mut().subscribed.insert(uri.to_owned());
        } else if let Some(status) = result["status"].as_str() {
            let mut next = json!({"taskId": params["taskId"], "mark": params["mark"]});
            if status == "working" {
                self.poll_later("tasks/get", next);
            } else if self.is_modern || params["isLast"] == true {
                ledger.totals.note("task result");
            } else {
                next["isLast"] = true.into();
                self.poll_later("tasks/result", next);
            }
        }
    }

    /// Now and then the host forgets a task, which must then expire.
    fn poll_later(self: &Rc<Self>, method: &'static str, params: Value) {
        let host = Rc::clone(self);
        self.world.spawn(async move {
            tokio::time::sleep(Duration::from_secs(host.world.below(20) as u64 + 1)).await;
            if !host.world.fault(6) {
                host.request(method, params);
            }
        });
    }

    fn take_request(self: &Rc<Self>, id: u64, method: &str, params: &Value) {
        assert!(!self.is_modern, "a stateless host was sent {method}");
        let (reply, is_ping) = (
            json!({"id": id, "result": answer(method, params)}),
            method == "ping",
        );
        if !is_ping {
            self.world.ledger.borrow_mut().totals.note("server request");
        }
        if !(is_ping && self.world.fault(5)) {
            self.later(move |host| host.send(reply));
        }
    }

    fn take_notification(&self, method: &str, params: &Value) {
        let mut ledger = self.world.ledger.borrow_mut();
        let mut requests = self.requests.borrow_mut();
        let listener = params["_meta"][meta::SUBSCRIPTION_ID].as_u64();
        match method {
            "notifications/progress" => {
                let id = params["progressToken"]
                    .as_str()
                    .unwrap()
                    .strip_prefix("token-")
                    .unwrap()
                    .parse()
                    .unwrap();
                let call = requests
                    .params_of(id)
                    .expect("progress for a finished call");
                assert_eq!(
                    params["message"],
                    call["arguments"]["mark"].to_string(),
                    "progress of another call"
                );
                ledger.totals.note("progress");
                return;
            }
            "notifications/resources/updated" => {
                requests
                    .updated
                    .insert(params["uri"].as_str().unwrap().to_owned());
                ledger.totals.note("update");
            }
            "notifications/tools/list_changed" => ledger.totals.note("list change"),
            "notifications/resources/list_changed" | "notifications/subscriptions/acknowledged" => {
            }
            "notifications/cancelled" | "notifications/message" | "notifications/tasks/status"
                if !self.is_modern => {}
            _ => panic!("nobody expects {method}"),
        }
        assert_eq!(listener.is_some(), self.is_modern, "{method} {params}");
        assert!(
            listener.is_none_or(|id| requests.params_of(id).is_some()),
            "{method} for a closed listener"
        );
    }

    /// Acts as a person would: soon, or only after a long while. A stateless host may never return.
    fn later(self: &Rc<Self>, act: impl FnOnce(&Self) + 'static) {
        let host = Rc::clone(self);
        self.world.spawn(async move {
            host.world.pause().await;
            if host.world.fault(12) {
                host.world.until_faults_stop().await;
            }
            if !(host.is_modern && host.world.fault(10)) {
                act(&host);
            }
        });
    }
}

fn capabilities() -> Value {
    json!({"elicitation": {}, "roots": {}})
}

/// An answer repeats its request, so that a server can tell whether it got the right one.
fn answer(method: &str, params: &Value) -> Value {
    match method {
        "elicitation/create" if params["message"].as_str().unwrap().starts_with("Trunkline") => {
            json!({"action": "accept"})
        }
        "elicitation/create" => {
            let (_asker, text) = params["message"]
                .as_str()
                .unwrap()
                .split_once("] ")
                .unwrap();
            json!({"action": "accept", "content": {"for": text}})
        }
        "roots/list" => json!({"roots": []}),
        "ping" => json!({}),
        _ => panic!("nobody expects {method}"),
    }
}
