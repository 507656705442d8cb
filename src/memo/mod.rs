//! geek-memo: an ordinary MCP server over two plain files. It knows nothing of the gateway.

mod definitions;
mod document;
mod folder;
mod server;
mod store;
mod text_file;
mod updates;

use std::path::PathBuf;

use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::diagnose::{Diagnosis, catch_panic};
use crate::files::Dirs;
use crate::wire::MAX_MESSAGE_BYTES;

/// Serves one connection until its input ends. Nothing on disk is touched before the first use.
pub async fn serve(
    dir: PathBuf,
    dirs: Dirs,
    reader: impl AsyncRead + Send + Unpin + 'static,
    writer: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<(), Diagnosis> {
    let server = server::MemoServer::new(folder::Folder::new(dir, dirs));
    let transport = AsyncRwTransport::new(reader, writer).with_max_line_length(MAX_MESSAGE_BYTES);
    let serving = async {
        match rmcp::serve_server(server, transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(stopped),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(stopped(error)),
        }
    };
    catch_panic(serving).await?
}

fn stopped(error: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new(
        "memo-stopped",
        format!("the connection failed: {error}"),
        "`trunkline memo` is launched by an MCP host; to try it by hand, run `trunkline call geek-memo_read_memo`",
    )
}
