//! Runs a gateway from the host's first byte to the last server's exit.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::commands::Commands;
use super::guards::expire_saved_results;
use super::servers::{OpenWork, ReloadRequest, STOP_TIME, SourceWatches, watch_config};
use super::session::{Clients, Workspace};
use super::{Gateway, Handle, HttpSession};
use crate::config::{Config, Sources};
use crate::diagnose::{Diagnosis, catch_panic};
use crate::downstream::{self, ClientHello, Connection, Context, Listener, Start};
use crate::files::run_blocking;
use crate::protocol::Era;
use crate::transport::{Link, Reader, Writer, read_into};
use crate::wire::{Lines, MAX_MESSAGE_BYTES};

/// The host's input is not read while it has this much unread. That is more than one message, so
/// that a large result does not deadlock a host which writes before it reads.
const MAX_UNREAD_BYTES: usize = MAX_MESSAGE_BYTES + 8 * 1024 * 1024;
/// How long requests are still worked on after the end of the host's input.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

/// Serves one host until its input ends or `stop` resolves. Fails only after a panic.
pub async fn serve(
    (reader, writer): (Reader, Writer),
    sources: &Sources,
    config: Config,
    context: &Context,
    stop: impl Future<Output = ()>,
) -> Result<(), Diagnosis> {
    let handle = Handle::new(writer, config, context, Start::Cached);
    handle.step(|gateway| gateway.status.identify(sources, None));
    serve_until(&handle, sources, context, run(&handle, reader, stop)).await
}

/// The same for an HTTP session, whose messages come through the handle.
pub fn serve_http<Stop: Future<Output = ()>>(
    session: HttpSession,
    sources: Sources,
    config: Config,
    context: Context,
    stop: Stop,
) -> (
    Rc<Handle>,
    impl Future<Output = Result<(), Diagnosis>> + use<Stop>,
) {
    let handle = Handle::new(Box::new(tokio::io::sink()), config, &context, Start::Cached);
    handle.step(|gateway| {
        gateway.session.use_streams(match session.era {
            Era::Legacy => Clients::One,
            Era::Modern => Clients::Many,
        });
        gateway.status.identify(&sources, Some(session));
    });
    let serving = serve_until(
        &handle,
        &sources,
        &context,
        answer(Rc::clone(&handle), pending(), stop),
    );
    (handle, serving)
}

/// Adds what lasts as long as `answering`: the status file, commands and reloads.
fn serve_until<Answering: Future<Output = Result<(), Diagnosis>>>(
    handle: &Rc<Handle>,
    sources: &Sources,
    context: &Context,
    answering: Answering,
) -> impl Future<Output = Result<(), Diagnosis>> + use<Answering> {
    let file = handle.step(|gateway| {
        gateway.config.report(context);
        gateway.status.publish_in(&context.dirs)
    });
    let (reloads, requests) = mpsc::unbounded_channel();
    let commands = Commands {
        handle: Rc::clone(handle),
        context: context.clone(),
        file,
        reloads,
    };
    let following = follow_config(Rc::clone(handle), sources.clone(), context, requests);
    let tasks = [
        spawn(
            handle,
            async move { commands.serve().await.unwrap_or_default() },
        ),
        spawn(handle, following),
        spawn(handle, expire_saved_results(context.clone())),
    ];
    let (handle, context) = (Rc::clone(handle), context.clone());
    async move {
        let outcome = answering.await;
        let _ = tokio::join!(
            timeout(STOP_TIME, context.all_gone()),
            timeout(FLUSH_TIMEOUT, handle.outbox().finished())
        );
        drop(tasks);
        outcome
    }
}

/// Reloads the config after each edit and, if no workspace is given, whenever the host names one.
fn follow_config(
    handle: Rc<Handle>,
    mut sources: Sources,
    context: &Context,
    mut requests: mpsc::UnboundedReceiver<ReloadRequest>,
) -> impl Future<Output = ()> + use<> {
    let (workspace, mut roots) = Workspace::from_roots();
    if sources.workspace.is_none() {
        handle.step(|gateway| gateway.workspace = workspace);
    }
    let (dirs, own) = (context.dirs.clone(), Rc::clone(&handle));
    let restart = move |id: &str, edited| {
        own.step(|gateway| Some(gateway.restart(id, OpenWork::Drain, edited)))
    };
    let source_watches = RefCell::new(SourceWatches::new(context, restart));
    async move {
        let mut is_from_roots = false;
        loop {
            let reload = |config, trigger| {
                let pin_files = handle.step(|gateway| gateway.reload(config, trigger));
                handle.step(|gateway| source_watches.borrow_mut().update(gateway.config.get()));
                if is_from_roots {
                    handle.step(|gateway| gateway.on_workspace(sources.workspace.as_deref()));
                }
                pin_files
            };
            let reload_pins = || handle.step(|gateway| gateway.servers.reload_pins());
            tokio::select! {
                () = watch_config(&sources, &dirs, &mut requests, reload, reload_pins) => {}
                Ok(()) = roots.changed() => {}
            }
            let folders = roots.borrow_and_update().clone();
            let first = move || folders.into_iter().find(|folder| folder.is_dir());
            (sources.workspace, is_from_roots) = (run_blocking(first).await, true);
        }
    }
}

