//! Checks one JSON value in a single pass that can stop and go on as bytes arrive, and notes
//! where the fields that routing needs lie.

use std::ops::Range;

use smallvec::SmallVec;

use super::field::Field;
use super::number::Digits;
use super::string::{StringEnd, string_end};

/// Bounds the stack of open brackets to 16 MiB.
const MAX_DEPTH: usize = 4 * 1024 * 1024;
/// Set on an open object that has a `jsonrpc` key. Offsets never reach this bit.
const HAS_JSONRPC: u32 = 1 << 31;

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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expect {
    #[default]
    Value,
    ValueOrClose,
    Key,
    KeyOrClose,
    Colon,
    CommaOrClose,
    RestOfKey,
    RestOfString,
    Number(Digits),
}

#[derive(Default)]
pub struct Scanner {
    at: usize,
    expect: Expect,
    key_start: usize,
    /// The offset of each open bracket.
    open: SmallVec<[u32; 16]>,
    /// The field whose value is being read, at depths one and two.
    reading: [Option<Field>; 2],
    spans: [(u32, u32); Field::COUNT],
    /// One of the fields came twice, so two parsers could disagree about it.
    pub repeats_a_field: bool,
    pub saw_return: bool,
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
    pub fn advance(&mut self, bytes: &[u8]) -> Scan {
        let (mut at, mut expect) = (self.at, self.expect);
        let outcome = loop {
            let value_end = match expect {
                Expect::RestOfKey | Expect::RestOfString => match string_end(bytes, at) {
                    StringEnd::Closed(end) if expect == Expect::RestOfKey => {
                        self.note_key(&bytes[self.key_start..end]);
                        (at, expect) = match bytes.get(end) {
                            Some(b':') => (end + 1, Expect::Value),
                            _ => (end, Expect::Colon),
                        };
                        continue;
                    }
                    StringEnd::Closed(end) => end,
                    StringEnd::Open(resume) => {
                        at = resume;
                        break Scan::More;
                    }
                    StringEnd::Bad(bad) => break Scan::Bad(bad),
                },
                Expect::Number(mut last) => {
                    while let Some(next) = bytes.get(at).and_then(|&byte| last.then(byte)) {
                        (at, last) = (at + 1, next);
                    }
                    expect = Expect::Number(last);
                    if at == bytes.len() {
                        break Scan::More;
                    } else if !last.may_end() {
                        break Scan::Bad(at);
                    }
                    at
                }
                _ => match self.token(bytes, at, expect) {
                    Token::Next(next) => {
                        (at, expect) = (at + 1, next);
                        continue;
                    }
                    Token::ValueEnd(end) => end,
                    Token::Stop(outcome) => {
                        at += usize::from(outcome == Scan::LineEnd(at));
                        break outcome;
                    }
                },
            };
            if self.open.is_empty() {
                break Scan::Done(value_end);
            }
            if let Some(field) = self.field() {
                self.spans[field as usize].1 = value_end as u32;
            }
            (at, expect) = (value_end, Expect::CommaOrClose);
        };
        (self.at, self.expect) = (at, expect);
        outcome
    }

    #[inline(always)]
    fn token(&mut self, bytes: &[u8], at: usize, expect: Expect) -> Token {
        let Some(&byte) = bytes.get(at) else {
            return Token::Stop(Scan::More);
        };
        match (expect, byte) {
            (Expect::Key | Expect::KeyOrClose, b'"') => {
                self.key_start = at;
                Token::Next(Expect::RestOfKey)
            }
            (Expect::CommaOrClose, b',') if self.innermost(bytes) == b'{' => {
                Token::Next(Expect::Key)
            }
            (Expect::CommaOrClose, b',') | (Expect::Colon, b':') => Token::Next(Expect::Value),
            (Expect::CommaOrClose | Expect::KeyOrClose, b'}') if self.innermost(bytes) == b'{' => {
                self.close(at + 1)
            }
            (Expect::CommaOrClose | Expect::ValueOrClose, b']')
                if self.innermost(bytes) == b'[' =>
            {
                self.close(at + 1)
            }
            (_, b' ' | b'\t') => Token::Next(expect),
            (_, b'\r') => {
                self.saw_return = true;
                Token::Next(expect)
            }
            (_, b'\n') => Token::Stop(Scan::LineEnd(at)),
            (Expect::Value | Expect::ValueOrClose, _) => self.begin_value(bytes, at),
            _ => Token::Stop(Scan::Bad(at)),
        }
    }

    #[inline(always)]
    fn begin_value(&mut self, bytes: &[u8], at: usize) -> Token {
        if let Some(field) = self.field() {
            self.spans[field as usize] = (at as u32, 0);
        }
        match bytes[at] {
            b'"' => Token::Next(Expect::RestOfString),
            bracket @ (b'{' | b'[') if self.open.len() < MAX_DEPTH => {
                if let Some(inner) = self.reading.get_mut(self.open.len()) {
                    *inner = None;
                }
                self.open.push(at as u32);
                Token::Next(match bracket {
                    b'{' => Expect::KeyOrClose,
                    _ => Expect::ValueOrClose,
                })
            }
            b'-' => Token::Next(Expect::Number(Digits::Minus)),
            b'0' => Token::Next(Expect::Number(Digits::Zero)),
            b'1'..=b'9' => Token::Next(Expect::Number(Digits::Whole)),
            b't' => literal(bytes, at, b"true"),
            b'f' => literal(bytes, at, b"false"),
            b'n' => literal(bytes, at, b"null"),
            _ => Token::Stop(Scan::Bad(at)),
        }
    }

    #[inline(always)]
    fn close(&mut self, end: usize) -> Token {
        if let Some(start) = self.open.pop().filter(|start| start & HAS_JSONRPC != 0) {
            self.embedded = Some((start & !HAS_JSONRPC) as usize..end);
        }
        Token::ValueEnd(end)
    }

    #[inline(always)]
    fn innermost(&self, bytes: &[u8]) -> u8 {
        let start = self.open.last().map_or(0, |start| start & !HAS_JSONRPC);
        bytes[start as usize]
    }

    #[inline(always)]
    fn field(&self) -> Option<Field> {
        *self.reading.get(self.open.len().wrapping_sub(1))?
    }

    #[inline(always)]
    fn note_key(&mut self, quoted: &[u8]) {
        let depth = self.open.len();
        if depth > 1 && quoted == b"\"jsonrpc\"" {
            self.open[depth - 1] |= HAS_JSONRPC;
        }
        let in_body = depth == 2 && matches!(self.reading[0], Some(Field::Params | Field::Result));
        if depth == 1 || in_body {
            let field = Field::named(quoted, in_body);
            self.repeats_a_field |= field.is_some_and(|field| self.has_begun(field));
            self.reading[depth - 1] = field;
        }
    }
}

enum Token {
    Next(Expect),
    ValueEnd(usize),
    Stop(Scan),
}

fn literal(bytes: &[u8], at: usize, word: &[u8]) -> Token {
    if bytes[at..].starts_with(word) {
        Token::ValueEnd(at + word.len())
    } else if word.starts_with(&bytes[at..]) {
        Token::Stop(Scan::More)
    } else {
        Token::Stop(Scan::Bad(at))
    }
}
