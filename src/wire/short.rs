//! Reads the usual messages, at a fraction of the cost of a scan that can stop and go on. They are
//! short, have no white space between tokens and stand on lines of their own. Anything else,
//! errors included, is left to that scan.

use super::field::Field;
use super::number::{Digits, leading_digits};
use super::string::{StringEnd, has_backslash, plain_string_end, string_end};
use super::{Buffer, Json, Message};

/// How much is read at once.
const WINDOW_BYTES: usize = 4096;
/// The most that one step looks ahead.
const LOOKAHEAD: usize = 16;
const MAX_DEPTH: u8 = 32;

/// Whole lines, and zeros after them. No step passes a line's end, and none needs a bounds check.
type Window = [u8; WINDOW_BYTES + LOOKAHEAD];

/// Hands over such messages from the buffer's start, until `take` returns false.
#[inline(always)]
pub fn take_short_lines(buffer: &mut Buffer, mut take: impl FnMut(&Message<'_>) -> bool) {
    while let Some(lines) = whole_lines(buffer.unread()) {
        let mut window: Window = [0; _];
        window[..lines.len()].copy_from_slice(lines.as_bytes());
        let (mut used, mut goes_on) = (0, true);
        while goes_on && used < lines.len() {
            let mut reader = Reader::new(lines, &window);
            goes_on = reader.line(used).is_some_and(|next| {
                used = next;
                take(&reader.message)
            });
        }
        buffer.take(used);
        if !goes_on {
            return;
        }
    }
}

/// `None` if the first cannot be such a message, or one of them is not UTF-8.
fn whole_lines(bytes: &[u8]) -> Option<&str> {
    let head = (bytes.starts_with(b"{\"")).then(|| &bytes[..bytes.len().min(WINDOW_BYTES)])?;
    let last = memchr::memrchr(b'\n', head)?;
    simdutf8::basic::from_utf8(&bytes[..=last]).ok()
}

/// Each method takes the offset where its part starts, and returns the one after it.
struct Reader<'a> {
    bytes: &'a Window,
    /// Its text is all the lines, until the end of its own is found.
    message: Message<'a>,
    /// A bit for each `Field`.
    seen: u32,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn new(lines: &'a str, bytes: &'a Window) -> Self {
        Self {
            bytes,
            message: Message {
                text: lines,
                ..Message::default()
            },
            seen: 0,
        }
    }

    fn line(&mut self, start: usize) -> Option<usize> {
        let mut at = self.envelope_member(self.after(b"{", start)?)?;
        while let Some(next) = self.after(b",", at) {
            at = self.envelope_member(next)?;
        }
        let message = &mut self.message;
        let is_well_formed = match (message.method, message.result) {
            (Some(_), None) => true,
            (None, Some(_)) => message.id.is_some() && message.params.is_none(),
            _ => false,
        };
        message.text = message.text.get(start..at + 1)?;
        if !is_well_formed || self.note(Field::Jsonrpc).is_some() {
            return None;
        }
        (self.after(b"}\n", at)).or_else(|| self.after(b"}\r\n", at))
    }

    #[inline(always)]
    fn envelope_member(&mut self, at: usize) -> Option<usize> {
        let end: usize;
        if let Some(after_version) = self.after(br#""jsonrpc":"2.0""#, at) {
            self.note(Field::Jsonrpc)?;
            end = after_version;
        } else if let Some(start) = self.after(br#""id":"#, at) {
            end = match self.after(b"\"", start) {
                Some(inside) => self.string(inside)?,
                None => self.number(start)?,
            };
            self.message.id = Some(self.field(Field::Id, start, end)?);
        } else if let Some(inside) = self.after(br#""method":""#, at) {
            end = self.string(inside)?;
            self.message.method = Some(self.field(Field::Method, inside - 1, end)?);
        } else if let Some(inside) = self.after(br#""params":{"#, at) {
            end = self.members::<true>(inside, 0)?;
            self.message.params = Some(self.field(Field::Params, inside - 1, end)?);
        } else {
            let inside = self.after(br#""result":{"#, at)?;
            end = self.members::<true>(inside, 0)?;
            self.message.result = Some(self.field(Field::Result, inside - 1, end)?);
        }
        Some(end)
    }

    fn members<const IS_BODY: bool>(&mut self, mut at: usize, depth: u8) -> Option<usize> {
        if let Some(end) = self.after(b"}", at) {
            return Some(end);
        }
        loop {
            let inside = self.after(b"\"", at)?;
            let colon = self
                .plain_string(inside)
                .or_else(|| self.long_key(inside))?;
            let start = self.after(b":", colon)?;
            if self.after(b"ri", colon - 3).is_some() {
                self.message.may_have_uri = true;
            }
            let end = self.value(start, depth)?;
            if IS_BODY && let Some(field) = Field::spelled(&self.bytes[inside..colon - 1], true) {
                self.body_field(field, start, end)?;
            }
            match self.after(b",", end) {
                Some(next) => at = next,
                None => return self.after(b"}", end),
            }
        }
    }

    #[inline(always)]
    fn body_field(&mut self, field: Field, start: usize, end: usize) -> Option<()> {
        let (value, message) = (self.field(field, start, end)?, &mut self.message);
        match field {
            Field::Name => message.name = Some(value),
            Field::Meta if value.is_object() => message.meta = Some(value),
            Field::IsError => message.is_error = value.is_true(),
            Field::ResultType => message.result_type = Some(value),
            _ => return None,
        }
        Some(())
    }

    fn items(&mut self, mut at: usize, depth: u8) -> Option<usize> {
        if let Some(end) = self.after(b"]", at) {
            return Some(end);
        }
        loop {
            let end = self.value(at, depth)?;
            match self.after(b",", end) {
                Some(next) => at = next,
                None => return self.after(b"]", end),
            }
        }
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: u8) -> Option<usize> {
        match self.ahead(at)[0] {
            b'"' => self.string(at + 1),
            b'{' if depth < MAX_DEPTH => self.members::<false>(at + 1, depth + 1),
            b'[' if depth < MAX_DEPTH => self.items(at + 1, depth + 1),
            b't' => self.after(b"true", at),
            b'f' => self.after(b"false", at),
            b'n' => self.after(b"null", at),
            _ => self.number(at),
        }
    }

    #[inline(always)]
    fn number(&self, at: usize) -> Option<usize> {
        let whole = leading_digits(self.ahead(at));
        match (self.ahead(at)[0], self.ahead(at + whole)[0]) {
            (b'1'..=b'9', b',' | b'}' | b']') => Some(at + whole),
            _ => self.other_number(at),
        }
    }

    /// Starts in the state after a minus, which takes the same first digits as a number without one.
    #[inline(never)]
    fn other_number(&self, at: usize) -> Option<usize> {
        let (end, last) = Digits::Minus.run(self.bytes, self.after(b"-", at).unwrap_or(at));
        last.may_end().then_some(end)
    }

    #[inline(always)]
    fn string(&self, inside: usize) -> Option<usize> {
        self.plain_string(inside)
            .or_else(|| self.long_string(inside))
    }

    #[inline(always)]
    fn plain_string(&self, inside: usize) -> Option<usize> {
        Some(inside + plain_string_end(self.ahead(inside), 0)?)
    }

    /// One with an escape could spell a field.
    #[inline(never)]
    fn long_key(&self, inside: usize) -> Option<usize> {
        (self.long_string(inside)).filter(|&end| !has_backslash(&self.bytes[inside..end]))
    }

    #[inline(never)]
    fn long_string(&self, inside: usize) -> Option<usize> {
        match string_end(self.bytes, inside) {
            StringEnd::Closed(end) => Some(end),
            _ => None,
        }
    }

    #[inline(always)]
    fn after<const N: usize>(&self, expected: &[u8; N], at: usize) -> Option<usize> {
        (self.ahead(at).first_chunk()? == expected).then_some(at + N)
    }

    /// The remainder changes no offset, but shows the compiler that it is in bounds.
    #[inline(always)]
    fn ahead(&self, at: usize) -> &'a [u8; LOOKAHEAD] {
        self.bytes[at % WINDOW_BYTES..]
            .first_chunk()
            .unwrap_or(&[0; _])
    }

    #[inline(always)]
    fn field(&mut self, field: Field, start: usize, end: usize) -> Option<Json<'a>> {
        self.note(field)?;
        self.message.text.get(start..end).map(Json)
    }

    /// `None` the second time.
    #[inline(always)]
    fn note(&mut self, field: Field) -> Option<()> {
        let before = self.seen;
        self.seen |= 1 << field as u32;
        (self.seen != before).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: [&str; 4] = [
        r#"{"jsonrpc":"2.0","id":-10.5e+3,"method":"tools/call","params":{"name":"a","arguments":{"name":[],"id":{}},"_meta":{"io.modelcontextprotocol/logLevel":0}}}"#,
        r#"{"result":{"content":[{"uri":"a\"\u00e9学"},true,false,null,0],"isError":true,"resultType":"complete"},"jsonrpc":"2.0","id":"x"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"name":1,"namd":2,"tasd":{},"_metb":null}}"#,
        r#"{"method":"m","jsonrpc":"2.0"}"#,
    ];
    const UNUSUAL: [&str; 13] = [
        r#"{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"m"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"id":1,"result":{}}"#,
        r#"{"jsonrpc":"2.0","jsonrpc":"2.0","method":"m"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"n\u0061me":1}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"isError":false,"isError":true}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{},"method":"m"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{},"params":{}}"#,
        r#"{"jsonrpc":"2.0","id":null,"method":"m"}"#,
        r#"{"jsonrpc":"2.0","method":"m","params":{"_meta":null}}"#,
        r#"{"jsonrpc":"2.0","method":"m","params":{"requestState":"s"}}"#,
        r#"{"jsonrpc":"2.0","result":{}}"#,
        r#"{"jsonrpc":"2.0","id":1}"#,
        r#"{"id":1,"result":{}}"#,
    ];

    /// How many are taken, and what is left.
    fn take(bytes: &[u8], most: usize) -> (usize, Vec<u8>) {
        let (mut buffer, mut count) = (Buffer::default(), 0);
        buffer.tail().extend_from_slice(bytes);
        take_short_lines(&mut buffer, |message| {
            assert_eq!(Ok(*message), Message::parse(message.text));
            count += 1;
            count < most
        });
        (count, buffer.unread().to_vec())
    }

    #[test]
    fn it_takes_the_usual_messages_up_to_the_first_other_one() {
        for line_end in ["\n", "\r\n"] {
            let usual = (USUAL.join(line_end) + line_end).repeat(30);
            let lines = UNUSUAL.map(|other| format!("{other}\n{usual}"));
            for rest in lines.iter().map(String::as_str).chain([USUAL[0], ""]) {
                let bytes = format!("{usual}{rest}");
                assert_eq!(take(bytes.as_bytes(), usize::MAX), (120, rest.into()));
            }
        }
    }

    #[test]
    fn a_line_that_fills_the_window_is_taken_and_a_longer_or_deeper_one_is_left() {
        let line = |value: String| {
            format!("{{\"jsonrpc\":\"2.0\",\"method\":\"m\",\"params\":{{\"a\":{value}}}}}\n")
        };
        let filling = WINDOW_BYTES - line(String::new()).len();
        for (value, taken) in [
            ("1".repeat(filling), 2),
            ("1".repeat(filling + 1), 0),
            ("[".repeat(1000) + &"]".repeat(1000), 0),
        ] {
            assert_eq!(take(line(value).repeat(2).as_bytes(), usize::MAX).0, taken);
        }
    }

    #[test]
    fn it_stops_when_it_is_told_to() {
        let line = format!("{}\n", USUAL[0]);
        assert_eq!(take(line.repeat(3).as_bytes(), 2), (2, line.into()));
    }

    #[test]
    fn what_it_takes_it_reads_as_the_full_scan_does() {
        for message in USUAL.iter().chain(&UNUSUAL).map(|text| text.as_bytes()) {
            for at in 0..message.len() {
                let news = b"{}[]\",:\\ \r\n01.-eak\xff".chunks(1).chain([&[][..]]);
                for (new, removed) in news.flat_map(|new| [(new, 0), (new, 1)]) {
                    let bytes = [&message[..at], new, &message[at + removed..], b"\n"].concat();
                    take(&bytes, usize::MAX);
                }
            }
        }
    }
}
