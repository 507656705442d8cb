//! An MCP server over each HTTP transport, with one tool, `echo`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::{Request, Response, Server};
use crate::support::wait_for_some;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Legacy Streamable HTTP, with JSON replies and no GET stream.
    Json,
    /// Legacy Streamable HTTP, with streamed replies and a GET stream.
    Streams,
    /// HTTP+SSE.
    Sse,
    Modern,
    /// `Modern` or `Json`, as each request asks.
    BothEras,
}

/// Returns whether it has answered the request.
type Hook = Arc<dyn Fn(&Request, &Response) -> bool + Send + Sync>;

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    hooks: Vec<Hook>,
    sessions_made: u32,
    session: Option<String>,
    stream: Option<Response>,
}

pub struct Mock {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start(style: Style) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request, response| {
            let hooks = {
                let mut state = shared.lock().unwrap();
                state.requests.push(request.clone());
                state.hooks.clone()
            };
            if !hooks.iter().rev().any(|hook| hook(request, response)) {
                shared.lock().unwrap().serve(style, request, response);
            }
        });
        Self { server, state }
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    pub fn url(&self) -> String {
        self.origin() + "/mcp"
    }

    /// Sees each request first, the latest hook before the others.
    pub fn hook(&self, hook: impl Fn(&Request, &Response) -> bool + Send + Sync + 'static) {
        self.state.lock().unwrap().hooks.push(Arc::new(hook));
    }

    /// Answers every request of this method.
    pub fn on(
        &self,
        method: &'static str,
        answer: impl Fn(&Request, &Response) + Send + Sync + 'static,
    ) {
        self.hook(move |request, response| {
            request
                .is(method)
                .then(|| answer(request, response))
                .is_some()
        });
    }

    /// Answers the next request of this method.
    pub fn once(
        &self,
        method: &'static str,
        answer: impl FnOnce(&Request, &Response) + Send + 'static,
    ) {
        let answer = Mutex::new(Some(answer));
        self.hook(move |request, response| {
            let answer = answer.lock().unwrap().take_if(|_| request.is(method));
            answer.map(|answer| answer(request, response)).is_some()
        });
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn received(&self, method: &str) -> Vec<Request> {
        let mut all = self.requests();
        all.retain(|request| request.is(method));
        all
    }

    /// The nth request of this method, counted from 1.
    #[track_caller]
    pub fn wait_for(&self, method: &str, nth: usize) -> Request {
        wait_for_some(method, || self.received(method).get(nth - 1).cloned())
    }

    /// The open GET stream.
    #[track_caller]
    pub fn stream(&self) -> Response {
        wait_for_some("a GET stream", || self.state.lock().unwrap().stream.clone())
    }

    pub fn cut_stream(&self) {
        let stream = self.stream();
        self.state.lock().unwrap().stream = None;
        stream.cut();
    }

    /// Leaves the GET stream open, as a dead peer would.
    pub fn forget_session(&self) {
        self.state.lock().unwrap().session = None;
    }

    pub fn reply(request: &Request, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result})
    }

    pub fn text_reply(request: &Request, text: &str) -> Value {
        Self::reply(
            request,
            json!({"content": [{"type": "text", "text": text}]}),
        )
    }

    pub fn error(id: &Value, code: i64, message: &str) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
    }
}

impl State {
    fn serve(&mut self, style: Style, request: &Request, response: &Response) {
        let style = match (style, request.header("mcp-protocol-version")) {
            (Style::BothEras, Some("2026-07-28")) => Style::Modern,
            (Style::BothEras, _) => Style::Json,
            _ => style,
        };
        let session_id = request.header("mcp-session-id").map(str::to_owned);
        let session_id = session_id.or(request.parameter("session"));
        match (style, request.url.path(), &*request.method) {
            (Style::Modern, "/mcp", "POST") => self.answer(style, request, response),
            (Style::Sse, "/mcp", "GET") => {
                self.listen(response);
                let session = self.new_session();
                response.chunk(format!(
                    "event: endpoint\ndata: /post?session={session}\n\n"
                ));
            }
            (Style::Sse, "/post", _) if session_id == self.session => {
                self.answer(style, request, response)
            }
            (Style::Modern, "/mcp", _) | (Style::Json, "/mcp", "GET") => {
                response.send(405, &[], "")
            }
            (Style::Json | Style::Streams, "/mcp", method) => match session_id {
                None if request.is("initialize") => self.answer(style, request, response),
                None => response.json(400, Mock::error(&Value::Null, -32000, "No session")),
                Some(_) if session_id != self.session => response.send(404, &[], ""),
                Some(_) if method == "GET" => self.listen(response),
                Some(_) => self.answer(style, request, response),
            },
            _ => response.send(404, &[], "<html><title>Not Found</title></html>"),
        }
    }

    fn listen(&mut self, response: &Response) {
        response.begin_stream(&[]);
        self.stream = Some(response.clone());
    }

    fn new_session(&mut self) -> String {
        self.sessions_made += 1;
        self.session
            .insert(format!("s{}", self.sessions_made))
            .clone()
    }

    fn answer(&mut self, style: Style, request: &Request, response: &Response) {
        let Some(reply) = reply_to(style, request) else {
            return response.send(202, &[], "");
        };
        let is_new = request.is("initialize") && style != Style::Sse;
        let session = is_new.then(|| self.new_session());
        let headers: Vec<_> = session.iter().map(|id| ("Mcp-Session-Id", &**id)).collect();
        match style {
            Style::Json | Style::Modern | Style::BothEras => {
                let headers = [&headers[..], &[("Content-Type", "application/json")]].concat();
                response.send(200, &headers, format!("{reply:#}"));
            }
            Style::Streams => {
                response.begin_stream(&headers);
                response.event(format!("{reply:#}"));
                response.end_stream();
            }
            Style::Sse => {
                response.send(202, &[], "Accepted");
                self.stream.iter().for_each(|stream| stream.event(&reply));
            }
        }
    }
}

fn reply_to(style: Style, request: &Request) -> Option<Value> {
    let (id, method) = (request.json.get("id")?, request.json["method"].as_str()?);
    let capabilities = json!({"tools": {}, "resources": {"subscribe": true}, "logging": {}});
    let mut result = match (method, style == Style::Modern) {
        ("initialize", false) => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": capabilities,
            "serverInfo": {"name": "mock", "version": "1"},
        }),
        ("server/discover", true) => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
        }
        ("tools/list", _) => {
            json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]})
        }
        ("resources/list", _) => json!({"resources": [{"uri": "mock://笔记", "name": "note"}]}),
        ("resources/templates/list", _) => json!({"resourceTemplates": []}),
        ("resources/read", _) => json!({"contents": [{"uri": "mock://笔记", "text": "note"}]}),
        ("tools/call", _) => {
            let text = request.json["params"]["arguments"]["text"].as_str();
            Mock::text_reply(request, text.unwrap_or_default())["result"].take()
        }
        ("resources/subscribe" | "resources/unsubscribe" | "logging/setLevel", false) => json!({}),
        _ => return Some(Mock::error(id, -32601, "Method not found")),
    };
    if style == Style::Modern {
        result["resultType"] = "complete".into();
        result["ttlMs"] = 3_600_000.into();
    }
    Some(Mock::reply(request, result))
}
