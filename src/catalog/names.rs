//! How prefixes and exposed names are spelled.
//!
//! A prefix has no underscore, so the text before a name's first underscore says whose namespace
//! it is in, and the prefixed names of two servers can never be equal.

use std::collections::HashSet;

use super::Member;
use crate::files::short_hash;

/// The prefix of the gateway's own tools.
pub const RESERVED: &str = "trunkline";

/// A hyphen and six hex digits.
const HASH_SUFFIX_LENGTH: usize = 7;

/// The least length that leaves room for a prefix and a name, each with a hash.
pub const MIN_LENGTH_LIMIT: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prefix {
    /// Goes before names; empty when the user turned it off.
    pub text: String,
    /// Qualifies URIs: in lower case, and never empty.
    pub label: String,
    /// The prefix that it wanted, if that was taken.
    pub clashed_with: Option<String>,
}

/// Each member's prefix. It depends only on the members before it.
pub fn prefixes(members: &[Member], limit: usize) -> Vec<Prefix> {
    let max_length = limit * 3 / 5;
    let is_off = |at: &usize| members[*at].prefix.as_deref() == Some("");
    // Those without a prefix need only a label, so they choose last and cannot take another's prefix.
    let (off, on): (Vec<_>, Vec<_>) = (0..members.len()).partition(is_off);
    let mut taken = HashSet::from([RESERVED.to_owned()]);
    let mut prefixes = vec![Prefix::default(); members.len()];
    for at in on.into_iter().chain(off) {
        let Member { id, prefix, .. } = &members[at];
        let chosen = prefix.as_ref().filter(|prefix| !prefix.is_empty());
        let wanted = sanitized_prefix(chosen.unwrap_or(id), max_length);
        let is_free = |text: &str| !taken.contains(&text.to_ascii_lowercase());
        let text = match is_free(&wanted) {
            true => wanted.clone(),
            false => first_free(&wanted, id, max_length, is_free),
        };
        prefixes[at].label = text.to_ascii_lowercase();
        taken.insert(text.to_ascii_lowercase());
        if !is_off(&at) {
            prefixes[at].clashed_with = (text != wanted).then_some(wanted);
            prefixes[at].text = text;
        }
    }
    prefixes
}

fn sanitized_prefix(source: &str, max_length: usize) -> String {
    let mut text = joined(source, "-", &['-']);
    if !text.contains(|c: char| c.is_ascii_alphanumeric()) {
        text = format!("s{}", short_hash(source));
    } else if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        text.insert(0, 's');
    }
    fitted(text, source, max_length)
}

/// The runs of letters, digits and `symbols`, with a separator for whatever stood between them.
fn joined(text: &str, separator: &str, symbols: &[char]) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || symbols.contains(&c);
    let runs = text.split(|c| !is_allowed(c)).filter(|run| !run.is_empty());
    runs.collect::<Vec<_>>().join(separator)
}

/// A name under a prefix, in the characters that every host takes, before any cut or hash.
pub fn cleaned(prefix: &str, name: &str) -> String {
    let mut clean = joined(name, "_", &['_', '-']);
    let starts_with_letter = clean.starts_with(|c: char| c.is_ascii_alphabetic());
    if clean.is_empty() {
        clean = short_hash(name);
    }
    match prefix {
        "" if starts_with_letter => clean,
        "" => format!("tool-{clean}"),
        _ => format!("{prefix}_{clean}"),
    }
}

/// Whether `clean` is just the server's own name after its prefix, and fits.
pub fn is_exact(clean: &str, prefix: &str, own: &str, limit: usize) -> bool {
    clean[prefix.len() + usize::from(!prefix.is_empty())..] == *own && clean.len() <= limit
}

/// The name that the user asked for with `rename`, made to fit.
pub fn renamed(name: &str, limit: usize) -> String {
    fitted(cleaned("", name), name, limit)
}

fn fitted(clean: String, original: &str, limit: usize) -> String {
    match clean.len() > limit {
        true => with_hash(&clean, original, limit),
        false => clean,
    }
}

/// A cleaned name, cut as need be to end in the hash of `original`.
pub fn with_hash(clean: &str, original: &str, limit: usize) -> String {
    let kept = &clean[..clean.len().min(limit - HASH_SUFFIX_LENGTH)];
    // The shortest limit has room for a prefix, its underscore and the digits, and no more.
    let is_prefix = namespace(clean) == Some(kept);
    let separator = if is_prefix { '_' } else { '-' };
    format!("{kept}{separator}{}", short_hash(original))
}

/// `with_hash`, tried again for the rare hash that is taken too.
pub fn first_free(
    clean: &str,
    original: &str,
    limit: usize,
    is_free: impl Fn(&str) -> bool,
) -> String {
    let mut name = with_hash(clean, original, limit);
    let mut attempt = 1;
    while !is_free(&name) {
        attempt += 1;
        name = with_hash(clean, &format!("{original}#{attempt}"), limit);
    }
    name
}

pub fn namespace(name: &str) -> Option<&str> {
    Some(name.split_once('_')?.0)
}
