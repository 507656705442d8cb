//! Finds out whether a silent server is waiting for `Content-Length` frames, as a language server does.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::config::Server;
use crate::downstream::{ClientHello, Context};
use crate::transport::Link;

/// Only a server that has parsed the request can send it back with a result.
const ID: &str = "trunkline-framed";
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Launches the server once more. It is gone afterwards.
pub async fn answers_a_frame(
    context: &Context,
    server: &Server,
    hello: &ClientHello,
    limit: Duration,
) -> bool {
    let launch = async {
        let server = context.secrets.fill(server).await?;
        context.system.launch(context, &server).await
    };
    let Ok(mut link) = launch.await else {
        return false;
    };
    let params = hello.initialize_params();
    let body =
        format!(r#"{{"jsonrpc":"2.0","id":"{ID}","method":"initialize","params":{params}}}"#);
    // With no line end after it, a server that reads lines never sees the request.
    let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let exchange = async {
        link.writer.write_all(frame.as_bytes()).await?;
        link.writer.flush().await?;
        let (mut reader, mut output) = ((&mut link.reader).take(MAX_OUTPUT_BYTES), Vec::new());
        while reader.read_buf(&mut output).await? > 0 && !is_reply(&output) {}
        std::io::Result::Ok(is_reply(&output))
    };
    let stderr = async { while link.events.recv().await.is_some() {} };
    let has_answered = tokio::select! {
        biased;
        outcome = timeout(limit, exchange) => matches!(outcome, Ok(Ok(true))),
        () = stderr => false,
    };
    let Link { mut events, .. } = { link };
    while events.recv().await.is_some() {}
    has_answered
}

fn is_reply(output: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(output, text.as_bytes()).is_some();
    has(ID) && has("\"result\"")
}
