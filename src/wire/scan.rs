//! Checks one JSON value in a single pass that can stop and go on as bytes arrive, and notes
//! where the fields that routing needs lie.

use std::ops::Range;

use smallvec::SmallVec;

use super::block::BLOCK;
use super::field::{Field, Spans};
use super::number::Digits;
use super::string::{StringEnd, plain_string_end, string_end};
use super::structure::{OpenBrackets, Skipped, skip_members};

/// Bounds the stack of open brackets to 16 MiB.
const MAX_DEPTH: usize = 4 * 1024 * 1024;
/// Set on an open object that has a `jsonrpc` key. Offsets never reach this bit.
const HAS_JSONRPC: u32 = 1 << 31;
/// No field lies deeper than this.
const FIELD_DEPTH: usize = 2;
/// A value this short is quicker to read token by token.
const SHORT_BYTES: usize = 256;
/// How many more brackets may be opened in one run of blocks.
const BLOCK_DEPTH: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Scan {
    /// The value ends at this offset.
    Done(usize),
    /// The input ran out inside the value.
    More,
    /// A newline between two tokens, at this offset. Scanning may go on.
    LineEnd(usize),
    Bad(usize),
}

/// Where a scan stopped, and so where the next one goes on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expect {
    KeyOrClose,
    Key,
    RestOfKey,
    Colon,
    ValueOrClose,
    #[default]
    Value,
    RestOfString,
    Number(Digits),
    CommaOrClose,
}

impl Expect {
    #[inline(always)]
    fn after_comma(in_object: bool) -> Self {
        if in_object { Self::Key } else { Self::Value }
    }
}

/// The offset that a step reached, or why the scan stops.
type Step<T = usize> = Result<T, Scan>;

#[derive(Default)]
pub struct Scanner {
    at: usize,
    expect: Expect,
    key_start: usize,
    /// Blocks gain little among long strings or line ends, so each such try puts off the next.
    next_try: usize,
    poor_tries: u8,
    /// The offset of each open bracket.
    open: SmallVec<[u32; 16]>,
    /// The field whose value is being read, at depths one and two.
    reading: [Option<Field>; FIELD_DEPTH],
    spans: Spans,
    /// One of the fields came twice, so two parsers could disagree about it.
    pub repeats_a_field: bool,
    pub saw_return: bool,
    /// A key ends as `uri` and `resourceUri` do.
    pub may_have_uri: bool,
    /// The latest complete inner object with a `jsonrpc` key.
    pub embedded: Option<Range<usize>>,
}

impl Scanner {
    #[inline]
    pub fn span(&self, field: Field) -> Option<Range<usize>> {
        let (start, end) = self.spans[field as usize];
        (end > start).then_some(start as usize..end as usize)
    }

    pub fn has_begun(&self, field: Field) -> bool {
        self.spans[field as usize].0 != 0
    }

    pub fn has_begun_outcome(&self) -> bool {
        self.has_begun(Field::Result) || self.has_begun(Field::Error)
    }

    /// Scans a whole text, which may have white space around its value.
    pub fn whole(&mut self, bytes: &[u8]) -> bool {
        loop {
            return match self.advance(bytes) {
                Scan::LineEnd(_) => continue,
                Scan::Done(end) => bytes[end..].iter().all(|byte| b" \t\r\n".contains(byte)),
                Scan::More => {
                    self.open.is_empty()
                        && matches!(self.expect, Expect::Number(last) if last.may_end())
                }
                Scan::Bad(_) => false,
            };
        }
    }

    /// Goes on where the last call stopped. `bytes` starts at the value and may only have grown.
    #[inline]
    pub fn advance(&mut self, bytes: &[u8]) -> Scan {
        self.run(bytes).map_or_else(|stop| stop, Scan::Done)
    }

