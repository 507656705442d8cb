//! Stores a text without its secrets, so that it can be restored exactly while they are configured.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::mask::{self, SpanKind};
use super::{Redactor, Rules};

const OPENING: &str = "[secret:";
const HASH_BYTES: usize = 16;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// JavaScript's `encodeURIComponent` leaves these too.
const RESERVED_IN_JAVASCRIPT: &AsciiSet = &RESERVED_IN_URLS
    .remove(b'!')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// A reference is a salted hash of a configured secret, as the text spells it.
pub struct References<'a> {
    rules: Arc<Rules>,
    salt: &'a str,
    /// By their references. Most texts need none.
    secrets: OnceCell<HashMap<String, String>>,
}

impl<'a> References<'a> {
    /// The salt must not be stored, or it would let a guess be checked.
    pub fn new(redactor: &Redactor, salt: &'a str) -> Self {
        Self {
            rules: redactor.rules(),
            salt,
            secrets: OnceCell::new(),
        }
    }

    /// The text with a reference for each secret. None if one of them could not be put back.
    pub fn insert(&self, text: &str) -> Option<String> {
        let mut spans = self.rules.find(text.as_bytes());
        mask::sort(&mut spans);
        spans.dedup_by_key(|span| span.range.clone());
        // A guess takes the full stop of `token=SECRET.` too, and the config has the secret alone.
        spans.dedup_by(|inner, outer| {
            let is_trimmed = inner.kind == SpanKind::Known
                && outer.kind != SpanKind::Known
                && inner.range.start == outer.range.start
                && matches!(
                    text.get(inner.range.end..outer.range.end),
                    Some("." | ":" | "!" | "?")
                );
            if is_trimmed {
                std::mem::swap(inner, outer);
            }
            is_trimmed
        });
        let (mut stored, mut done) = (String::new(), 0);
        for span in spans {
            if span.range.end > done {
                stored += text.get(done..span.range.start)?;
                done = span.range.end;
                stored += &self.reference(text.get(span.range)?);
            }
        }
        stored += &text[done..];
        (self.resolve(&stored)? == text).then_some(stored)
    }

    /// The original text. None if a secret in it is no longer configured.
    pub fn resolve(&self, stored: &str) -> Option<String> {
        let (mut text, mut done) = (String::new(), 0);
        for (start, _) in stored.match_indices(OPENING) {
            let hash = stored[start + OPENING.len()..].bytes();
            let end = start + OPENING.len() + 2 * HASH_BYTES + 1;
            // A server's own text may have `[secret:NAME]`.
            if hash.take_while(u8::is_ascii_hexdigit).count() == 2 * HASH_BYTES {
                text.extend([
                    stored.get(done..start)?,
                    self.secrets().get(stored.get(start..end)?)?,
                ]);
                done = end;
            }
        }
        Some(text + &stored[done..])
    }

    fn reference(&self, spelling: &str) -> String {
        let hash = Sha256::digest([self.salt, spelling].concat());
        format!("{OPENING}{}]", hex::encode(&hash[..HASH_BYTES]))
    }

    fn secrets(&self) -> &HashMap<String, String> {
        self.secrets.get_or_init(|| {
            let secrets = (self.rules.secrets()).filter_map(|secret| str::from_utf8(secret).ok());
            let referenced = |spelling: String| (self.reference(&spelling), spelling);
            secrets.flat_map(spellings).map(referenced).collect()
        })
    }
}

/// As it is, in a JSON string (also Go's) and in a URL.
fn spellings(secret: &str) -> [String; 5] {
    let quoted = serde_json::Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [
        secret.to_owned(),
        in_json.to_owned(),
        (in_json.replace('&', r"\u0026"))
            .replace('<', r"\u003c")
            .replace('>', r"\u003e"),
        utf8_percent_encode(secret, RESERVED_IN_JAVASCRIPT).to_string(),
        utf8_percent_encode(secret, RESERVED_IN_URLS).to_string(),
    ]
}
