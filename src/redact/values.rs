//! Classifies values by their form: path, ordinary setting, or likely secret.

use std::ops::Range;

use super::mask::is_placeholder;
use super::names::is_among;
use super::stand_ins::stands_for_a_value;

const SCHEMES: &str = "bearer basic token bot apikey";
const TOP_FOLDERS: &str = "home users root etc run tmp var private usr opt mnt volumes nix";
const NOT_VALUES: &str = "true false yes no on off null none nil undefined unset not missing required optional expired invalid failed include omit same-origin bearer basic string str number boolean";

/// The part to mask of a value under a secret-like name. `Bearer` and `${TOKEN}` are not secret.
pub fn secret_part(value: &[u8]) -> Option<Range<usize>> {
    let start = memchr::memchr(b' ', value)
        .filter(|&space| is_scheme(&value[..space]))
        .map_or(0, |space| space + 1);
    let secret = &value[start..];
    let is_not_secret = secret.is_empty()
        || is_placeholder(secret)
        || stands_for_a_value(secret)
        || str::from_utf8(secret).is_ok_and(|word| is_among(word, NOT_VALUES));
    (!is_not_secret).then_some(start..value.len())
}

pub fn is_scheme(word: &[u8]) -> bool {
    str::from_utf8(word).is_ok_and(|word| is_among(word, SCHEMES))
}

/// Whether each byte is a letter, a digit or one of these symbols.
pub fn is_alphanumeric_or(text: &[u8], symbols: &[u8]) -> bool {
    (text.iter()).all(|byte| byte.is_ascii_alphanumeric() || symbols.contains(byte))
}

fn has(text: &str, class: fn(&u8) -> bool) -> bool {
    text.as_bytes().iter().any(class)
}

/// Whether a setting's value is plainly no secret: `debug`, `8080`, a date, a path.
pub fn is_ordinary(value: &str) -> bool {
    let consists_of = |allowed: fn(&u8) -> bool| value.as_bytes().iter().all(allowed);
    let is_word = consists_of(u8::is_ascii_lowercase) || consists_of(u8::is_ascii_uppercase);
    let is_numeric = consists_of(|byte| byte.is_ascii_digit() || b".-:".contains(byte));
    value.len() < 8
        || is_word && value.len() <= 11
        || is_numeric && value.bytes().filter(u8::is_ascii_digit).count() <= 12
        || is_path(value)
}

pub fn is_path(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('/') else {
        let roots = ["~/", "./", "../", ".\\", "..\\", "\\\\"];
        return roots.iter().any(|root| value.starts_with(root))
            || matches!(value.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    };
    // Base64 can start with a slash too, but not with the name of a top-level folder.
    let top = rest.split(['/', '.']).next().unwrap_or(rest);
    top.len() <= 12 && !top.contains('+') && !is_random(value) || is_among(top, TOP_FOLDERS)
}

/// Under a secret-like name, a leading slash is not enough: a password may start with one.
pub fn is_unambiguous_path(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('/') else {
        return is_path(value);
    };
    let end = rest.rsplit_once('.').map_or("", |(_, end)| end);
    let is_lower_case = end.bytes().all(|byte| byte.is_ascii_lowercase());
    let has_parts = rest.contains('/') || (2..=4).contains(&end.len()) && is_lower_case;
    is_among(rest.split('/').next().unwrap_or(rest), TOP_FOLDERS)
        || is_path(value) && has_parts && !has_password_symbols(value)
}

/// Whether a word with no name beside it, such as a bare argument, could be a key or a password.
pub fn looks_generated(word: &str) -> bool {
    let extension = word.rsplit_once('.').map(|(_, extension)| extension);
    let names_software = word.starts_with('@')
        || word.contains("==") && !word.ends_with('=')
        || word.contains("mcp")
        || word.contains("server")
        || word.contains('/') && word.contains(['.', ':'])
        || extension.is_some_and(|extension| (1..=6).contains(&extension.len()));
    if word.len() < 10 || is_path(word) || word.contains(char::is_whitespace) {
        return false;
    }
    let is_varied =
        has(word, u8::is_ascii_digit) || has_password_symbols(word) && !word.contains(['/', '\\']);
    is_random(word) || !names_software && is_varied && has(word, u8::is_ascii_alphabetic)
}

/// Whether a segment of a URL's path could be a key, also one with no digit or with `mcp` in it.
pub fn is_key_in_path(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    let mut runs = segment.split(|character: char| !character.is_ascii_alphanumeric());
    // `modelcontextprotocol` has 20 letters, and a date has 8 digits.
    let is_no_name = runs.any(|run| run.len() > 20) || digits > 8;
    segment.len() >= 16 && (is_no_name || looks_generated(segment))
}

/// Symbols that password generators use, and that paths, names and formats seldom have.
fn has_password_symbols(value: &str) -> bool {
    value.contains(['!', '#', '^', '&', '?'])
        || value.contains('$') && !value.starts_with('$') && !value.contains("${")
}

/// Whether it mixes digits and both cases, as a password does. `gpt-4o-mini` does not.
pub fn is_mixed(value: &str) -> bool {
    let has_both_cases = has(value, u8::is_ascii_lowercase) && has(value, u8::is_ascii_uppercase);
    value.len() >= 12 && has_both_cases && has(value, u8::is_ascii_digit)
}

/// Whether a long run of letters and digits keeps changing between cases and digits.
pub fn is_random(word: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes_often = |run: &str| {
        let pairs = run.as_bytes().windows(2);
        let changes = pairs.filter(|pair| class(pair[0]) != class(pair[1]));
        run.len() >= 16 && changes.count() * 3 > run.len()
    };
    word.split(|character: char| !character.is_ascii_alphanumeric() && !"+/".contains(character))
        .any(changes_often)
}