    /// Each turn takes a key, a value and the punctuation after it. Choosing the next step by
    /// its place in the code, and not by a state, saves a jump table on every token.
    #[inline(never)]
    fn run(&mut self, bytes: &[u8]) -> Step {
        let (mut at, mut expect) = (self.at, self.expect);
        let (mut field, mut in_object) = (self.field(), self.is_in_object(bytes));
        loop {
            let mut has_value = true;
            if let Expect::KeyOrClose | Expect::Key | Expect::RestOfKey | Expect::Colon = expect {
                (at, has_value) = self.key(bytes, at, expect)?;
                (field, expect) = (self.field(), Expect::Value);
            }
            match expect {
                _ if !has_value => {}
                Expect::Value | Expect::ValueOrClose => {
                    let byte: u8;
                    (at, byte) = self.token(bytes, at, expect)?;
                    if let Some(field) = field {
                        self.spans[field as usize] = (at as u32, 0);
                    }
                    match byte {
                        b'"' => at = self.string(bytes, at + 1, Expect::RestOfString)?,
                        b'{' | b'[' if self.open.len() < MAX_DEPTH => {
                            self.enter(at);
                            (at, field, in_object) = (at + 1, None, byte == b'{');
                            expect = if in_object {
                                Expect::KeyOrClose
                            } else {
                                Expect::ValueOrClose
                            };
                            continue;
                        }
                        b']' if expect == Expect::ValueOrClose => has_value = false,
                        _ => at = self.scalar(bytes, at, byte, expect)?,
                    }
                }
                Expect::RestOfString => at = self.string(bytes, at, expect)?,
                Expect::Number(last) => at = self.number(bytes, at, last)?,
                _ => has_value = false,
            }
            loop {
                if has_value && self.open.is_empty() {
                    return Ok(at);
                } else if let Some(field) = field.filter(|_| has_value) {
                    self.spans[field as usize].1 = at as u32;
                }
                let byte: u8;
                (at, byte) = self.token(bytes, at, Expect::CommaOrClose)?;
                at += 1;
                match (byte, in_object) {
                    (b',', _) => break,
                    (b'}', true) | (b']', false) => self.leave(at),
                    _ => return Err(Scan::Bad(at - 1)),
                }
                (has_value, field, in_object) = (true, self.field(), self.is_in_object(bytes));
            }
            expect = Expect::after_comma(in_object);
            if at > self.next_try.max(SHORT_BYTES) && self.open.len() > FIELD_DEPTH {
                at = self.skip_members(bytes, at);
                in_object = self.is_in_object(bytes);
                expect = match bytes[at - 1] {
                    b',' => Expect::after_comma(in_object),
                    b'{' => Expect::KeyOrClose,
                    b'[' => Expect::ValueOrClose,
                    _ => Expect::CommaOrClose,
                };
            }
        }
    }

    /// Stays below the fields. An offset with `HAS_JSONRPC` lies outside `bytes`, which stops it too.
    #[inline(never)]
    fn skip_members(&mut self, bytes: &[u8], at: usize) -> usize {
        let depth = self.open.len();
        self.open.resize(MAX_DEPTH.min(depth + BLOCK_DEPTH), 0);
        let mut open = OpenBrackets {
            offsets: &mut self.open[FIELD_DEPTH..],
            last: depth - FIELD_DEPTH - 1,
        };
        let Skipped { end, may_have_uri } = skip_members(bytes, at, &mut open);
        let depth = FIELD_DEPTH + open.last + 1;
        self.open.truncate(depth);
        self.may_have_uri |= may_have_uri;
        self.poor_tries = match end - at < BLOCK {
            true => self.poor_tries.min(7) + 1,
            false => 0,
        };
        self.next_try = end + (BLOCK << self.poor_tries) - BLOCK;
        end
    }

    /// Goes past a key and its colon. `false` means that the object is empty instead.
    #[inline(always)]
    fn key(&mut self, bytes: &[u8], mut at: usize, expect: Expect) -> Step<(usize, bool)> {
        if let Expect::KeyOrClose | Expect::Key = expect {
            match self.token(bytes, at, expect)? {
                (start, b'"') => (self.key_start, at) = (start, start + 1),
                (close, b'}') if expect == Expect::KeyOrClose => return Ok((close, false)),
                (bad, _) => return Err(Scan::Bad(bad)),
            }
        }
        if expect != Expect::Colon {
            let plain = plain_string_end(bytes, at).filter(|_| at == self.key_start + 1);
            at = match plain {
                Some(end) => end,
                None => self.long_string(bytes, at, Expect::RestOfKey)?,
            };
            self.note_key(&bytes[self.key_start..at], plain.is_none());
        }
        match self.token(bytes, at, Expect::Colon)? {
            (colon, b':') => Ok((colon + 1, true)),
            (bad, _) => Err(Scan::Bad(bad)),
        }
    }

