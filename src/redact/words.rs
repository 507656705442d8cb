//! Tells words, names and source code from generated text.

use super::names::is_among;
use super::values::is_alphanumeric_or;

/// Stock passwords, which are also everyday words in definitions, logs and paths.
const COMMON_WORDS: &str = "admin administrator changeme clickhouse database default demo dev development docker dummy elastic example grafana guest local localhost login manager mariadb master minio minioadmin mongo mongodb mysql neo4j oracle pass passwd password postgres postgresql private production public rabbitmq redis root sample secret server service sqlite staging system temp test testing token trunkline user username";
const MAX_NAME_BYTES: usize = 16;
/// Mail providers' app passwords are 16 lower-case letters.
const MAX_WORD_BYTES: usize = 15;

pub fn is_common_word(value: &[u8]) -> bool {
    str::from_utf8(value).is_ok_and(|word| is_among(word, COMMON_WORDS))
}

/// Whether it could be all or part of a tool's name by chance: `query`, `acme-prod`, `app2`.
pub fn could_be_in_name(value: &[u8]) -> bool {
    let digits = value.iter().rev().take(2);
    let stem = &value[..value.len() - digits.take_while(|byte| byte.is_ascii_digit()).count()];
    let is_in_name = |byte: &u8| byte.is_ascii_lowercase() || b"_-".contains(byte);
    let is_word = |run: &[u8]| run.len() <= MAX_WORD_BYTES && !is_unpronounceable(run);
    value.len() <= MAX_NAME_BYTES && stem.iter().all(is_in_name) && runs(stem).all(is_word)
}

/// Whether it has only words, as `access_token`, `same-origin` and `self.apiKey` have.
pub fn is_plain(text: &[u8]) -> bool {
    is_alphanumeric_or(text, b"_-.") && !text.iter().any(u8::is_ascii_digit) && !is_generated(text)
}

/// Whether some run in it mixes letters and digits, or has letters that spell nothing.
pub fn is_generated(text: &[u8]) -> bool {
    runs(text).any(|run| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        match digits {
            0 => is_unpronounceable(run),
            _ => run.len() >= 4 && digits < run.len(),
        }
    })
}

/// Whether it is one run of letters of one case, too long for a word.
pub fn is_overlong_word(text: &[u8]) -> bool {
    text.len() > MAX_WORD_BYTES
        && text.iter().all(u8::is_ascii_alphabetic)
        && changes(text, u8::is_ascii_uppercase) == 0
}

/// A programmer's name has one number at most: `base64`, `Ed25519Key`.
pub fn is_random_identifier(text: &[u8]) -> bool {
    runs(text).any(|run| changes(run, u8::is_ascii_digit) > 2)
}

fn runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric())
}

fn is_unpronounceable(letters: &[u8]) -> bool {
    let is_vowel = |letter: &&u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    let vowels = letters.iter().filter(is_vowel).count();
    let case_changes = changes(letters, u8::is_ascii_uppercase);
    letters.len() >= 8 && (vowels * 6 < letters.len() || case_changes * 2 > letters.len())
}

fn changes(run: &[u8], class: fn(&u8) -> bool) -> usize {
    let differ = |pair: &&[u8]| class(&pair[0]) != class(&pair[1]);
    run.windows(2).filter(differ).count()
}

/// Whether it is a message or a description, and no passphrase.
pub fn is_sentence(text: &[u8]) -> bool {
    const WORDS: &str = "a an the is are was be to of for in or not no must with token password key secret please denied failed required";
    let is_listed = |word| str::from_utf8(word).is_ok_and(|word| is_among(word, WORDS));
    let mut words = text.split(|&byte| byte == b' ');
    text.contains(&b' ') && words.any(is_listed) && !is_generated(text)
}

/// Whether a line goes on with a call, an index, a generic type or an operation.
/// With `is_strict`, a digit among the letters is enough to make it a password.
pub fn starts_with_expression(line: &[u8], is_strict: bool) -> bool {
    let is_in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
    let (path, rest) = line.split_at(line.iter().take_while(is_in_path).count());
    if path.first().is_none_or(u8::is_ascii_digit) || is_random_identifier(path) {
        return false;
    }
    let word = line.split(|byte| b" \"'`".contains(byte)).next();
    let word = word.unwrap_or_default();
    let is_member = path.contains(&b'.');
    let is_operand = !is_generated(path) && (is_member || path.len() > 2 || !is_generated(word));
    match rest {
        _ if path.starts_with(b"this.") || path.starts_with(b"self.") => true,
        _ if !is_member && word.iter().any(|byte| b"#@^~%".contains(byte)) => false,
        [b'(' | b'[' | b'<', ..] => {
            is_closed(rest) && (is_member || !is_strict || !is_generated(word))
        }
        [b'|', b'|', ..] | [b'&', b'&', ..] | [b'?', b'?' | b'.', ..] | [b':', b':', ..] => {
            is_operand
        }
        [b'=' | b'!', b'=', _, ..] | [b'=' | b'-', b'>', ..] => is_operand,
        [b'?' | b'+' | b'!', b'0'..=b'9', ..] if is_strict => false,
        [b',' | b';' | b')' | b'}' | b'?' | b'+' | b'!', ..] => is_member && is_operand,
        _ => false,
    }
}

/// Whether the bracket at the start closes as one in code does, here or on a later line.
fn is_closed(text: &[u8]) -> bool {
    let open = text[0];
    let close = closing_bracket(open);
    let mut depth = 0;
    for (at, &byte) in text.iter().enumerate() {
        depth += i32::from(byte == open) - i32::from(Some(byte) == close);
        if depth == 0 {
            return !text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric);
        }
    }
    matches!(
        text.trim_ascii_end(),
        [.., b'(' | b'[' | b'{' | b'<' | b',']
    ) || matches!(text, [_, b'"' | b'\'' | b'`' | b'{', ..])
}

pub fn closing_bracket(open: u8) -> Option<u8> {
    let at = b"([{<".iter().position(|&bracket| bracket == open)?;
    Some(b")]}>"[at])
}
