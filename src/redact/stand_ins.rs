//! What only stands for a secret, and is therefore shown unmasked.

use super::names::{is_among, mentions_secret};
use super::values::is_alphanumeric_or;
use super::words::{is_generated, is_plain};

const NOUNS: &str = "key apikey keys token secret password pass pat credential credentials id username user email url host domain org project bucket region path value string";
const OPENINGS: &str = "your insert enter paste put replace";
const OTHER_WORDS: &str = "here goes api access personal auth bearer client app bot actual real own with me this the name connection";
/// Such as `ghp` and `github`.
const MAX_UNKNOWN_WORDS: usize = 2;
const MAX_BYTES: usize = 80;

/// In free text, which also has templates and blanks: `$TOKEN`, `{password}`, `%s`, `***`.
pub fn is_stand_in(value: &[u8]) -> bool {
    let is_filler = |letter| "*.xX_-#?…•".contains(letter);
    stands_for_a_value(value)
        || match value {
            [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'%', b'(', ..] | [b'%', b's'] => {
                value.iter().any(|byte| b"})".contains(byte)) || !is_generated(value)
            }
            [b'{', name @ .., b'}'] | [b'<', name @ .., b'>'] | [b'[', name @ .., b']'] => {
                !is_generated(name)
            }
            // People write `$` for an `S`.
            [b'$', name @ ..] => {
                is_plain(name)
                    && (mentions_secret(name) || !name.iter().any(u8::is_ascii_lowercase))
            }
            [b'%', name @ .., b'%'] | [name @ .., b'.', b'.', b'.'] => is_plain(name),
            [b'*' | b'x' | b'X' | b'.' | b'#', ..] => {
                String::from_utf8_lossy(value).chars().all(is_filler)
            }
            _ => false,
        }
}

/// Even as a configured value: `${input:api-key}` or a sample. A variable's default may be secret.
pub fn stands_for_a_value(value: &[u8]) -> bool {
    match value {
        [b'$', b'{', name @ .., b'}'] => {
            // Spring writes a default as `${NAME:value}`.
            let has_default = name.windows(2).any(|pair| pair == b":-")
                || name.contains(&b':')
                    && name[0].is_ascii_uppercase()
                    && !name.starts_with(b"ENV:");
            is_alphanumeric_or(name, b"_:-./#") && !has_default
        }
        _ => str::from_utf8(value).is_ok_and(is_sample_value),
    }
}

/// What a README puts where a key belongs, such as `YOUR_API_KEY_HERE` and `<token>`.
pub fn is_sample_value(value: &str) -> bool {
    if value.len() > MAX_BYTES {
        return false;
    }
    let in_angles = value
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    let inside = in_angles
        .unwrap_or(value)
        .trim_matches(['[', ']', '{', '}']);
    if ["你的", "您的", "在此", "请填"]
        .iter()
        .any(|start| inside.starts_with(start))
    {
        return !inside.contains(|letter: char| letter.is_ascii_digit());
    }
    if is_blanked(inside) {
        return true;
    }
    let Some(words) = words(inside) else {
        return false;
    };
    let has = |list| words.iter().any(|word| is_among(word, list));
    let is_known = |word: &&String| {
        [NOUNS, OPENINGS, OTHER_WORDS]
            .iter()
            .any(|list| is_among(word, list))
    };
    if words.len() - words.iter().filter(is_known).count() > MAX_UNKNOWN_WORDS {
        return false;
    }
    let marks_a_place =
        has("your here") || words.first().is_some_and(|word| is_among(word, OPENINGS));
    // `replace_string` and `insert_user` are tools' names.
    let is_addressed = has("your here with") || value == value.to_uppercase();
    match in_angles {
        Some(_) => has(NOUNS) || has("your"),
        None => has(NOUNS) && marks_a_place && is_addressed || words == ["replace", "me"],
    }
}

/// `xxxx`, `ghp_xxxxxxxx` or `sk-...`.
fn is_blanked(value: &str) -> bool {
    let kept = value.trim_end_matches(['x', 'X', '.', '…', '-']);
    let blank = &value[kept.len()..];
    let is_prefix = kept.len() <= 12
        && kept
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte));
    let is_set_off = kept.ends_with('_') || blank.starts_with('-');
    let has_xs = blank.to_lowercase().contains("xxx");
    is_prefix && (has_xs && (is_set_off || kept.is_empty()) || is_set_off && blank.ends_with("..."))
}

/// In lower case. None if it has anything but short words, in snake, kebab or camel case.
fn words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut last) = (vec![String::new()], ' ');
    for letter in text.chars() {
        let is_gap = matches!(letter, '_' | '-' | ' ');
        if is_gap || letter.is_ascii_uppercase() && last.is_ascii_lowercase() {
            words.push(String::new());
        }
        if !is_gap {
            let word = words.last_mut().filter(|word| word.len() < 14)?;
            word.push(
                letter
                    .is_ascii_alphabetic()
                    .then(|| letter.to_ascii_lowercase())?,
            );
        }
        last = letter;
    }
    words.retain(|word| !word.is_empty());
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_told_from_a_value() {
        for sample in [
            "YOUR_API_KEY_HERE",
            "<token>",
            "<YOUR_TOKEN>",
            "<your github token>",
            "your-api-key",
            "yourApiKey",
            "ghp_your_token_here",
            "xoxb-your-bot-token",
            "[YOUR-PASSWORD]",
            "API_KEY_GOES_HERE",
            "INSERT_API_KEY",
            "REPLACE_ME",
            "sk-xxxxxxxx",
            "ghp_XXXXXXXX",
            "xxx",
            "sk-...",
            "你的API密钥",
        ] {
            assert!(is_sample_value(sample), "{sample}");
        }
        for value in [
            "",
            "...",
            "changeme",
            "token",
            "{token}",
            "<div>",
            "insert_user",
            "your-key-8f3a91c2",
            "your key is under the red mat",
            "<Xk2-token>",
            "maxxx",
            "a9f3-xxxx",
        ] {
            assert!(!is_sample_value(value), "{value}");
        }
    }
}
