//! Edits JSON text in a few places and leaves every other byte as it came.

use std::borrow::Cow;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Json, Message, quote};

/// Edits to one text. Each `Json` given to it must be a view into that text.
#[derive(Clone)]
pub struct Splice<'a> {
    text: &'a str,
    /// The text is a reply with this result, which is no error.
    success: Option<Json<'a>>,
    edits: SmallVec<[Edit; 4]>,
    /// The edited text is no longer than this.
    most_bytes: usize,
}

#[derive(Clone)]
struct Edit {
    start: usize,
    end: usize,
    /// An id or a name needs no allocation.
    new: CompactString,
    kind: Kind,
}

/// The commas around added and removed members are settled on output, when all edits are known.
#[derive(Clone, Copy)]
enum Kind {
    Replace,
    Add,
    Remove,
}

impl<'a> Splice<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            success: None,
            edits: SmallVec::new(),
            most_bytes: text.len(),
        }
    }

    /// For edits that leave the reply's outcome as it is.
    #[inline]
    pub fn of_reply(reply: &Message<'a>) -> Self {
        Self {
            success: reply.result.filter(|_| !reply.is_error),
            ..Self::new(reply.text)
        }
    }

    /// Puts the JSON text `new` in the place of `old`.
    #[inline(always)]
    pub fn replace(&mut self, old: Json<'_>, new: impl Into<CompactString>) {
        self.edit(old.raw(), old.raw(), new.into(), Kind::Replace);
    }

    #[inline]
    pub fn replace_with_number(&mut self, old: Json<'_>, new: u64) {
        self.replace(old, itoa::Buffer::new().format(new));
    }

    /// Replaces a key's value, or adds the key at the object's end.
    pub fn set(&mut self, object: Json<'_>, key: &str, value: impl Into<CompactString>) {
        match object.get(key) {
            Some(old) => self.replace(old, value),
            None => self.append(object, format!("{}:{}", quote(key), value.into())),
        }
    }

    /// Adds members, written as `"a":1,"b":2`, that the object is known to lack.
    #[inline]
    pub fn append(&mut self, object: Json<'_>, members: impl Into<CompactString>) {
        if object.is_object() {
            let inside = &object.raw()[..object.raw().len() - 1];
            let end = &inside[inside.len()..];
            self.edit(end, end, members.into(), Kind::Add);
        }
    }

    pub fn remove(&mut self, object: Json<'_>, keys: &[&str]) {
        self.remove_if(object, |key| keys.contains(&key));
    }

    pub fn remove_if(&mut self, object: Json<'_>, unwanted: impl Fn(&str) -> bool) {
        for (key, value) in object.members() {
            if key.as_str().is_some_and(|key| unwanted(&key)) {
                self.remove_member(key, value);
            }
        }
    }

    /// Removes one of the pairs that `Json::members` gave.
    pub fn remove_member(&mut self, key: Json<'_>, value: Json<'_>) {
        self.edit(key.raw(), value.raw(), "".into(), Kind::Remove);
    }

    #[inline]
    pub fn original(&self) -> &'a str {
        self.text
    }

    /// The length of the edited text, if that is over `limit`.
    #[inline(always)]
    pub fn length_over(&self, limit: usize) -> Option<usize> {
        let length = (self.most_bytes > limit).then(|| self.length())?;
        (length > limit).then_some(length)
    }

    pub fn length(&self) -> usize {
        let mut length = 0;
        self.write(|piece| length += piece.len());
        length
    }

    pub fn finish(self) -> String {
        self.to_text()
    }

    pub fn to_text(&self) -> String {
        let mut out = String::with_capacity(self.text.len() + 64);
        self.write(|piece| out.push_str(piece));
        out
    }

    /// The edited text, but with an empty result if that is known to be a success.
    pub fn without_success(&self) -> Cow<'a, str> {
        let mut shorter = self.clone();
        match self.success {
            Some(result) => shorter.replace(result, "{}"),
            None if self.edits.is_empty() => return self.text.into(),
            None => {}
        }
        let mut out = String::new();
        shorter.write(|piece| out.push_str(piece));
        out.into()
    }

    /// Hands over as much of the edited text as fits in `room` bytes.
    pub fn write_head(&self, mut room: usize, mut put: impl FnMut(&str)) {
        self.write(|piece| {
            put(&piece[..piece.floor_char_boundary(room)]);
            room = room.saturating_sub(piece.len());
        });
    }

    /// Hands over the edited text in pieces. An edit inside a replaced or removed part is ignored.
    #[inline]
    pub fn write<'s>(&'s self, mut put: impl FnMut(&'s str)) {
        let mut at = 0;
        // Whether the last thing written opens an object, or ends one of its members.
        let mut at_opening = false;
        let mut drop_comma = false;
        for edit in &self.edits {
            if edit.start < at {
                continue;
            }
            let mut kept = &self.text[at..edit.start];
            if std::mem::take(&mut drop_comma) {
                kept = without_leading_comma(kept);
            }
            let is_first = || {
                let last = kept.trim_ascii_end().as_bytes().last();
                last.map_or(at_opening, |last| *last == b'{')
            };
            let mut needs_comma = false;
            match edit.kind {
                Kind::Replace => {}
                Kind::Add => needs_comma = !is_first(),
                Kind::Remove => {
                    drop_comma = is_first();
                    kept = kept.trim_ascii_end().strip_suffix(',').unwrap_or(kept);
                }
            }
            put(kept);
            if needs_comma {
                put(",");
            }
            put(&edit.new);
            at_opening = drop_comma;
            at = edit.end;
        }
        let rest = &self.text[at..];
        put(if drop_comma {
            without_leading_comma(rest)
        } else {
            rest
        });
    }

    #[inline]
    fn edit(&mut self, first: &str, last: &str, new: CompactString, kind: Kind) {
        let offset =
            |part: &str| (part.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        let (start, end) = (offset(first), offset(last).wrapping_add(last.len()));
        let is_inside = start <= end && end <= self.text.len();
        debug_assert!(is_inside, "a view into another text");
        if is_inside {
            self.most_bytes += ",".len() + new.len();
            let place = self.edits.partition_point(|edit| edit.start <= start);
            let edit = Edit {
                start,
                end,
                new,
                kind,
            };
            match place == self.edits.len() {
                true => self.edits.push(edit),
                false => self.edits.insert(place, edit),
            }
        }
    }
}

fn without_leading_comma(text: &str) -> &str {
    text.trim_ascii_start().strip_prefix(',').unwrap_or(text)
}
