//! A window's two streams to a broker. They lag, stall and break, and each line is checked as the
//! gateway is given it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::gateway::simulation::ledger::{marks_in, window_of};
use crate::gateway::simulation::world::World;
use crate::transcript::SHARED_MARK;
use crate::transport::ipc::Stream;
use crate::transport::{Reader, Writer};

const BUFFER_BYTES: usize = 64 * 1024;

pub struct Streams {
    pub window: u64,
    world: Rc<World>,
    name: String,
    cut: CancellationToken,
    stalled_until: Cell<Instant>,
    /// The mark of each call that the gateway has sent, by its id.
    calls: RefCell<BTreeMap<u64, u64>>,
    has_subscribed: Cell<bool>,
}

impl Streams {
    /// With the window's ends, and the broker's.
    pub fn open(
        world: &Rc<World>,
        window: u64,
        server: &str,
    ) -> (Rc<Self>, [Stream; 2], [Stream; 2]) {
        let streams = Rc::new(Self {
            window,
            world: Rc::clone(world),
            name: format!("gateway{window}:{server}"),
            cut: CancellationToken::new(),
            stalled_until: Cell::new(Instant::now()),
            calls: RefCell::default(),
            has_subscribed: Cell::new(false),
        });
        let [sent, received, notices, events] = [
            Self::on_sent,
            Self::on_received,
            Self::on_notice,
            Self::on_event,
        ]
        .map(|look| streams.carry(look));
        let near = [(received.0, sent.1), (events.0, notices.1)];
        let far = [(sent.0, received.1), (notices.0, events.1)];
        (streams, near, far)
    }

    pub fn cut(&self) {
        self.give_up_calls();
        self.give_up_tasks();
        self.cut.cancel();
    }

    pub fn is_cut(&self) -> bool {
        self.cut.is_cancelled()
    }

    /// A restart does not wait for a window that does not answer.
    pub fn stall(&self, until: Instant) {
        self.stalled_until.update(|earlier| earlier.max(until));
        self.give_up_tasks();
    }

    /// One direction of one stream.
    fn carry(self: &Rc<Self>, look: fn(&Self, &str)) -> (Reader, Writer) {
        let ((writer, from), (mut to, reader)) = (duplex(BUFFER_BYTES), duplex(BUFFER_BYTES));
        let (own, mut lines) = (Rc::clone(self), BufReader::new(from).lines());
        self.world.spawn(async move {
            let carrying = async {
                loop {
                    let line = lines.next_line().await.unwrap();
                    own.lag().await;
                    look(&own, line.as_deref()?);
                    to.write_all((line? + "\n").as_bytes()).await.ok()?;
                }
            };
            let _: Option<()> = tokio::select! {
                biased;
                () = own.cut.cancelled() => None,
                end = carrying => end,
            };
            own.give_up_calls();
        });
        (Box::new(reader), Box::new(writer))
    }

    async fn lag(&self) {
        while self.stalled_until.get() > Instant::now() {
            sleep_until(self.stalled_until.get()).await;
        }
        if self.world.fault(10) {
            sleep(Duration::from_millis(self.world.below(10) as u64)).await;
        }
    }

    fn give_up_calls(&self) {
        self.calls
            .borrow()
            .values()
            .for_each(|it| self.give_up(*it));
    }

    fn give_up(&self, mark: u64) {
        let given_up = &mut self.world.ledger.borrow_mut().given_up;
        given_up.entry(mark).or_insert_with(Instant::now);
    }

    fn give_up_tasks(&self) {
        let mut ledger = self.world.ledger.borrow_mut();
        for mark in self.calls.borrow().values() {
            ledger.tasks.remove(mark);
        }
    }

    fn on_sent(&self, line: &str) {
        self.world.trace(&self.name, format_args!("sends {line}"));
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        let (params, mut calls) = (&message["params"], self.calls.borrow_mut());
        if let Some(mark) = params["arguments"]["mark"].as_u64() {
            calls.insert(message["id"].as_u64().unwrap(), mark);
        } else if let Some(mark) = params["requestId"].as_u64().and_then(|id| calls.get(&id)) {
            self.give_up(*mark);
        } else if message["method"] == "resources/subscribe"
            || params["notifications"]["resourceSubscriptions"].is_array()
        {
            self.has_subscribed.set(true);
        }
    }

    fn on_notice(&self, line: &str) {
        self.world.trace(&self.name, format_args!("says {line}"));
    }

    fn on_received(&self, line: &str) {
        self.world.trace(&self.name, format_args!("gets {line}"));
        let is = |method: &str| line.contains(&format!("\"{method}\""));
        assert!(
            self.has_subscribed.get() || !is("notifications/resources/updated"),
            "{} is given another's update",
            self.name
        );
        if is("notifications/message") {
            self.check_output(line);
        } else {
            // Neither names its call, so the broker can tell whose it is only while it knows the call.
            self.check_own(line, is("elicitation/create") || is("taskId"));
        }
    }

    fn on_event(&self, line: &str) {
        self.world.trace(&self.name, format_args!("hears {line}"));
        assert!(!line.contains("internal-error"), "a broker has panicked");
        if line.starts_with(r#"{"Replaced""#) {
            self.world.ledger.borrow_mut().totals.note("replacement");
        }
        match line.starts_with(r#"{"Stderr""#) || line.starts_with(r#"{"Noise""#) {
            true => self.check_output(line),
            false => self.check_own(line, false),
        }
    }

    /// A line about an open call goes to its window alone, or else is marked.
    fn check_output(&self, line: &str) {
        let is_marked = line.contains(SHARED_MARK);
        // A list of tasks that nobody awaits may end up as noise, and is about no open call.
        if !is_marked && !line.contains("statusMessage") {
            self.check_own(line, true);
        }
        if marks_in(line).next().is_some() {
            let what = if is_marked { "shared line" } else { "own line" };
            self.world.ledger.borrow_mut().totals.note(what);
        }
    }

    fn check_own(&self, line: &str, unless_forgotten: bool) {
        let ledger = self.world.ledger.borrow();
        for mark in marks_in(line).filter(|mark| window_of(*mark) != self.window) {
            assert!(
                unless_forgotten && ledger.forgotten.contains(&mark),
                "{} is given something of call {mark}: {line:.300}",
                self.name
            );
        }
    }
}
