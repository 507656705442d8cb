//! Runs a gateway from the host's first byte to the last server's exit.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use super::presence::Presence;
use super::{Gateway, Handle, reload};
use crate::config::{Config, Sources};
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Context, Offer, Start, Task};
use crate::protocol::Era;
use crate::transcript::Recorder;
use crate::transport::{Link, Reader, Writer, read_into};
use crate::wire::{Lines, MAX_MESSAGE_BYTES};

/// The host's own input is not read while it has this much to catch up on. That is more than one
/// message, so that a host which writes before it reads is not locked out by a large result.
const HOST_BACKLOG_BYTES: usize = MAX_MESSAGE_BYTES + 8 * 1024 * 1024;
/// How long requests are still worked on after the end of the host's input.
const LAST_ANSWERS: Duration = Duration::from_secs(30);
/// A little more than the two steps of stopping a child.
pub(super) const SERVERS_GONE: Duration = Duration::from_secs(4);
const LAST_WRITES: Duration = Duration::from_millis(200);

/// Serves one host until its input ends or `stop` resolves.
pub async fn serve(
    (reader, writer): (Reader, Writer),
    sources: &Sources,
    config: Config,
    context: &Context,
    stop: impl Future<Output = ()>,
) {
    let handle = Handle::new(writer, config, context, Start::Cached);
    handle.step(|gateway| {
        gateway.presence = Presence::of(sources);
        gateway.presence.publish_in(&context.dirs);
        gateway.write_status();
        gateway.report_config();
    });
    let _watching = Task::spawn(reload::follow(
        Rc::clone(&handle),
        sources.clone(),
        context.clone(),
    ));
    attend(&handle, reader, stop).await;
    let _ = tokio::join!(
        timeout(SERVERS_GONE, context.all_gone()),
        timeout(LAST_WRITES, handle.outbox.finished())
    );
}

/// A whole gateway inside this process, for a command to use as its host would. It starts lazy
/// servers too, and its lists wait for every server.
pub async fn connect(
    sources: &Sources,
    mut config: Config,
    context: &Context,
) -> Result<(Rc<Connection>, Rc<Handle>), Diagnosis> {
    let slowest = config.servers().map(|server| server.start_timeout).max();
    config.settings.startup_wait = slowest.unwrap_or_default() + SERVERS_GONE;
    let (link, end) = Link::in_process();
    let handle = Handle::new(end.writer, config, context, Start::Live);
    handle.step(|gateway| gateway.presence = Presence::of(sources));
    let (gateway, servers) = (Rc::clone(&handle), context.clone());
    tokio::task::spawn_local(async move {
        let stop = async { drop(end.stopped.await) };
        attend(&gateway, end.reader, stop).await;
        let _ = timeout(SERVERS_GONE, servers.all_gone()).await;
        drop(end.events);
    });
    // The gateway records this conversation already.
    let unrecorded = Context::new(
        context.dirs.clone(),
        context.redactor.clone(),
        Recorder::off(),
    );
    let connection = Connection::over(
        link,
        "trunkline",
        &unrecorded,
        &Offer::usual(&context.dirs).await,
        Era::Legacy,
    )
    .await?;
    Ok((connection, handle))
}

/// Answers the host, then tells the servers to stop.
pub(super) async fn attend(handle: &Rc<Handle>, reader: Reader, stop: impl Future<Output = ()>) {
    // Its own task, so that a line from the host wakes nothing else.
    let mut reading = tokio::task::spawn_local(read_host(Rc::clone(handle), reader));
    let answer_everything = async {
        let _ = (&mut reading).await;
        let _ = timeout(LAST_ANSWERS, async {
            if !handle.step(Gateway::end_input) {
                handle.answered_all.notified().await;
            }
            handle.step(Gateway::shut_down);
            handle.outbox.close();
            handle.outbox.finished().await;
        })
        .await;
    };
    tokio::select! {
        biased;
        () = stop => {}
        () = answer_everything => {}
        () = handle.outbox.finished() => {}
    }
    reading.abort();
    handle.step(Gateway::shut_down);
    handle.outbox.close();
}

async fn read_host(handle: Rc<Handle>, mut reader: Reader) {
    let lines = Rc::new(RefCell::new(Lines::default()));
    let take_next = || {
        lines
            .borrow_mut()
            .next_line()
            .map(|line| handle.step(|gateway| gateway.take_line(line)))
    };
    loop {
        let has_ended = read_into(&mut reader, &lines, |lines| &mut lines.buffer).await == 0;
        if has_ended {
            lines.borrow_mut().end();
        }
        while take_next().is_some() {
            if handle.outbox.queued_bytes() > HOST_BACKLOG_BYTES {
                handle.outbox.below(HOST_BACKLOG_BYTES).await;
            }
        }
        if has_ended {
            return;
        }
    }
}

impl Gateway {
    /// Returns whether every request has been answered.
    fn end_input(&mut self) -> bool {
        self.host.input_has_ended = true;
        self.refuse_all_questions();
        self.abandon_parked_calls();
        self.close_listeners();
        self.requests.is_empty()
    }

    fn shut_down(&mut self) {
        self.end_input();
        let why = Diagnosis::new(
            "stopped",
            "the gateway stopped before it answered; the call may have run",
            "check whether it took effect before you try again",
        );
        for number in self.requests.numbers() {
            self.release_reply(number);
            if let Some(request) = self.requests.get_mut(number) {
                request.had_progress = false;
                match request.stage {
                    super::requests::Stage::Forwarded(call) => {
                        self.calls.open.get(&call).inspect(|call| {
                            call.connection.cancel(call.id, "the gateway is stopping")
                        });
                        self.answered(call, Err(&why));
                    }
                    _ => self.fail_with_text(
                        number,
                        "The gateway stopped before this request could be sent.",
                    ),
                }
            }
        }
        // Nothing may start a server after this.
        self.offer = None;
        self.startup = Default::default();
        self.tasks = Default::default();
        self.roster.stop_all();
        self.presence.withdraw();
    }
}
