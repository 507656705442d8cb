//! The end of a server's stderr and of its noise, for a window that cannot be told now.

use std::collections::VecDeque;

use crate::downstream::Printed;
use crate::transport::ipc::control::Event;

/// Of each kind, so that a flood of one leaves the other. A diagnosis quotes from as many.
const KEPT_LINES: usize = 50;

#[derive(Default)]
pub struct LastLines {
    stderr: Tail,
    noise: Tail,
}

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    left_out: usize,
}

impl LastLines {
    pub fn push(&mut self, printed: Printed, lines: impl Iterator<Item = String>) {
        let tail = match printed {
            Printed::Stderr => &mut self.stderr,
            Printed::Noise => &mut self.noise,
        };
        for line in lines {
            if tail.lines.len() == KEPT_LINES {
                tail.lines.pop_front();
                tail.left_out += 1;
            }
            tail.lines.push_back(line);
        }
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        let noise = self.noise.lines().map(Event::Noise);
        noise
            .into_iter()
            .chain(self.stderr.lines().map(Event::Stderr))
    }
}

impl Tail {
    fn lines(&self) -> Option<Vec<String>> {
        let count = (self.left_out > 0).then(|| format!("({} lines left out)", self.left_out));
        let all = count.into_iter().chain(self.lines.iter().cloned());
        (!self.lines.is_empty()).then(|| all.collect())
    }
}
