//! Classifies the names of variables, headers, flags and fields as secret or not.

use smallvec::SmallVec;

/// Every name that [`is_secret_field`] accepts contains one of these.
pub const LITERALS: &str = "token secret pass pwd auth cookie credential key jwt bearer _pat";

/// These also count at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str =
    "password passwd passphrase secret apikey accesskey privatekey authtoken accesstoken apitoken";
const SECRET_WORDS: &str =
    "passwords secrets credential credentials authorization cookie cookies jwt bearer";
const SECRET_LAST_WORDS: &str = "pass pwd auth";
const SECRET_KEY_KINDS: &str = "api access private license licence signing encryption master auth app client subscription service account session admin ssh";
const PLAIN_TOKEN_KINDS: &str =
    "progress page next continuation cursor pagination sync resume cancellation max min per";
/// A name with one of these endings describes a secret and does not hold it, as `tokenType` does.
const DESCRIPTIONS: &str = "url uri endpoint path file dir type name id count limit length size usage budget mode method methods supported enabled required ttl timeout expiry expires at in sock servers policy";
/// These endings only say which secret it is, as in `DB_PASSWORD_PROD` and `token_v2`.
const VARIANTS: &str = "prod production dev staging test old new base confirmation v";
const SETTINGS: &str = "level env environment mode region host hostname port model lang language locale tz timezone encoding format version transport name user username dir directory path file root home options tools toolsets type accept agent";

type Words<'a> = SmallVec<[&'a str; 8]>;

/// Whether a variable, header, flag or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    holds_secret(name, &words) || ends_in(&words, "key keys pat pw pin sig signature dsn")
}

/// Whether a field of a message does. This is narrower, since `key` or `sortKey` seldom do.
pub fn is_secret_field(name: &str) -> bool {
    holds_secret(name, &words(name))
}

/// What the last word of a secret-like name says that its value is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    /// Something about a secret, as in `tokenExpiry` or `auth.js`.
    Other,
    /// Something generated, or in code an object or a lexer's token.
    Token,
    /// Something that a person may have chosen.
    Password,
}

pub fn holds(name: &str) -> Holds {
    let mut words = words(name);
    while ends_in(&words, VARIANTS) {
        words.pop();
    }
    let last = words.pop().unwrap_or_default();
    let is_api_key = is_among(last, "key") && ends_in(&words, "api");
    if is_api_key || has_secret_ending(last) || is_among(last, "pass pwd pw") {
        Holds::Password
    } else if is_secret_name(last) || is_among(last, "value string str hash") {
        Holds::Token
    } else {
        Holds::Other
    }
}

/// Whether a text has a part of a secret-like name in it.
pub fn mentions_secret(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    LITERALS.split(' ').any(|literal| text.contains(literal))
}

/// Whether the name is that of an everyday setting, such as `LOG_LEVEL` or `Content-Type`.
pub fn is_setting(name: &str) -> bool {
    let words = words(name);
    let is_secret = |word: &&str| is_among(word, "token secret key password");
    ends_in(&words, SETTINGS) && !words.iter().any(is_secret)
}

fn holds_secret(name: &str, words: &Words) -> bool {
    if ends_in(words, DESCRIPTIONS) {
        return false;
    }
    let is_variable = words.len() > 1 && !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let says_secret = |(index, word): (usize, &&str)| {
        let before = &words[..index];
        is_among(word, SECRET_WORDS)
            || has_secret_ending(word)
            || is_among(word, "token") && !ends_in(before, PLAIN_TOKEN_KINDS)
            || is_among(word, "key keys") && ends_in(before, SECRET_KEY_KINDS)
    };
    ends_in(words, SECRET_LAST_WORDS)
        || is_variable && ends_in(words, "key pat")
        || words.iter().enumerate().any(says_secret)
}

/// Whether a list of words with spaces between them has this one, in any case.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.as_bytes()
        .split(|&byte| byte == b' ')
        .any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

fn ends_in(words: &[&str], list: &str) -> bool {
    words.last().is_some_and(|last| is_among(last, list))
}

fn has_secret_ending(word: &str) -> bool {
    SECRET_ENDINGS.split(' ').any(|ending| {
        let start = word.len().saturating_sub(ending.len());
        word.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

/// Splits snake, kebab and camel case. Digits only separate.
fn words(name: &str) -> Words<'_> {
    let mut words = Words::new();
    for run in name.split(|character: char| !character.is_ascii_alphabetic()) {
        let (bytes, mut start) = (run.as_bytes(), 0);
        for at in 1..bytes.len() {
            let starts_word = bytes[at - 1].is_ascii_lowercase()
                || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase() && starts_word {
                words.push(&run[start..at]);
                start = at;
            }
        }
        if !run.is_empty() {
            words.push(&run[start..]);
        }
    }
    words
}
