//! Who may see the server's stderr, noise and logs, which can quote any window's call.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::calls::Work;
use super::window::WindowId;
use crate::downstream::Printed;
use crate::transcript::SHARED_MARK;
use crate::transport::ipc::control::{Event, GatewayId};
use crate::wire::{Message, Splice, quote};

/// Stderr is another pipe than stdout, so a call's last line may be read after its reply.
const AFTER_REPLY: Duration = Duration::from_millis(250);
const KEPT_STARTUP_LINES: usize = 50;

#[derive(Default)]
pub struct Output {
    callers: Callers,
    last_replies: BTreeMap<WindowId, Instant>,
    /// From before the first call, for the windows that come later.
    startup: VecDeque<Event>,
}

/// Whose calls the server has seen so far.
#[derive(Clone, Copy, Default, PartialEq)]
enum Callers {
    #[default]
    None,
    One(GatewayId),
    Several,
}

impl Output {
    #[inline]
    pub fn note_call(&mut self, gateway: GatewayId) {
        self.callers = match self.callers {
            Callers::None => Callers::One(gateway),
            same if same == Callers::One(gateway) => same,
            _ => Callers::Several,
        };
    }

    #[inline]
    pub fn note_reply(&mut self, window: WindowId) {
        self.last_replies.insert(window, Instant::now());
    }

    pub fn forget_old_replies(&mut self) {
        self.last_replies.retain(|_, at| at.elapsed() < AFTER_REPLY);
    }

    /// The calls that have only just been answered.
    pub fn recent_work(&self) -> impl Iterator<Item = Work> {
        let recent = self
            .last_replies
            .iter()
            .filter(|(_, at)| at.elapsed() < AFTER_REPLY);
        recent.map(|(window, _)| Work {
            window: *window,
            is_cancelled: false,
        })
    }

    /// Whether a line that goes to every window could be about another gateway's call.
    pub fn is_shared_for(&self, gateway: GatewayId) -> bool {
        ![Callers::None, Callers::One(gateway)].contains(&self.callers)
    }

    pub fn keep_if_startup(&mut self, printed: Printed, lines: &[impl AsRef<str>]) {
        if self.callers == Callers::None {
            let events = lines.iter().map(|line| event(printed, &[line], false));
            self.startup.extend(events);
            self.startup
                .drain(..self.startup.len().saturating_sub(KEPT_STARTUP_LINES));
        }
    }

    pub fn startup(&self) -> impl Iterator<Item = &Event> {
        self.startup.iter()
    }

    pub fn forget_startup(&mut self) {
        self.startup.clear();
    }
}

pub fn event(printed: Printed, lines: &[impl AsRef<str>], is_shared: bool) -> Event {
    let mark = if is_shared { SHARED_MARK } else { "" };
    let lines = lines
        .iter()
        .map(|line| [mark, line.as_ref()].concat())
        .collect();
    match printed {
        Printed::Stderr => Event::Stderr(lines),
        Printed::Noise => Event::Noise(lines),
    }
}

/// A `notifications/message`, with the mark before its logger's name.
pub fn log<'a>(message: &Message<'a>, is_shared: bool) -> Splice<'a> {
    let mut edits = Splice::new(message.text);
    if let Some(params) = message.params.filter(|_| is_shared) {
        let logger = [SHARED_MARK, &params.text("logger").unwrap_or_default()].concat();
        edits.set(params, "logger", quote(&logger));
    }
    edits
}
