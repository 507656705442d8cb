//! The `Connection`: what its users and its background tasks share, and all writing to the server.

use std::cell::{Cell, OnceCell, RefCell};
use std::process::ExitStatus;
use std::rc::Rc;
use std::sync::LazyLock;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::echo_filter::EchoFilter;
use super::list_changes::ListChanges;
use super::listen_streams::ListenStreams;
use super::output::OutputLog;
use super::pending::{Outcome, PendingRequests, Waiter};
use super::unmatched::Unmatched;
use crate::diagnose::{Diagnosis, Output};
use crate::downstream::Context;
use crate::downstream::sharing::Candidate;
use crate::protocol::ids::{CallId, ConnectionId, OutgoingId};
use crate::protocol::{Era, compose, translate};
use crate::transcript::{Event, Note, Peer};
use crate::transport::{Outbox, Replacement, Writer};
use crate::wire::{Framer, Json, Message, Splice, compact};

/// A call is refused while more than this is waiting for the server to read it.
const MAX_QUEUED_BYTES: usize = 64 * 1024 * 1024;
/// Replies and notifications are dropped past this: the server has long stopped reading.
const MAX_QUEUED_BYTES_WITH_REPLIES: usize = MAX_QUEUED_BYTES + 16 * 1024 * 1024;

/// From `initialize` or `server/discover`. `capabilities` and `server_info` are JSON objects.
#[derive(Clone, Debug, Default)]
pub struct InitializeResult {
    pub version: String,
    pub capabilities: String,
    pub server_info: String,
    pub instructions: Option<String>,
    /// The whole result, which a broker gives to each window.
    pub text: String,
}

impl InitializeResult {
    pub fn declares(&self, path: &[&str]) -> bool {
        let value = Json::parse(&self.capabilities).and_then(|all| all.at(path));
        value.is_some_and(|value| value.is_object() || value.is_true())
    }
}

pub struct Connection {
    id: ConnectionId,
    server_id: String,
    context: Context,
    peer: Peer,
    pid: Cell<Option<u32>>,
    /// Only for a server that is reached through a broker.
    shared: Option<Shared>,
    candidate: OnceCell<Candidate>,
    /// What our own requests carry in `_meta`. Only a modern server gets any.
    protocol_fields: Option<String>,
    initialize_result: OnceCell<InitializeResult>,
    outbox: Rc<Outbox>,
    framer: Rc<RefCell<Framer>>,
    pending: RefCell<PendingRequests>,
    unmatched: RefCell<Unmatched>,
    streams: ListenStreams,
    list_changes: ListChanges,
    output: Rc<OutputLog>,
    echoes: RefCell<EchoFilter>,
    keep_alive: Cell<Option<oneshot::Sender<()>>>,
    /// Why no more replies will come.
    end: OnceCell<Diagnosis>,
    exit_status: OnceCell<ExitStatus>,
    ended: CancellationToken,
    /// Cancelled when nothing of the server is left.
    gone: CancellationToken,
}

struct Shared {
    on_drain: Cell<Option<oneshot::Sender<()>>>,
    replacement: Cell<Option<Replacement>>,
}

impl Connection {
    pub(super) fn new(
        server_id: &str,
        context: &Context,
        (writer, keep_alive, pid): (Writer, oneshot::Sender<()>, Option<u32>),
        on_drain: Option<oneshot::Sender<()>>,
        protocol_fields: Option<String>,
        gone: CancellationToken,
    ) -> Rc<Self> {
        Rc::new(Self {
            id: context.next_connection_id(),
            server_id: server_id.to_owned(),
            context: context.clone(),
            peer: context.recorder.peer(server_id),
            pid: Cell::new(pid),
            shared: on_drain.map(|sender| Shared {
                on_drain: Cell::new(Some(sender)),
                replacement: Cell::new(None),
            }),
            candidate: OnceCell::new(),
            protocol_fields,
            initialize_result: OnceCell::new(),
            outbox: Outbox::start(writer),
            framer: Rc::default(),
            pending: RefCell::default(),
            unmatched: RefCell::default(),
            streams: ListenStreams::default(),
            list_changes: ListChanges::default(),
            output: OutputLog::new(server_id, &context.redactor),
            echoes: RefCell::default(),
            keep_alive: Cell::new(Some(keep_alive)),
            end: OnceCell::new(),
            exit_status: OnceCell::new(),
            ended: CancellationToken::new(),
            gone,
        })
    }

    #[inline]
    pub fn id(&self) -> ConnectionId {
        self.id
    }

    pub fn server_id(&self) -> &str {
        &self.server_id
    }

