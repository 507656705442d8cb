//! As much of HTTP/1.1 as the mocks need, with a thread for each connection.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use url::Url;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: Url,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// Null unless the body is JSON.
    pub json: Value,
    /// Counts the server's connections from 0.
    pub connection: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The JSON-RPC method, or else the HTTP one.
    pub fn is(&self, method: &str) -> bool {
        self.json["method"].as_str().unwrap_or(&self.method) == method
    }

    /// From the query or a form.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let form = url::form_urlencoded::parse(self.body.as_bytes());
        let mut all = self.url.query_pairs().chain(form);
        all.find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }
}

/// The writing side of a connection. Write errors are ignored: the client may have gone.
#[derive(Clone)]
pub struct Response(Arc<TcpStream>);

impl Response {
    pub fn send(&self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        let length = body.len().to_string();
        let head = head(status, &[headers, &[("Content-Length", &length)]].concat());
        self.write(&[head.as_bytes(), body].concat());
    }

    pub fn json(&self, status: u16, body: impl ToString) {
        self.send(
            status,
            &[("Content-Type", "application/json")],
            body.to_string(),
        );
    }

    pub fn begin_stream(&self, headers: &[(&str, &str)]) {
        let own = [
            ("Content-Type", "text/event-stream"),
            ("Transfer-Encoding", "chunked"),
        ];
        self.write(head(200, &[headers, &own].concat()).as_bytes());
    }

    pub fn chunk(&self, bytes: impl AsRef<[u8]>) {
        let size = format!("{:x}\r\n", bytes.as_ref().len());
        self.write(&[size.as_bytes(), bytes.as_ref(), b"\r\n"].concat());
    }

    pub fn event(&self, data: impl ToString) {
        let data = data.to_string().replace('\n', "\ndata: ");
        self.chunk(format!("event: message\ndata: {data}\n\n"));
    }

    pub fn end_stream(&self) {
        self.chunk("");
    }

    /// Drops the connection, as a network would.
    pub fn cut(&self) {
        self.0.shutdown(Shutdown::Both).ok();
    }

    pub fn wait_until_closed(&self) {
        while (&*self.0).read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
    }

    fn write(&self, bytes: &[u8]) {
        (&*self.0).write_all(bytes).ok();
    }
}

fn head(status: u16, headers: &[(&str, &str)]) -> String {
    let lines = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"));
    format!(
        "HTTP/1.1 {status} Mock\r\n{}\r\n",
        lines.collect::<String>()
    )
}

/// Stops accepting when dropped.
pub struct Server {
    pub port: u16,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request, &Response) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let stopped = Arc::new(AtomicBool::new(false));
        let (handler, stop) = (Arc::new(handler), Arc::clone(&stopped));
        std::thread::spawn(move || {
            let streams = listener.incoming().flatten();
            let streams = streams.take_while(|_| !stop.load(Ordering::SeqCst));
            for (connection, stream) in streams.enumerate() {
                stream.set_nodelay(true).ok();
                let (handler, response) = (Arc::clone(&handler), Response(Arc::new(stream)));
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(&*response.0);
                    while let Some(request) = read_request(&mut reader, connection) {
                        handler(&request, &response);
                    }
                    response.cut();
                });
            }
        });
        Self { port, stopped }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn read_request(reader: &mut impl BufRead, connection: usize) -> Option<Request> {
    // A TLS ClientHello has no line end to wait for.
    reader
        .fill_buf()
        .ok()?
        .first()
        .filter(|byte| byte.is_ascii_uppercase())?;
    let (first, headers, body) = read_message(reader)?;
    let mut words = first.split(' ');
    let base = Url::parse(&format!("http://{}", headers.get("host")?)).ok()?;
    Some(Request {
        method: words.next()?.to_owned(),
        url: base.join(words.next()?).ok()?,
        json: body.parse().unwrap_or_default(),
        headers,
        body,
        connection,
    })
}

fn read_message(reader: &mut impl BufRead) -> Option<(String, HashMap<String, String>, String)> {
    let lines = reader.lines().map_while(Result::ok);
    let mut lines = lines.take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let header = |line: String| {
        let (name, value) = line.split_once(':')?;
        Some((name.to_ascii_lowercase(), value.trim().to_owned()))
    };
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let length = headers
        .get("content-length")
        .map_or(Ok(0), |text| text.parse());
    let mut body = vec![0; length.ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((first, headers, String::from_utf8(body).ok()?))
}

/// One GET as a browser would make it: where it redirects to, or else the page.
pub fn browse(url: &str) -> String {
    let url = Url::parse(url.trim()).unwrap();
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    let (target, host) = (&url[url::Position::BeforePath..], url.authority());
    write!(stream, "GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    let (_, mut headers, page) = read_message(&mut BufReader::new(stream)).unwrap();
    headers.remove("location").unwrap_or(page)
}
