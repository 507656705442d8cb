//! Who may see the server's stderr, noise and logs, which can quote any window's call.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::Work;
use super::last_lines::LastLines;
use super::window::WindowId;
use crate::downstream::Printed;
use crate::transcript::SHARED_MARK;
use crate::transport::ipc::control::{Event, GatewayId};
use crate::wire::{Message, Placement, Splice, quote};

/// Stderr is another pipe than stdout, so a call's last line may be read after its reply.
const AFTER_REPLY: Duration = Duration::from_millis(250);
const COMPARED_CHARS: usize = 40;

#[derive(Default)]
pub struct Output {
    callers: Callers,
    last_replies: BTreeMap<WindowId, Instant>,
    /// From before the first call, for the windows that come later.
    startup: LastLines,
    /// Each way in which a message was not alone on its line. A window cannot see that for itself.
    recovered: Vec<Placement>,
    /// The start of one whose text has yet to come as noise.
    broken_reply: Option<(WindowId, String)>,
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

    pub fn keep_if_startup(&mut self, printed: Printed, lines: &[Cow<'_, str>]) {
        if self.callers == Callers::None {
            self.startup.push(printed, lines.iter().map(Cow::to_string));
        }
    }

    /// Returns whether it is the first message that was placed so.
    pub fn note_recovered(&mut self, placement: Placement) -> bool {
        let is_new = !self.recovered.contains(&placement);
        self.recovered.extend(is_new.then_some(placement));
        is_new
    }

    /// What a window has missed that attaches now.
    pub fn earlier(&self) -> impl Iterator<Item = Event> {
        let recovered = self.recovered.iter().copied().map(Event::Recovered);
        self.startup.events().chain(recovered)
    }

    pub fn note_broken_reply(&mut self, window: WindowId, text: &str) {
        let start = text.chars().take(COMPARED_CHARS).collect();
        self.broken_reply = Some((window, start));
    }

    /// The window whose reply this line of noise is.
    pub fn owner_of_noise(&mut self, line: &str) -> Option<WindowId> {
        let is_it = |(_, start): &mut (WindowId, String)| line.contains(start.trim());
        Some(self.broken_reply.take_if(is_it)?.0)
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