    pub fn pid(&self) -> Option<u32> {
        self.pid.get()
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Only for a window's own process that could be shared.
    pub fn candidate(&self) -> Option<&Candidate> {
        self.candidate.get()
    }

    pub(super) fn set_candidate(&self, candidate: Candidate) {
        let _ = self.candidate.set(candidate);
    }

    /// Set when another window has restarted the server, until whoever follows that clears it.
    pub fn replacement(&self) -> Option<&Cell<Option<Replacement>>> {
        Some(&self.shared.as_ref()?.replacement)
    }

    /// Tells a broker that this window leaves for good, so that the server need not linger for it.
    pub fn begin_drain(&self) {
        let _ = self.take_drain_sender().map(|sender| sender.send(()));
    }

    /// If that is what ended the connection.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.exit_status.get().copied()
    }

    #[inline]
    pub fn era(&self) -> Era {
        match self.protocol_fields {
            Some(_) => Era::Modern,
            None => Era::Legacy,
        }
    }

    /// Empty until the handshake is over.
    pub fn initialize_result(&self) -> &InitializeResult {
        static EMPTY: LazyLock<InitializeResult> = LazyLock::new(InitializeResult::default);
        self.initialize_result.get().unwrap_or(&EMPTY)
    }

    /// Whether the server has this capability.
    pub fn declares(&self, path: &[&str]) -> bool {
        self.initialize_result().declares(path)
    }

    /// The first revision had no way to declare them.
    pub fn has_completions(&self) -> bool {
        self.declares(&["completions"]) || self.initialize_result().version == "2024-11-05"
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.end.get().is_none()
    }

    /// The id of the latest request. Ids only rise.
    pub fn last_sent(&self) -> OutgoingId {
        self.pending.borrow().last_id()
    }

    pub fn list_changes(&self) -> &ListChanges {
        &self.list_changes
    }

    /// What the server has printed beside its messages.
    pub fn output(&self) -> Output {
        let unfinished = self.framer.try_borrow().map(|framer| framer.unfinished());
        self.output.evidence(&unfinished.unwrap_or_default())
    }

    /// Keeps a masked excerpt of stderr, from now until `captured_stderr`.
    pub fn capture_stderr(&self) {
        self.output.capture_stderr();
    }

    pub fn captured_stderr(&self) -> Vec<String> {
        self.output.captured_stderr()
    }

    pub fn stdout_faults(&self) -> Vec<Diagnosis> {
        self.output.stdout_faults()
    }

    /// Sends a host's request under an id of ours, which it returns. The listener gets the reply.
    #[inline]
    pub fn forward(
        &self,
        call: CallId,
        request: &Message<'_>,
        edits: &mut Splice<'_>,
    ) -> Result<OutgoingId, Diagnosis> {
        let id = self.register(Waiter::Call(call))?;
        if let Some(host_id) = request.id {
            edits.replace_with_number(host_id, id.0);
        }
        self.write(edits, Some(call));
        Ok(id)
    }

    /// Sends a request of our own at once. Dropping the future cancels it.
    pub fn request(
        self: &Rc<Self>,
        method: &str,
        params: &str,
    ) -> impl Future<Output = Outcome> + use<> {
        let (sender, reply) = oneshot::channel();
        let sent = self.register(Waiter::Own(sender)).map(|id| {
            let line = compose::request(id, method, compact(params));
            let mut edits = Splice::new(&line);
            if let Some(fields) = &self.protocol_fields
                && let Ok(message) = Message::parse(&line)
            {
                translate::strip_hop_meta(&message, &mut edits);
                translate::add_meta(&message, fields, &mut edits);
            }
            self.write(&edits, None);
            // The specification forbids cancelling the handshake.
            self.is_initialized()
                .then(|| CancelOnDrop(Rc::clone(self), id))
        });
        async move {
            let _cancel = sent?;
            let cancelled =
                |_| Diagnosis::new("cancelled", "it cancelled the request", "try again");
            reply.await.map_err(cancelled)?
        }
    }

    /// Takes a request out of the table and tells the server, unless it has been answered.
    pub fn cancel(&self, id: OutgoingId, reason: &str) {
        if self.pending.borrow_mut().remove(id).is_some() {
            self.send(&compose::cancellation(id, reason));
        }
    }

    pub fn awaits_reply(&self, id: OutgoingId) -> bool {
        self.pending.borrow().contains(id)
    }

    /// Takes a request out of the table without a word to the server.
    pub fn forget(&self, id: OutgoingId) {
        self.pending.borrow_mut().remove(id);
    }

