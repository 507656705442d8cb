//! The background tasks of a connection, from its first byte until nothing of the server is left.

use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_local, yield_now};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::dispatch::Dispatcher;
use super::state::Connection;
use super::subscriptions::replay_lines;
use crate::diagnose::{self, Diagnosis, catch_panic};
use crate::downstream::{ClientState, Context, Delivery, Listener};
use crate::transcript::Event;
use crate::transport::{Ending, Link, LinkEvent, Reader, read_into, signal_of};
use crate::wire::{Frame, Message};

/// Servers are not read while the host has this much unread.
pub const HOST_BACKLOG_BYTES: usize = 4 * 1024 * 1024;
/// The same for a server that has itself added this much in notifications, so that its flood does
/// not stand before other servers' replies.
const NOTIFICATION_BACKLOG_BYTES: usize = 64 * 1024;
/// After this much from one server, the reader yields to the others.
const YIELD_BYTES: usize = 128 * 1024;
/// How long the output of a dead server is still read: a grandchild may hold the pipe open.
const LAST_READ: Duration = Duration::from_millis(50);
/// How long after its output closes a server's exit status is waited for.
const EXIT_WAIT: Duration = Duration::from_millis(300);

/// The gateway's side of a connection. A command that talks to one server has none.
#[derive(Clone, Default)]
pub struct Client {
    pub listener: Option<Rc<dyn Listener>>,
    pub state: Rc<ClientState>,
}

/// `protocol_fields` makes it a connection to a modern server.
pub fn start(
    link: Link,
    server_id: &str,
    context: &Context,
    protocol_fields: Option<String>,
    client: Client,
) -> Rc<Connection> {
    let (gone, tracked) = (CancellationToken::new(), context.track_server());
    let ends = (link.writer, link.keep_alive, link.pid);
    let connection = Connection::new(
        server_id,
        context,
        ends,
        link.on_drain,
        protocol_fields,
        gone.clone(),
    );
    let dispatcher = Dispatcher {
        connection: Rc::clone(&connection),
        listener: client.listener,
    };
    let (exited, output_ended) = (CancellationToken::new(), CancellationToken::new());
    let work = Background {
        dispatcher,
        exited,
        output_ended,
    };
    let reading = spawn(&connection, work.clone().read(link.reader));
    let watching = spawn(&connection, work.clone().watch(link.events, client.state));
    spawn(&connection, async move {
        let _until_gone = (gone.drop_guard(), tracked);
        work.finish(reading, watching).await;
    });
    connection
}

/// A panic ends the connection, so that its calls fail and the server is restarted.
fn spawn(connection: &Rc<Connection>, work: impl Future<Output = ()> + 'static) -> JoinHandle<()> {
    let connection = Rc::clone(connection);
    spawn_local(async move {
        if let Err(why) = catch_panic(work).await {
            connection.end_with(why);
        }
    })
}

#[derive(Clone)]
struct Background {
    dispatcher: Dispatcher,
    exited: CancellationToken,
    output_ended: CancellationToken,
}

