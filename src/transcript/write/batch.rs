//! A batch of records from the traffic thread: lines of the transcript, but for the parts that
//! have yet to be masked.

use std::ops::Range;

use crate::transcript::format::Gap;

/// What a part of a line holds, and so what must take its place.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmasked {
    Json,
    /// An object, which loses its braces.
    Fields,
    /// These two become a JSON string of their first bytes. The rest is there to mask those.
    JsonHead(u32),
    TextHead(u32),
}

#[derive(Default)]
pub struct Batch {
    /// Goes on past `length`, so that a record needs only one check for room.
    bytes: Vec<u8>,
    length: usize,
    unmasked: Vec<(Range<u32>, Unmasked)>,
    /// What did not fit after these.
    pub gap: Option<Gap>,
}

/// A record that is being added. It counts once it is finished.
pub struct Record<'a> {
    /// The room that is left, and the offset in the batch where that ends.
    rest: &'a mut [u8],
    end: usize,
    length: &'a mut usize,
    unmasked: &'a mut Vec<(Range<u32>, Unmasked)>,
}

impl Batch {
    #[inline(always)]
    pub fn begin_record(&mut self, most_bytes: usize) -> Record<'_> {
        let end = self.length + most_bytes;
        if end > self.bytes.len() {
            self.bytes.resize(end.next_multiple_of(4096), 0);
        }
        Record {
            rest: &mut self.bytes[self.length..end],
            end,
            length: &mut self.length,
            unmasked: &mut self.unmasked,
        }
    }

    #[inline]
    pub fn lines(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    /// In order.
    #[inline]
    pub fn unmasked(&self) -> impl Iterator<Item = (Range<usize>, Unmasked)> {
        (self.unmasked.iter()).map(|(part, kind)| (part.start as usize..part.end as usize, *kind))
    }

    /// Empties it, and gives back the memory that a burst took beyond `usual` bytes.
    pub fn reset(&mut self, usual: usize) {
        self.bytes.truncate(usual);
        self.bytes.shrink_to(usual);
        self.unmasked.clear();
        self.unmasked.shrink_to(usual / 64);
        (self.length, self.gap) = (0, None);
    }
}

impl Record<'_> {
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        let place: &mut [u8];
        (place, self.rest) = std::mem::take(&mut self.rest).split_at_mut(bytes.len());
        place.copy_from_slice(bytes);
    }

    /// A call has nine numbers, and `itoa` would cost each a call and a copy.
    #[inline(always)]
    pub fn put_number(&mut self, key: &[u8], value: u64) {
        self.put(key);
        let (first, groups) = match value {
            ..1000 => (value, 0),
            1000..1_000_000 => (value / 1000, 1),
            1_000_000..1_000_000_000 => (value / 1_000_000, 2),
            _ => return self.put(itoa::Buffer::new().format(value).as_bytes()),
        };
        match first {
            ..10 => self.put(&three_digits(first)[2..]),
            10..100 => self.put(&three_digits(first)[1..]),
            _ => self.put(three_digits(first)),
        }
        if groups > 1 {
            self.put(three_digits(value / 1000));
        }
        if groups > 0 {
            self.put(three_digits(value));
        }
    }

    /// What `write` puts is masked before it reaches a file.
    #[inline(always)]
    pub fn put_unmasked(&mut self, kind: Unmasked, write: impl FnOnce(&mut Self)) {
        let start = self.offset();
        write(self);
        self.unmasked
            .push((start as u32..self.offset() as u32, kind));
    }

    #[inline(always)]
    pub fn finish(mut self) {
        self.put(b"}\n");
        *self.length = self.offset();
    }

    #[inline(always)]
    fn offset(&self) -> usize {
        self.end - self.rest.len()
    }
}

/// The last three.
#[inline(always)]
pub fn three_digits(value: u64) -> &'static [u8; 3] {
    static ALL: [[u8; 3]; 1000] = {
        let (mut all, mut value) = ([*b"000"; 1000], 0);
        while value < 1000 {
            all[value] = [
                b'0' + (value / 100) as u8,
                b'0' + (value / 10 % 10) as u8,
                b'0' + (value % 10) as u8,
            ];
            value += 1;
        }
        all
    };
    &ALL[(value % 1000) as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_length_is_written_in_full() {
        let mut batch = Batch::default();
        let groups = (0..1000).flat_map(|group| [group, group * 1001, group * 1_000_001 + 7000]);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for value in groups.chain(edges).chain([u64::MAX]) {
            let mut record = batch.begin_record(24);
            record.put_number(b"n=", value);
            record.finish();
            assert_eq!(batch.lines(), format!("n={value}}}\n").as_bytes());
            batch.reset(usize::MAX);
        }
    }
}
