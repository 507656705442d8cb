//! One window's time with a process, from its attachment until its streams close.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Generation, Phase};
use crate::broker::window::{Window, WindowId};
use crate::diagnose::catch_panic;
use crate::transport::ipc::Stream;
use crate::transport::ipc::control::{Attach, Notice, Receiver};
use crate::transport::{Outbox, Reader, Writer, read_into};
use crate::wire::Lines;

/// How long the other windows get to see the edit that has made one of them leave.
const EDIT_SPREAD: Duration = Duration::from_secs(2);
/// How long a window gets to read the last replies before it is told of the end, and then to leave.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

impl Generation {
    /// Carries a window's messages until it or the server has gone.
    pub async fn serve(
        self: &Rc<Self>,
        attach: Attach,
        (mut reader, writer): Stream,
        control: (Receiver, Writer),
    ) {
        let (mut notices, linger, is_command) = (control.0, attach.linger, attach.is_command);
        let (data, events) = (Outbox::start(writer), Outbox::start(control.1));
        let (window, ended) = Window::new(attach, &data, &events);
        let id = self.router.borrow_mut().attach(window);
        self.enter(Phase::InUse);
        // Its own task, so that a line from the window wakes nothing else.
        let own = Rc::clone(self);
        let _reading = AbortOnDropHandle::new(spawn_local(async move {
            if catch_panic(own.read(id, &mut reader)).await.is_err() {
                own.stop();
            }
        }));
        let mut is_draining = false;
        let noticing = async {
            while let Some(Notice::Draining) = notices.next().await {
                is_draining = true;
                self.router.borrow_mut().begin_drain(id);
            }
        };
        let ending = tokio::select! {
            biased;
            ending = ended => ending.ok(),
            () = noticing => None,
        };
        if !is_command {
            let linger = if is_draining { Duration::ZERO } else { linger };
            self.wanted_until.set(Instant::now() + linger);
        }
        self.detach(id);
        if let Some(ending) = ending {
            data.close();
            let _ = timeout(FLUSH_TIMEOUT, data.finished()).await;
            Window::write_event(&events, &ending);
            let leaving = async { while notices.next::<Notice>().await.is_some() {} };
            let _ = timeout(LEAVE_TIMEOUT, leaving).await;
        } else if is_draining {
            self.gone_or_staying().await;
        }
        data.abort();
        events.abort();
    }

    async fn read(&self, window: WindowId, reader: &mut Reader) {
        let lines = Rc::new(RefCell::new(Lines::default()));
        while read_into(reader, &lines, |lines| &mut lines.buffer).await > 0 {
            let mut lines = lines.borrow_mut();
            while let Some(line) = lines.next_line() {
                self.route(|router| router.on_window_line(window, line));
            }
        }
    }

    fn detach(&self, window: WindowId) {
        self.router.borrow_mut().detach(window);
        self.changed.notify_waiters();
        if self.is_unused() {
            match self.takes_windows() && self.wanted_until.get() > Instant::now() {
                true => self.enter(Phase::Lingering),
                false => self.stop(),
            }
        }
    }

    /// A window that has left through an edit may need the server's port for its new entry.
    async fn gone_or_staying(&self) {
        let is_leaving = || {
            let router = self.router.borrow();
            let is_lingering = self.phase.get() == Phase::Lingering;
            !is_lingering && router.windows().all(|window| window.is_draining)
        };
        let staying = async {
            sleep(EDIT_SPREAD).await;
            while is_leaving() {
                self.changed.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = self.gone() => {}
            () = staying => {}
        }
    }
}