impl Background {
    async fn read(self, mut reader: Reader) {
        let connection = &self.dispatcher.connection;
        let (framer, context) = (connection.framer(), connection.context());
        let mut host = self.dispatcher.listener.as_deref().map(Listener::outbox);
        let (mut since_yield, mut notified_bytes) = (0, 0);
        loop {
            let backlog = match notified_bytes > NOTIFICATION_BACKLOG_BYTES {
                true => NOTIFICATION_BACKLOG_BYTES,
                false => HOST_BACKLOG_BYTES,
            };
            if let Some(outbox) = host.filter(|outbox| outbox.queued_bytes() > backlog) {
                tokio::select! {
                    biased;
                    () = self.exited.cancelled() => host = None,
                    () = outbox.below(backlog) => {}
                }
            }
            if host.is_none_or(|outbox| outbox.queued_bytes() <= NOTIFICATION_BACKLOG_BYTES) {
                notified_bytes = 0;
            }
            let count = read_into(&mut reader, framer, |framer| &mut framer.buffer).await;
            if count == 0 {
                return self.end_output();
            }
            let mut sink = |frame: Frame<'_>| {
                if let Frame::Message(message @ Message { id: None, .. }, _) = frame {
                    notified_bytes += message.text.len();
                }
                self.accepts(frame)
            };
            context.during_read(|| framer.borrow_mut().drain(&mut sink));
            since_yield = if count > 4096 { since_yield + count } else { 0 };
            if since_yield >= YIELD_BYTES {
                since_yield = 0;
                yield_now().await;
            }
        }
    }

    #[inline]
    fn accepts(&self, frame: Frame<'_>) -> bool {
        self.dispatcher.on_frame(frame) == Delivery::Accepted
    }

    fn end_output(&self) {
        let mut framer = self.dispatcher.connection.framer().borrow_mut();
        framer.end(&mut |frame: Frame<'_>| self.accepts(frame));
        self.output_ended.cancel();
    }

    /// Runs until nothing of the server is left.
    async fn watch(self, mut events: mpsc::Receiver<LinkEvent>, state: Rc<ClientState>) {
        let connection = &self.dispatcher.connection;
        while let Some(event) = events.recv().await {
            match event {
                LinkEvent::Stderr(lines) => {
                    self.dispatcher.on_stderr(&lines);
                    yield_now().await;
                }
                LinkEvent::Noise(lines) => lines.iter().for_each(|it| self.dispatcher.on_noise(it)),
                LinkEvent::Recovered(placement) => self.dispatcher.on_recovered(placement),
                LinkEvent::Relaunched(pid) => connection.set_pid(pid),
                LinkEvent::Replaced(how) => {
                    connection.replacement().inspect(|own| own.set(Some(how)));
                    let listener = self.dispatcher.listener.as_ref();
                    listener.inspect(|listener| listener.on_change(connection.server_id()));
                }
                LinkEvent::Failed { id, why } => self.dispatcher.fail(id, &why),
                LinkEvent::SessionRenewed(replay) => {
                    drop(replay.send(replay_lines(connection, &state)))
                }
                LinkEvent::Ended(ending) => {
                    self.exited.cancel();
                    if timeout(LAST_READ, self.output_ended.cancelled())
                        .await
                        .is_err()
                    {
                        self.end_output();
                    }
                    connection.output_log().flush();
                    let (status, why) = match ending {
                        Ending::Exited(status) => {
                            (Some(status), exit_diagnosis(connection, Some(status)))
                        }
                        Ending::Lost(why) => (None, why),
                    };
                    end_and_record(connection, status, why).await;
                }
            }
        }
        // A server with no process has no ending to report when it is we who stop it.
        if !self.exited.is_cancelled() {
            record_exit(connection, None, !connection.is_open());
        }
    }

    /// Waits for the connection's end, fails what is open, and waits until the server is gone.
    async fn finish(self, mut reading: JoinHandle<()>, watching: JoinHandle<()>) {
        let Dispatcher {
            connection,
            listener,
        } = &self.dispatcher;
        let pipe_closed = async {
            tokio::select! {
                biased;
                _ = &mut reading => {}
                () = connection.input_closed() => {}
            }
            sleep(EXIT_WAIT).await;
        };
        tokio::select! {
            biased;
            _ = connection.ended() => {}
            // A broker always says why, but only after the server's last lines.
            () = pipe_closed, if !connection.is_shared() => {
                connection.end_with(exit_diagnosis(connection, None));
            }
        }
        let why = connection.ended().await;
        let open = connection.pending().ids();
        open.into_iter()
            .for_each(|id| self.dispatcher.fail(id, &why));
        connection.streams().clear();
        if let Some(listener) = listener {
            listener.on_end(connection, &why);
        }
        let _ = watching.await;
        reading.abort();
        connection.output_log().flush();
    }
}

async fn end_and_record(connection: &Connection, status: Option<ExitStatus>, why: Diagnosis) {
    let (host_exit, was_asked) = (&connection.context().host_exit, !connection.is_open());
    if let Some(status) = status.filter(|_| !was_asked) {
        host_exit.note_server_exit(status);
        connection.set_exit_status(status);
    }
    connection.end_with(why);
    record_exit(connection, status, was_asked || host_exit.is_cause().await);
}

fn record_exit(connection: &Connection, status: Option<ExitStatus>, expected: bool) {
    connection.record(Event::Exit {
        code: status.and_then(|status| status.code()),
        signal: status.and_then(signal_of),
        expected,
    });
}

fn exit_diagnosis(connection: &Connection, status: Option<ExitStatus>) -> Diagnosis {
    diagnose::exited(status, connection.is_initialized(), &connection.output())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::testing::connection;
    use crate::protocol::Era;

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_panic_in_a_task_fails_the_open_requests_and_stops_the_server() {
        let (connection, _peer) = connection(Era::Legacy).await;
        let request = connection.request("ping", "{}");
        spawn(&connection, async { panic!("a bug") });
        assert_eq!(request.await.unwrap_err().code, "internal-error");
        connection.close().await;
    }
}
