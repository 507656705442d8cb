//! Writes records into a batch. It does without serde, whose cost at four records a call would show.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::batch::{Batch, Record, Unmasked, three_digits};
use crate::transcript::format::{Direction, timestamp};
use crate::wire::{Splice, quote};

/// More than a record has beside its server's id and its texts.
const FIELDS_BYTES: usize = 256;
const START: &[u8; 46] = br#"{"time":"1970-01-01T00:00:00.000000Z","type":""#;
const TIME: std::ops::Range<usize> = 9..36;

/// The host, or a server by its place in the encoder's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer(u32);

impl Peer {
    pub const HOST: Self = Self(u32::MAX);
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

#[derive(Clone, Copy)]
pub struct About<'a> {
    pub direction: Direction,
    pub peer: Peer,
    pub note: &'a Note,
}

impl<'a> About<'a> {
    #[inline(always)]
    pub fn new(direction: Direction, peer: Peer, note: &'a Note) -> Self {
        Self {
            direction,
            peer,
            note,
        }
    }
}

/// How much of a text is to be written, and how much the writer must see to mask that.
#[derive(Clone, Copy)]
pub struct Head {
    pub kept: usize,
    pub copied: usize,
}

pub struct Encoder {
    /// A record up to its type.
    start: [u8; START.len()],
    second: u64,
    /// `,"server":"…"` for each peer.
    server_fields: Vec<String>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self {
            start: *START,
            second: 0,
            server_fields: Vec::new(),
        }
    }
}

impl Encoder {
    pub fn peer(&mut self, server_id: &str) -> Peer {
        let field = format!(r#","server":{}"#, quote(server_id));
        let known = self.server_fields.iter().position(|known| *known == field);
        let index = known.unwrap_or_else(|| {
            self.server_fields.push(field);
            self.server_fields.len() - 1
        });
        Peer(index as u32)
    }

    /// For the records that follow.
    pub fn set_time(&mut self, time: SystemTime) {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        if std::mem::replace(&mut self.second, since_epoch.as_secs()) != self.second {
            self.start[TIME].copy_from_slice(timestamp(time).as_bytes());
        }
        let micros = since_epoch.subsec_micros().into();
        let fraction = [*three_digits(micros / 1000), *three_digits(micros)];
        self.start[TIME.end - 7..TIME.end - 1].copy_from_slice(fraction.as_flattened());
    }

    #[inline(always)]
    pub fn message(&self, batch: &mut Batch, about: About<'_>, json: &[u8]) {
        debug_assert!(!json.contains(&b'\n') && !json.contains(&b'\r'));
        let mut record = self.begin_message(batch, about, json.len(), json.len());
        record.put(br#","msg":"#);
        record.put_unmasked(Unmasked::Json, |record| record.put(json));
        record.finish();
    }

    pub fn cut_message(
        &self,
        batch: &mut Batch,
        about: About<'_>,
        line: &Splice<'_>,
        outline: &str,
        head: Head,
    ) {
        let bytes = line.length();
        let room = outline.len() + head.copied.min(bytes);
        let mut record = self.begin_message(batch, about, bytes, room);
        record.put(br#","cut":true,"msg":"#);
        record.put_unmasked(Unmasked::Json, |record| record.put(outline.as_bytes()));
        if head.kept > 0 {
            record.put(br#","head":"#);
            record.put_unmasked(Unmasked::JsonHead(head.kept as u32), |record| {
                line.write_head(head.copied, |piece| record.put(piece.as_bytes()));
            });
        }
        record.finish();
    }

    pub fn text(&self, batch: &mut Batch, kind: &str, peer: Peer, text: &str, head: Head) {
        let copy = &text[..text.floor_char_boundary(head.copied)];
        let mut record = self.begin(batch, kind, peer, copy.len());
        if text.len() > head.kept {
            record.put_number(br#","cut":true,"bytes":"#, text.len() as u64);
        }
        record.put(br#","text":"#);
        let kept = head.kept.min(text.len()) as u32;
        record.put_unmasked(Unmasked::TextHead(kept), |record| {
            record.put(copy.as_bytes())
        });
        record.finish();
    }

    /// `fields` is a JSON object with at least one.
    pub fn event(&self, batch: &mut Batch, kind: &str, peer: Peer, fields: &str) {
        let mut record = self.begin(batch, kind, peer, fields.len());
        record.put(b",");
        record.put_unmasked(Unmasked::Fields, |record| record.put(fields.as_bytes()));
        record.finish();
    }

    #[inline(always)]
    fn begin_message<'a>(
        &self,
        batch: &'a mut Batch,
        about: About<'_>,
        bytes: usize,
        room: usize,
    ) -> Record<'a> {
        // A text of a known length is copied without a call.
        let mut record = match about.direction {
            Direction::In => self.begin(batch, "in", about.peer, room),
            Direction::Out => self.begin(batch, "out", about.peer, room),
        };
        if let Some(call) = about.note.call {
            record.put_number(br#","call":"#, call);
        }
        if let Some(took) = about.note.took {
            record.put_number(br#","ms":"#, took.as_millis() as u64);
            record.put(b".");
            record.put(three_digits(took.subsec_micros().into()));
        }
        record.put_number(br#","bytes":"#, bytes as u64);
        record
    }

    #[inline(always)]
    fn begin<'a>(&self, batch: &'a mut Batch, kind: &str, peer: Peer, room: usize) -> Record<'a> {
        let server = self.server_fields.get(peer.0 as usize);
        let mut record = batch.begin_record(FIELDS_BYTES + server.map_or(0, String::len) + room);
        record.put(&self.start);
        record.put(kind.as_bytes());
        record.put(b"\"");
        if let Some(field) = server {
            record.put(field.as_bytes());
        }
        record
    }
}
