//! Finds tokens of well-known formats, including ones that are not in the config.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::mask::Span;
use super::names::{is_among, mentions_secret};
use super::stand_ins::is_stand_in;
use super::values::secret_part;
use super::words::is_plain;

/// Prefilter literals (every match contains one) and a regex. All are open-ended, so that a
/// token still matches when the end of it was cut off.
const TOKENS: &[(&str, &str)] = &[
    ("ghp_ gho_ ghu_ ghs_ ghr_", r"\bgh[pousr]_[A-Za-z0-9]{20,}"),
    ("_pat_", r"\bgithub_pat_\w{20,}"),
    (
        "glpat- gldt- glrt- glptt-",
        r"\bgl(?:pat|dt|rt|ptt)-[\w-]{16,}(?:\.[\w-]+)*",
    ),
    ("sk-", r"\bsk-[\w-]{20,}"),
    (
        "k_live_ k_test_ whsec_",
        r"\b(?:[sr]k_(?:live|test)|whsec)_\w{16,}",
    ),
    ("xox xapp-", r"\b(?:xox[abeprs]|xapp)-[\w-]{10,}"),
    ("akia asia", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("aiza ya29.", r"\b(?:AIza|ya29\.)[\w-]{30,}"),
    (
        "npm_ hf_ ntn_ sbp_ lin_api_",
        r"\b(?:npm|hf|ntn|sbp|lin_api)_[A-Za-z0-9]{30,}",
    ),
    (
        "pypi-age tvly- figd_",
        r"\b(?:pypi-AgE|tvly-|figd_)[\w-]{20,}",
    ),
    ("eyj", r"\beyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+)*"),
];

/// Here the secret is the first group, and what surrounds it stays.
const IN_CONTEXT: &[(&str, &str)] = &[
    ("bearer", r"\b[Bb]earer ([\w.~+/=-]{16,})"),
    ("://", r#"://[\w.%+~-]*:([^\s/"'<>]+)@"#),
];

/// Lists of words, with spaces between them.
pub fn literals() -> impl Iterator<Item = &'static str> {
    TOKENS.iter().chain(IN_CONTEXT).map(|(list, _)| *list)
}

pub fn find(text: &[u8], spans: &mut Vec<Span>) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| any_of(TOKENS));
    static CONTEXT: LazyLock<Regex> = LazyLock::new(|| any_of(IN_CONTEXT));
    let in_context = CONTEXT.captures_iter(text).filter_map(|groups| {
        let group = groups.iter().flatten().nth(1)?;
        let value = group.as_bytes();
        let is_example = match groups.get(1) {
            Some(_) => is_plain(value) && mentions_secret(value) && !value.contains(&b'-'),
            None => {
                str::from_utf8(value).is_ok_and(|word| is_among(word, "password passwd pass pwd"))
            }
        };
        (secret_part(value).is_some() && !is_example && !is_stand_in(value)).then_some(group)
    });
    let secrets = TOKEN.find_iter(text).chain(in_context);
    spans.extend(secrets.map(|secret| Span::heuristic(text, secret.range())));
}

fn any_of(formats: &[(&str, &str)]) -> Regex {
    let patterns = Vec::from_iter(formats.iter().map(|(_, pattern)| *pattern));
    Regex::new(&format!("(?-u)(?:{})", patterns.join(")|(?:"))).expect("the patterns are valid")
}
