//! A batch of records from the traffic thread: copied, but not yet masked or encoded.

use std::time::{Duration, SystemTime};

use crate::transcript::format::{Direction, Gap};

/// The host, or a server by its place in the queue's list of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer(pub(super) u32);

impl Peer {
    pub const HOST: Self = Self(u32::MAX);
}

#[derive(Clone, Copy)]
pub enum Content {
    Message(Direction),
    Noise,
    Stderr,
    /// The text is the record's type, then a JSON object of its fields.
    Event,
}

#[derive(Clone, Copy, Default)]
pub struct Note {
    /// The same on all the records of one routed call.
    pub call: Option<u64>,
    /// On a reply: the time since its request.
    pub took: Option<Duration>,
    /// Only its outline is kept, whatever the settings.
    pub is_outlined: bool,
}

pub struct Entry {
    pub time: SystemTime,
    pub content: Content,
    pub peer: Peer,
    pub note: Note,
    /// The length of the original.
    pub bytes: u32,
    /// How much of the original is to be written, and how much was copied to mask that much.
    pub kept: u32,
    pub copied: u32,
    /// The length of the outline that follows the copy, if the copy is not the whole message.
    pub outline: u32,
}

impl Entry {
    #[inline]
    pub fn uncut(content: Content, peer: Peer, text: &str, note: Note) -> Self {
        let bytes = text.len() as u32;
        Self {
            time: SystemTime::now(),
            content,
            peer,
            note,
            bytes,
            kept: bytes,
            copied: bytes,
            outline: 0,
        }
    }

    #[inline]
    pub fn is_cut(&self) -> bool {
        self.kept < self.bytes
    }
}

#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    pub text: String,
    /// What did not fit after these.
    pub gap: Option<Gap>,
}

impl Batch {
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.entries[..])
    }

    /// Each entry with its copy and its outline.
    pub fn records(&self) -> impl Iterator<Item = (&Entry, &str, &str)> {
        let mut rest = self.text.as_str();
        self.entries.iter().map(move |entry| {
            let (copy, outline);
            (copy, rest) = rest.split_at(entry.copied as usize);
            (outline, rest) = rest.split_at(entry.outline as usize);
            (entry, copy, outline)
        })
    }

    /// Empties it, and gives back the memory that a burst took beyond `usual` bytes.
    pub fn reset(&mut self, usual: usize) {
        self.entries.clear();
        self.entries.shrink_to(usual / size_of::<Entry>());
        self.text.clear();
        self.text.shrink_to(usual);
        self.gap = None;
    }
}
