//! Stores a text without its secrets, so that it can be restored exactly while they are configured.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::{Redactor, Rules, mask};

const OPENING: &str = "[secret:";
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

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
        let (mut text, mut rest) = (String::new(), stored);
        while let Some(start) = rest.find(OPENING) {
            let end = start + rest[start..].find(']')? + 1;
            text.extend([&rest[..start], self.secrets().get(&rest[start..end])?]);
            rest = &rest[end..];
        }
        Some(text + rest)
    }

    fn reference(&self, spelling: &str) -> String {
        let hash = Sha256::digest([self.salt, spelling].concat());
        format!("{OPENING}{}]", hex::encode(&hash[..16]))
    }

    fn secrets(&self) -> &HashMap<String, String> {
        self.secrets.get_or_init(|| {
            let secrets = (self.rules.secrets()).filter_map(|secret| str::from_utf8(secret).ok());
            let referenced = |spelling: String| (self.reference(&spelling), spelling);
            secrets.flat_map(spellings).map(referenced).collect()
        })
    }
}

/// As it is, in a JSON string and in a URL.
fn spellings(secret: &str) -> [String; 3] {
    let quoted = serde_json::Value::from(secret).to_string();
    [
        secret.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        utf8_percent_encode(secret, RESERVED_IN_URLS).to_string(),
    ]
}
