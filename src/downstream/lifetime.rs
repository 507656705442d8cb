//! The tasks that follow a link, from its first byte until nothing of the server is left.

use super::Connection;
use crate::diagnose::{self, Diagnosis};
use crate::transcript::Event;
use crate::transport::{Ending, LinkEvent, Reader, read_into};
use crate::wire::Frame;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::{Notify, mpsc};
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

/// Servers are not read while the host has this much to catch up on.
const HOST_BACKLOG_BYTES: usize = 4 * 1024 * 1024;
/// After this much from one server, the others get a turn.
const TURN_BYTES: usize = 128 * 1024;
/// How long the output of a dead server is still read: a grandchild may hold the pipe open.
const DRAIN: Duration = Duration::from_millis(50);
/// How long after its output closes a server's exit status is waited for.
const EXIT_WAIT: Duration = Duration::from_millis(300);

impl Connection {
    pub(super) fn attend(self: &Rc<Self>, reader: Reader, events: mpsc::Receiver<LinkEvent>) {
        let (this, running) = (Rc::clone(self), self.context.running.subscribe());
        let exited = Rc::new(Notify::new());
        let mut reading = spawn_local(Rc::clone(self).read(reader, Rc::clone(&exited)));
        let mut watching = spawn_local(Rc::clone(self).watch(events, exited));
        spawn_local(async move {
            let output_closed = async {
                tokio::select! {
                    biased;
                    _ = &mut reading => {}
                    () = this.outbox.finished() => {}
                }
                sleep(EXIT_WAIT).await;
            };
            tokio::select! {
                biased;
                _ = this.ended() => {}
                () = output_closed => this.end_with(this.exit_diagnosis(None)),
            }
            this.fail_everything(&this.ended().await);
            let _ = (&mut watching).await;
            reading.abort();
            this.catch_up();
            this.is_gone.send_replace(true);
            drop(running);
        });
    }

    async fn read(self: Rc<Self>, mut reader: Reader, exited: Rc<Notify>) {
        let mut host = self.listener.as_ref().map(|listener| listener.outbox());
        let mut this_turn = 0;
        loop {
            if let Some(outbox) = host.filter(|outbox| outbox.queued_bytes() > HOST_BACKLOG_BYTES) {
                tokio::select! {
                    biased;
                    () = exited.notified() => host = None,
                    () = outbox.below(HOST_BACKLOG_BYTES) => {}
                }
            }
            let count = read_into(&mut reader, &self.framer, |framer| &mut framer.buffer).await;
            if count == 0 {
                break;
            }
            self.framer
                .borrow_mut()
                .drain(&mut |frame: Frame<'_>| self.receive(frame));
            this_turn = if count > 4096 { this_turn + count } else { 0 };
            if this_turn >= TURN_BYTES {
                this_turn = 0;
                yield_now().await;
            }
        }
        self.end_output();
    }

    fn end_output(self: &Rc<Self>) {
        self.framer
            .borrow_mut()
            .end(&mut |frame: Frame<'_>| self.receive(frame));
        self.output_ended.notify_one();
    }

    /// Runs until nothing of the server is left.
    async fn watch(self: Rc<Self>, mut events: mpsc::Receiver<LinkEvent>, exited: Rc<Notify>) {
        let mut has_ended = false;
        while let Some(event) = events.recv().await {
            match event {
                LinkEvent::Stderr(lines) => {
                    for line in lines {
                        self.context.recorder.stderr(self.peer, &line);
                        self.relay(&self.stderr, line);
                    }
                    yield_now().await;
                }
                LinkEvent::Failed { id, why } => self.fail(id.0, &why),
                LinkEvent::SessionRenewed(replay) => drop(replay.send(self.replay())),
                LinkEvent::Ended(ending) => {
                    exited.notify_one();
                    if timeout(DRAIN, self.output_ended.notified()).await.is_err() {
                        self.end_output();
                    }
                    self.note_ending(ending);
                    has_ended = true;
                }
            }
        }
        // A server with no process has no ending to report when it is we who stop it.
        if !has_ended {
            self.record_exit(None);
        }
    }

    fn note_ending(&self, ending: Ending) {
        self.catch_up();
        let (status, why) = match ending {
            Ending::Exited(status) => (Some(status), self.exit_diagnosis(Some(status))),
            Ending::Lost(why) => (None, why),
        };
        self.record_exit(status);
        self.end_with(why);
    }

    fn record_exit(&self, status: Option<ExitStatus>) {
        let exit = Event::Exit {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(crate::transport::signal_of),
            expected: !self.is_open(),
        };
        self.context.recorder.event(self.peer, exit);
    }

    fn exit_diagnosis(&self, status: Option<ExitStatus>) -> Diagnosis {
        diagnose::exited(status, self.greeting.get().is_some(), &self.output())
    }

    fn fail_everything(self: &Rc<Self>, why: &Diagnosis) {
        let mut open: Vec<u64> = self.pending.borrow().keys().copied().collect();
        open.sort_unstable();
        open.into_iter().for_each(|id| self.fail(id, why));
        self.subscriptions.take();
        if let Some(listener) = &self.listener {
            listener.ended(self, why);
        }
    }
}