    /// Sends a reply or notification.
    pub fn send(&self, line: &str) {
        if self.outbox.queued_bytes() <= MAX_QUEUED_BYTES_WITH_REPLIES {
            self.echoes.borrow_mut().record(line);
            self.unmatched().note_notification(self.last_sent());
            self.write(&Splice::new(line), None);
        } else {
            let reason = "the server is not reading its input";
            self.record(Event::Dropped { reason });
        }
    }

    /// Begins to stop the server. Its open requests fail soon after.
    pub fn stop(&self) {
        let hint = "check whether the call took effect, then try again";
        self.end_with(Diagnosis::new(
            "stopped",
            "it was stopped before it answered",
            hint,
        ));
    }

    /// Stops the server and waits until it is gone.
    pub async fn close(&self) {
        self.stop();
        self.gone.cancelled().await;
    }

    /// Waits until no more replies will come, and says why.
    pub async fn ended(&self) -> Diagnosis {
        self.ended.cancelled().await;
        self.end.get().expect("set before the token").clone()
    }

    /// As `stop`, with the reason that open requests are given. The first reason stands.
    pub fn end_with(&self, why: Diagnosis) {
        if self.end.set(why).is_ok() {
            self.outbox.close();
            self.keep_alive.take();
            self.take_drain_sender();
            self.ended.cancel();
        }
    }

    fn take_drain_sender(&self) -> Option<oneshot::Sender<()>> {
        self.shared.as_ref()?.on_drain.take()
    }

    #[inline(always)]
    fn register(&self, waiter: Waiter) -> Result<OutgoingId, Diagnosis> {
        if let Some(why) = self.end.get() {
            return Err(why.clone());
        }
        if self.outbox.queued_bytes() > MAX_QUEUED_BYTES {
            return Err(Diagnosis::new(
                "not-reading",
                "it has stopped reading its input, and 64 MiB are waiting; this call was not sent",
                "the server is stuck or busy: wait, or restart it with `trunkline disable` and `enable`",
            ));
        }
        Ok(self.pending.borrow_mut().insert(waiter))
    }

    #[inline]
    fn write(&self, line: &Splice<'_>, call: Option<CallId>) {
        self.outbox.push_then(line, |joined| {
            (self.context.recorder).sent(self.peer, (line, joined), note(call));
        });
    }
}

/// For the handshake and the background tasks.
impl Connection {
    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn peer(&self) -> Peer {
        self.peer
    }

    pub(super) fn framer(&self) -> &Rc<RefCell<Framer>> {
        &self.framer
    }

    #[inline]
    pub(super) fn pending(&self) -> std::cell::RefMut<'_, PendingRequests> {
        self.pending.borrow_mut()
    }

    #[inline]
    pub(super) fn unmatched(&self) -> std::cell::RefMut<'_, Unmatched> {
        self.unmatched.borrow_mut()
    }

    pub(super) fn streams(&self) -> &ListenStreams {
        &self.streams
    }

    pub(super) fn output_log(&self) -> &Rc<OutputLog> {
        &self.output
    }

    pub(super) fn is_echo(&self, message: &Message<'_>) -> bool {
        self.echoes.borrow().is_echo(message)
    }

    pub(super) fn is_initialized(&self) -> bool {
        self.initialize_result.get().is_some()
    }

    pub(super) fn set_initialized(&self, result: InitializeResult) {
        let protocol = self
            .initialize_result
            .get_or_init(|| result)
            .version
            .clone();
        self.record(Event::Ready { protocol });
    }

    pub(super) fn set_pid(&self, pid: Option<u32>) {
        self.pid.set(pid);
    }

    pub(super) fn set_exit_status(&self, status: ExitStatus) {
        self.exit_status.get_or_init(|| status);
    }

    pub(super) async fn input_closed(&self) {
        self.outbox.finished().await;
    }

    pub(super) fn record(&self, event: Event) {
        self.context.recorder.event(self.peer, event);
    }

    #[inline]
    pub(super) fn record_received(&self, message: &Message<'_>, call: Option<CallId>) {
        self.context
            .recorder
            .received(self.peer, message, note(call));
    }
}

#[inline]
fn note(call: Option<CallId>) -> Note {
    Note {
        call: call.map(|call| call.0),
        ..Note::default()
    }
}

struct CancelOnDrop(Rc<Connection>, OutgoingId);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel(self.1, "no longer needed");
    }
}

/// Stops a server whose start fails or is abandoned.
pub struct StopOnDrop(Option<Rc<Connection>>);

impl StopOnDrop {
    pub fn new(connection: &Rc<Connection>) -> Self {
        Self(Some(Rc::clone(connection)))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|connection| connection.stop());
    }
}