/// A whole gateway inside this process, for a command to use as its host would. It starts lazy
/// servers too, its lists wait for every server, and its results are whole, since no model reads them.
pub async fn connect(
    sources: &Sources,
    mut config: Config,
    context: &Context,
) -> Result<(Rc<Connection>, Rc<Handle>), Diagnosis> {
    let slowest = config.servers().map(|server| server.start_timeout).max();
    config.settings.startup_wait = Some(slowest.unwrap_or_default() + STOP_TIME);
    config.settings.max_host_message_bytes = Some(MAX_MESSAGE_BYTES);
    let (link, end) = Link::in_process();
    let handle = Handle::new(end.writer, config, context, Start::Live);
    handle.step(|gateway| gateway.status.identify(sources, None));
    handle.step(|gateway| gateway.result_caps.turn_off());
    let (gateway, servers) = (Rc::clone(&handle), context.clone());
    spawn_local(async move {
        // After a panic, the command sees its requests fail.
        let _ = run(&gateway, end.reader, async { drop(end.stopped.await) }).await;
        let _ = timeout(STOP_TIME, servers.all_gone()).await;
        drop(end.events);
    });
    // The gateway records this conversation already.
    let (environment, dirs) = (context.environment.clone(), context.dirs.clone());
    let unrecorded = Context::new(environment, dirs, context.redactor.clone());
    let hello = ClientHello::last_used(&context.dirs).await;
    let connection = downstream::connect_over(link, "trunkline", &unrecorded, &hello, Era::Legacy);
    Ok((connection.await?, handle))
}

/// Answers the host, then tells the servers to stop.
pub(super) async fn run(
    handle: &Rc<Handle>,
    reader: Reader,
    stop: impl Future<Output = ()>,
) -> Result<(), Diagnosis> {
    // Its own task, so that a line from the host wakes nothing else.
    let reading = spawn(handle, read_host(Rc::clone(handle), reader));
    answer(Rc::clone(handle), async { drop(reading.await) }, stop).await
}

async fn answer(
    handle: Rc<Handle>,
    end_of_input: impl Future<Output = ()>,
    stop: impl Future<Output = ()>,
) -> Result<(), Diagnosis> {
    let outbox = handle.outbox();
    let answer_everything = async {
        end_of_input.await;
        handle.step(Gateway::end_input);
        let _ = timeout(ANSWER_TIMEOUT, async {
            let answered = handle.step(|gateway| gateway.session.all_answered());
            answered.cancelled().await;
            handle.step(Gateway::shut_down);
            outbox.close();
            outbox.finished().await;
        })
        .await;
    };
    let outcome = tokio::select! {
        biased;
        why = handle.panicked() => Err(why),
        () = stop => Ok(()),
        () = answer_everything => Ok(()),
        () = outbox.finished() => Ok(()),
    };
    handle.step(Gateway::shut_down);
    outbox.close();
    outcome
}

/// A panic in the task stops the gateway.
fn spawn(handle: &Rc<Handle>, work: impl Future<Output = ()> + 'static) -> AbortOnDropHandle<()> {
    let handle = Rc::clone(handle);
    AbortOnDropHandle::new(spawn_local(async move {
        catch_panic(work)
            .await
            .unwrap_or_else(|why| handle.note_panic(why));
    }))
}

async fn read_host(handle: Rc<Handle>, mut reader: Reader) {
    let (lines, outbox) = (Rc::new(RefCell::new(Lines::default())), handle.outbox());
    let context = handle.context();
    let has_room = || outbox.queued_bytes() <= MAX_UNREAD_BYTES;
    // Returns false if it has left some input for lack of room.
    let take_all = || {
        let mut lines = lines.borrow_mut();
        while has_room() {
            lines.take_short(|message| {
                handle.step(|gateway| gateway.take_in(message, None));
                has_room()
            });
            match has_room().then(|| lines.next_line()) {
                Some(Some(line)) => handle.step(|gateway| gateway.on_host_line(line)),
                Some(None) => return true,
                None => {}
            }
        }
        lines.buffer.is_empty()
    };
    loop {
        let has_ended = read_into(&mut reader, &lines, |lines| &mut lines.buffer).await == 0;
        if has_ended {
            lines.borrow_mut().end();
        }
        while !context.during_read(take_all) {
            outbox.below(MAX_UNREAD_BYTES).await;
        }
        if has_ended {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::testing::{Received, context};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_panic_in_a_step_answers_the_open_requests_and_ends_the_gateway() {
        use tokio::io::AsyncWriteExt;
        let (mut link, end) = Link::in_process();
        let handle = Handle::new(end.writer, Config::default(), &context(), Start::Live);
        let meta = crate::downstream::ClientHello::new("{}").protocol_fields(None);
        let listen = format!(r#"{{"notifications":{{}},"_meta":{{{meta}}}}}"#);
        let line = crate::protocol::compose::request(7, "subscriptions/listen", listen) + "\n";
        link.writer.write_all(line.as_bytes()).await.unwrap();
        let mut host = Received::new(link.reader);
        let fault = async {
            assert_eq!(host.take().await.len(), 1);
            let () = handle.step(|_| panic!("a bug"));
        };
        let (outcome, ()) = tokio::join!(run(&handle, end.reader, pending()), fault);
        assert_eq!(outcome.unwrap_err().evidence, ["a bug"]);
        assert_eq!(host.take().await[0]["id"], 7);
    }
}