    /// The next byte that is not white space, with its offset.
    #[inline(always)]
    fn token(&mut self, bytes: &[u8], at: usize, expect: Expect) -> Step<(usize, u8)> {
        match bytes.get(at) {
            Some(&byte) if byte > b' ' => Ok((at, byte)),
            _ => self.token_after_space(bytes, at, expect),
        }
    }

    #[inline(never)]
    fn token_after_space(
        &mut self,
        bytes: &[u8],
        mut at: usize,
        expect: Expect,
    ) -> Step<(usize, u8)> {
        loop {
            match bytes.get(at) {
                Some(b' ' | b'\t') => {}
                Some(b'\r') => self.saw_return = true,
                Some(b'\n') => return self.pause(at + 1, expect, Scan::LineEnd(at)),
                Some(&byte) => return Ok((at, byte)),
                None => return self.pause(at, expect, Scan::More),
            }
            at += 1;
        }
    }

    fn pause<T>(&mut self, at: usize, expect: Expect, why: Scan) -> Step<T> {
        (self.at, self.expect) = (at, expect);
        Err(why)
    }

    #[inline(always)]
    fn string(&mut self, bytes: &[u8], at: usize, expect: Expect) -> Step {
        match plain_string_end(bytes, at) {
            Some(end) => Ok(end),
            None => self.long_string(bytes, at, expect),
        }
    }

    #[inline(never)]
    fn long_string(&mut self, bytes: &[u8], at: usize, expect: Expect) -> Step {
        match string_end(bytes, at) {
            StringEnd::Closed(end) => Ok(end),
            StringEnd::Open(resume) => self.pause(resume, expect, Scan::More),
            StringEnd::Bad(bad) => Err(Scan::Bad(bad)),
        }
    }

    #[inline(always)]
    fn scalar(&mut self, bytes: &[u8], at: usize, first: u8, expect: Expect) -> Step {
        let word: &[u8] = match first {
            b'1'..=b'9' => return self.number(bytes, at + 1, Digits::Whole),
            b'0' => return self.number(bytes, at + 1, Digits::Zero),
            b'-' => return self.number(bytes, at + 1, Digits::Minus),
            b't' => b"true",
            b'f' => b"false",
            _ => b"null",
        };
        if bytes[at..].starts_with(word) {
            Ok(at + word.len())
        } else if word.starts_with(&bytes[at..]) {
            self.pause(at, expect, Scan::More)
        } else {
            Err(Scan::Bad(at))
        }
    }

    fn number(&mut self, bytes: &[u8], at: usize, last: Digits) -> Step {
        match last.run(bytes, at) {
            (end, last) if end == bytes.len() => self.pause(end, Expect::Number(last), Scan::More),
            (end, last) if last.may_end() => Ok(end),
            (bad, _) => Err(Scan::Bad(bad)),
        }
    }

    #[inline(always)]
    fn enter(&mut self, bracket: usize) {
        if let Some(inner) = self.reading.get_mut(self.open.len()) {
            *inner = None;
        }
        self.open.push(bracket as u32);
    }

    #[inline(always)]
    fn leave(&mut self, end: usize) {
        if let Some(start) = self.open.pop().filter(|start| start & HAS_JSONRPC != 0) {
            self.embedded = Some((start & !HAS_JSONRPC) as usize..end);
        }
    }

    #[inline(always)]
    fn is_in_object(&self, bytes: &[u8]) -> bool {
        self.open
            .last()
            .is_some_and(|start| bytes[(start & !HAS_JSONRPC) as usize] == b'{')
    }

    #[inline(always)]
    fn field(&self) -> Option<Field> {
        *self.reading.get(self.open.len().wrapping_sub(1))?
    }

    #[inline(always)]
    fn note_key(&mut self, quoted: &[u8], may_have_escapes: bool) {
        let depth = self.open.len();
        self.may_have_uri |= quoted.ends_with(b"ri\"");
        if depth > 1 && quoted == b"\"jsonrpc\"" {
            self.open[depth - 1] |= HAS_JSONRPC;
        }
        let in_body = depth == 2 && matches!(self.reading[0], Some(Field::Params | Field::Result));
        if depth == 1 || in_body {
            let field = match may_have_escapes {
                true => Field::named(quoted, in_body),
                false => Field::spelled(&quoted[1..quoted.len() - 1], in_body),
            };
            self.repeats_a_field |= field.is_some_and(|field| self.has_begun(field));
            self.reading[depth - 1] = field;
        }
    }
}
