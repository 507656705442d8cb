//! Tasks: those of 2025-11-25 for a legacy server, the extension's for a modern one.

use serde_json::{Value, json};

use crate::answers::{Answer, add_result_fields, complete, error};
use crate::server::{Request, Server, notify, write};

const TIME: &str = "2026-01-01T00:00:00Z";

#[derive(Clone)]
pub struct Task {
    status: &'static str,
    result: Option<Value>,
    /// The ids of `tasks/result` requests that came before the result.
    waiting: Vec<Value>,
}

/// Creates a task and returns the result that hands it to the client.
pub fn begin(server: &Server, id: &str) -> Value {
    let task = Task {
        status: "working",
        result: None,
        waiting: Vec::new(),
    };
    let mut handle = describe(server, id, &task);
    server.session().tasks.insert(id.to_owned(), task);
    if server.is_modern() {
        add_result_fields(server, &mut handle, "task");
        handle
    } else {
        json!({"task": handle})
    }
}

pub fn end(server: &Server, id: &str, mut result: Value) {
    if !server.is_modern() {
        result["_meta"] = json!({"io.modelcontextprotocol/related-task": {"taskId": id}});
    }
    let task = {
        let mut session = server.session();
        let task = session.tasks.get_mut(id).expect("the task was begun");
        if task.status != "working" {
            return;
        }
        task.status = "completed";
        task.result = Some(result.clone());
        task.clone()
    };
    if !server.is_modern() {
        notify("notifications/tasks/status", &describe(server, id, &task));
    }
    for request in task.waiting {
        let reply = json!({"jsonrpc": "2.0", "id": request, "result": result});
        write(format!("{reply}\n").as_bytes());
    }
}

pub fn answer(server: &Server, request: &Request) -> Answer {
    let modern = server.is_modern();
    let mut session = server.session();
    if request.method == "tasks/list" && !modern {
        let tasks = session.tasks.iter();
        let tasks: Vec<_> = tasks.map(|(id, task)| describe(server, id, task)).collect();
        return complete(server, json!({"tasks": tasks}));
    }
    let id = request.params["taskId"].as_str().unwrap_or_default();
    let Some(task) = session.tasks.get_mut(id) else {
        return error(-32602, format!("{} has no task {id}", server.name()));
    };
    let result = match (request.method.as_str(), modern, &task.result) {
        ("tasks/get", ..) => describe(server, id, task),
        ("tasks/update", true, _) => json!({}),
        ("tasks/result", false, Some(result)) => result.clone(),
        ("tasks/result", false, None) => {
            task.waiting.extend(request.id.clone());
            return Answer::Silence;
        }
        ("tasks/cancel", ..) => {
            task.status = "cancelled";
            if modern {
                json!({})
            } else {
                describe(server, id, task)
            }
        }
        (method, ..) => return error(-32601, format!("Method not found: {method}")),
    };
    complete(server, result)
}

/// `statusMessage` is the server's name, which tells a test where a request went.
fn describe(server: &Server, id: &str, task: &Task) -> Value {
    let mut description = json!({
        "taskId": id,
        "status": task.status,
        "statusMessage": server.name(),
        "createdAt": TIME,
        "lastUpdatedAt": TIME,
    });
    description[if server.is_modern() { "ttlMs" } else { "ttl" }] = 60_000.into();
    if let Some(result) = task.result.as_ref().filter(|_| server.is_modern()) {
        description["result"] = result.clone();
    }
    description
}
