//! The default reply to each method: what a well-behaved server would say.

use serde_json::{Value, json};

use crate::server::{Request, Server, notify};
use crate::spec::{LATEST_LEGACY, MODERN, Spec, meta};
use crate::tasks;

pub enum Answer {
    /// JSON text.
    Result(String),
    Error(Value),
    /// The request stays open.
    Silence,
}

pub fn error(code: i32, message: impl Into<String>) -> Answer {
    Answer::Error(json!({"code": code, "message": message.into()}))
}

/// `answers` are the client's replies to the sampling, elicitation or roots requests made for this one.
pub fn default_answer(server: &Server, request: &Request, answers: &[Value]) -> Answer {
    let (spec, params) = (server.spec(), &request.params);
    let modern = server.is_modern();
    if let Some(refusal) = refuse_other_era(modern, request) {
        return refusal;
    }
    let (name, uri) = (server.name(), params["uri"].as_str().unwrap_or_default());
    let result = match (request.method.as_str(), modern) {
        ("initialize", false) | ("server/discover", true) => initialize_result(server, params),
        ("tools/list", _) => return page(server, "tools", &spec.tools, params),
        ("prompts/list", _) => return page(server, "prompts", &spec.prompts, params),
        ("resources/list", _) => return page(server, "resources", &spec.resources, params),
        ("resources/templates/list", _) => {
            return page(server, "resourceTemplates", &spec.templates, params);
        }
        ("tools/call", _) => tool_result(server, params, answers),
        ("prompts/get", _) => {
            let text = format!("{name} {}", params["name"].as_str().unwrap_or_default());
            let content = json!({"type": "text", "text": text});
            json!({"messages": [{"role": "user", "content": content}], "answers": answers})
        }
        ("resources/read", _) if uri.ends_with("missing") => {
            let code = if modern { -32602 } else { -32002 };
            let data = json!({"uri": uri});
            let error = json!({"code": code, "message": "Resource not found", "data": data});
            return Answer::Error(error);
        }
        ("resources/read", _) => {
            let mut result = json!({"contents": [{"uri": uri, "text": format!("{name} {uri}")}]});
            add_cache_hints(server, &mut result);
            result
        }
        ("completion/complete", _) => {
            let target = params["ref"].get("name").unwrap_or(&params["ref"]["uri"]);
            json!({"completion": {"values": [name, target]}})
        }
        ("ping", false) => json!({}),
        ("logging/setLevel", false) => {
            server.session().log_level = params["level"].as_str().map(str::to_owned);
            json!({})
        }
        ("resources/subscribe", false) => {
            server.session().subscriptions.insert(uri.to_owned());
            json!({})
        }
        ("resources/unsubscribe", false) => {
            server.session().subscriptions.remove(uri);
            json!({})
        }
        ("subscriptions/listen", true) => return listen(server, request),
        (method, _) if method.starts_with("tasks/") => return tasks::answer(server, request),
        (method, _) => return error(-32601, format!("Method not found: {method}")),
    };
    complete(server, result)
}

pub fn complete(server: &Server, mut result: Value) -> Answer {
    add_result_fields(server, &mut result, "complete");
    Answer::Result(result.to_string())
}

/// Adds the fields that every modern result has.
pub fn add_result_fields(server: &Server, result: &mut Value, result_type: &str) {
    if server.is_modern() {
        result["resultType"] = result_type.into();
        result["_meta"][meta::SERVER_INFO] = identity(server);
    }
}

/// Every tool echoes its `text` argument, and says who was called with what.
pub fn tool_result(server: &Server, params: &Value, answers: &[Value]) -> Value {
    let text = params["arguments"]["text"].as_str().unwrap_or("done");
    json!({
        "content": [{"type": "text", "text": text}],
        "structuredContent": {
            "server": server.name(),
            "pid": std::process::id(),
            "tool": params["name"],
            "arguments": params["arguments"],
            "answers": answers,
        },
    })
}

fn refuse_other_era(modern: bool, request: &Request) -> Option<Answer> {
    let fields = &request.params["_meta"];
    if !modern {
        // Real legacy servers fail on these keys too.
        let leaked = [meta::VERSION, meta::CAPABILITIES, meta::LOG_LEVEL];
        let leaked = leaked.into_iter().find(|key| fields.get(key).is_some())?;
        let unknown = request.method == "server/discover";
        let code = if unknown { -32601 } else { -32602 };
        return Some(error(code, format!("unexpected _meta key {leaked}")));
    }
    if fields[meta::VERSION] != MODERN {
        let requested = &request.params["protocolVersion"];
        let requested = fields.get(meta::VERSION).unwrap_or(requested);
        let data = json!({"supported": [MODERN], "requested": requested});
        let message = "Unsupported protocol version";
        let refusal = json!({"code": -32022, "message": message, "data": data});
        return Some(Answer::Error(refusal));
    }
    let complete = fields[meta::CAPABILITIES].is_object();
    (!complete).then(|| error(-32602, "_meta lacks the client's capabilities"))
}

fn identity(server: &Server) -> Value {
    json!({"name": server.name(), "version": "1.0.0"})
}

fn initialize_result(server: &Server, params: &Value) -> Value {
    let spec = server.spec();
    let mut initialize_result = json!({"capabilities": capabilities(&spec)});
    if server.is_modern() {
        initialize_result["supportedVersions"] = json!([MODERN]);
        add_cache_hints(server, &mut initialize_result);
    } else {
        let asked = params["protocolVersion"].as_str().filter(|v| *v < MODERN);
        let version = spec.version.as_deref().or(asked).unwrap_or(LATEST_LEGACY);
        initialize_result["protocolVersion"] = version.into();
        initialize_result["serverInfo"] = identity(server);
    }
    if let Some(instructions) = &spec.instructions {
        initialize_result["instructions"] = instructions.as_str().into();
    }
    initialize_result
}

fn capabilities(spec: &Spec) -> Value {
    spec.capabilities.clone().unwrap_or_else(|| {
        json!({
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "logging": {},
            "completions": {},
        })
    })
}

fn add_cache_hints(server: &Server, result: &mut Value) {
    if server.is_modern() {
        result["ttlMs"] = server.spec().ttl_ms.into();
        result["cacheScope"] = "private".into();
    }
}

fn page(server: &Server, field: &str, items: &[String], params: &Value) -> Answer {
    let spec = server.spec();
    let cursor = params["cursor"].as_str().and_then(|at| at.parse().ok());
    let start = cursor.unwrap_or(0).min(items.len());
    let end = (start + spec.page_size.unwrap_or(items.len())).min(items.len());
    let mut result = json!({field: "$ITEMS"});
    if end < items.len() {
        result["nextCursor"] = end.to_string().into();
    } else if spec.endless_cursor {
        result["nextCursor"] = start.to_string().into();
    }
    add_cache_hints(server, &mut result);
    add_result_fields(server, &mut result, "complete");
    let items = format!("[{}]", items[start..end].join(","));
    Answer::Result(result.to_string().replacen("\"$ITEMS\"", &items, 1))
}

fn listen(server: &Server, request: &Request) -> Answer {
    let id = request.id.clone().unwrap_or_default();
    let filter = request.params["notifications"].clone();
    let params = json!({"_meta": {meta::SUBSCRIPTION: id}, "notifications": filter});
    notify("notifications/subscriptions/acknowledged", &params);
    server.session().listeners.push((id, filter));
    Answer::Silence
}
