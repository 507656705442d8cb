//! The one kind of connection that every transport yields.

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use crate::diagnose::Diagnosis;
use crate::protocol::ids::OutgoingId;
use crate::wire::Placement;

const IN_PROCESS_BUFFER_BYTES: usize = 256 * 1024;
/// A transport waits when this many events are unread.
const QUEUED_EVENTS: usize = 64;

pub type Reader = Box<dyn AsyncRead + Unpin + Send>;
pub type Writer = Box<dyn AsyncWrite + Unpin + Send>;

/// Two byte streams of newline-delimited JSON-RPC, and a channel of events.
pub struct Link {
    pub reader: Reader,
    pub writer: Writer,
    /// Closes when nothing of the server is left: no process, grandchild or session.
    pub events: mpsc::Receiver<LinkEvent>,
    /// Dropping this, with `writer`, stops the server: gracefully at first, then by force.
    pub keep_alive: oneshot::Sender<()>,
    pub pid: Option<u32>,
    /// Only to a shared server. It is sent when the window begins to leave through an edit or a
    /// restart, and otherwise dropped with `keep_alive`.
    pub on_drain: Option<oneshot::Sender<()>>,
}

#[derive(Debug)]
pub enum LinkEvent {
    /// Whole lines of the server's stderr, without their line ends.
    Stderr(Vec<String>),
    /// What a shared server's broker has found on its stdout beside messages.
    Noise(Vec<String>),
    /// A broker has found a message that was not alone on its line.
    Recovered(Placement),
    /// A broker has started the server again during the handshake, as this process.
    Relaunched(Option<u32>),
    /// Another window has restarted a shared server.
    Replaced(Replacement),
    /// The request with this id will get no reply, though the link lives on.
    Failed { id: OutgoingId, why: Diagnosis },
    /// A remote server's session expired, and a new one is open. Before any call, the transport
    /// posts the requests that it is sent here, which restore the log level and subscriptions.
    SessionRenewed(oneshot::Sender<Vec<String>>),
    /// The server is gone. Sent once, after its last stderr.
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacement {
    /// The new process is ready.
    Beside,
    /// It needs this one's port or lock, and starts when this one has drained.
    Afterwards,
}

#[derive(Debug)]
pub enum Ending {
    Exited(std::process::ExitStatus),
    Lost(Diagnosis),
}

/// The server's side of a link that stays inside this process.
pub struct FarEnd {
    pub reader: Reader,
    pub writer: Writer,
    pub events: mpsc::Sender<LinkEvent>,
    /// Resolves when the server should stop.
    pub stopped: oneshot::Receiver<()>,
}

impl Link {
    pub fn in_process() -> (Self, FarEnd) {
        let (reader, far_writer) = tokio::io::duplex(IN_PROCESS_BUFFER_BYTES);
        let (writer, far_reader) = tokio::io::duplex(IN_PROCESS_BUFFER_BYTES);
        let (link, events, stopped) = Self::over(Box::new(reader), Box::new(writer), None);
        let far_end = FarEnd {
            reader: Box::new(far_reader),
            writer: Box::new(far_writer),
            events,
            stopped,
        };
        (link, far_end)
    }

    /// A link over two streams, with the transport's ends of `events` and `keep_alive`.
    pub fn over(
        reader: Reader,
        writer: Writer,
        pid: Option<u32>,
    ) -> (Self, mpsc::Sender<LinkEvent>, oneshot::Receiver<()>) {
        let (event_sender, events) = mpsc::channel(QUEUED_EVENTS);
        let (keep_alive, stopped) = oneshot::channel();
        let link = Self {
            reader,
            writer,
            events,
            keep_alive,
            pid,
            on_drain: None,
        };
        (link, event_sender, stopped)
    }
}

/// The signal that ended a process, where there are signals.
pub fn signal_of(status: std::process::ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(not(unix))]
    return status.code().and(None);
}
