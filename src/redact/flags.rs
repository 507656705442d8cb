//! Finds passwords in command lines: `--password abc`, and `-pabc` as MySQL's programs take it.

use std::ops::Range;

use memchr::memmem;

use super::assignments::{bare_length, is_name_byte, quoted_length, split_last_name};
use super::mask::{Span, starts_with_placeholder};
use super::names::{Holds, holds, is_among, is_secret_field, is_secret_name};
use super::stand_ins::is_stand_in;
use super::values::{is_path, is_unambiguous_path, secret_part};
use super::words::is_generated;

/// Parts of the names of programs whose `-p` has a password attached.
const PROGRAMS: &str = "mysql mariadb sshpass";
/// For the prefilter, which is faster for rare beginnings. It has `pass` already.
pub const LITERALS: &str = "ysql iadb";
/// Long options with one dash, as `find`, compilers and Go programs have.
const OPTIONS: &str = "-print -print0 -printf -prune -path -perm -pthread -pipe -pedantic -pretty -port -password -profile -project -protocol -proxy -prefix -plugin -plaintext -parallel";
/// How far before a flag its program or name is looked for.
const MAX_LEAD_BYTES: usize = 200;

pub fn find(text: &[u8], spans: &mut Vec<Span>) {
    let mut read = 0;
    for dash in memmem::find_iter(text, b" -").map(|space| space + 1) {
        if dash < read {
            continue;
        }
        let found = attached_password(text, dash).or_else(|| long_flags_value(text, dash));
        if let Some(secret) = found {
            read = secret.end;
            spans.push(Span::heuristic(text, secret));
        }
    }
}

/// The password of a `-p` at this offset, if one of the `PROGRAMS` comes before it.
pub fn attached_password(text: &[u8], dash: usize) -> Option<Range<usize>> {
    let rest = text[dash..].strip_prefix(b"-p")?;
    let mut commands = lead(&text[..dash]).rsplit(|byte| b"\n|;&[".contains(byte));
    commands.next().filter(|command| names_program(command))?;
    let (start, length) = match rest {
        [quote @ (b'\'' | b'"'), rest @ ..] if text[dash - 1] == b' ' => {
            (dash + 3, memchr::memchr(*quote, rest)?)
        }
        _ => (dash + 2, bare_length(rest)),
    };
    could_be_attached(&text[start..start + length]).then_some(start..start + length)
}

pub fn names_program(text: &[u8]) -> bool {
    (PROGRAMS.split(' ')).any(|program| memmem::find(text, program.as_bytes()).is_some())
}

/// Whether what follows a `-p` is no port, path or rest of a longer option.
pub fn could_be_attached(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    let ports = text.trim_end_matches("/tcp").trim_end_matches("/udp");
    let is_port = |part: &str| part.parse::<u16>().is_ok();
    let option = text.split('=').next().unwrap_or_default();
    !(ports.split([':', '.', '-']).all(is_port)
        || option.is_empty()
        || is_among(&format!("-p{option}"), OPTIONS)
        || is_path(&text)
        || is_stand_in(value)
        || starts_with_placeholder(value))
}

/// Help texts have `--token TOKEN` and `--password to log in`, so bare words are left alone.
fn long_flags_value(text: &[u8], dash: usize) -> Option<Range<usize>> {
    let length = text[dash..].iter().position(|&byte| !is_name_byte(byte))?;
    let start = dash + length + 1;
    if text[start - 1] != b' ' || !takes_secret(&text[dash..dash + length]) {
        return None;
    }
    let (start, length, is_secret) = match &text[start..] {
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let value = &rest[..quoted_length(rest, *quote)];
            let is_closed = rest.get(value.len()) == Some(quote);
            (
                start + 1,
                value.len(),
                is_closed && !value.starts_with(b" "),
            )
        }
        [b'-' | b'[' | b'<', ..] => return None,
        rest => {
            let value = &rest[..bare_length(rest)];
            let is_file = is_unambiguous_path(&String::from_utf8_lossy(value));
            (start, value.len(), is_generated(value) && !is_file)
        }
    };
    let value = &text[start..start + length];
    (is_secret && !is_stand_in(value) && secret_part(value).is_some())
        .then_some(start..start + length)
}

/// Whether this is a flag such as `--api-key`, and no switch such as `--no-auth`.
pub fn takes_secret(flag: &[u8]) -> bool {
    let is_name = flag.starts_with(b"--") && flag.iter().all(|&byte| is_name_byte(byte));
    let name = str::from_utf8(flag).ok().filter(|_| is_name);
    name.is_some_and(|name| {
        is_secret_field(name) && holds(name) != Holds::Other && !name.starts_with("--no-")
    })
}

/// Whether a word stands where a password does: in a URL, or after a secret-like name or flag.
pub fn is_in_place_of_password(text: &[u8], word: Range<usize>) -> bool {
    let before = lead(&text[..word.start]);
    let is_separator = |byte: &&u8| b" \t\r\n\"':=,".contains(byte);
    let length = before.iter().rev().take_while(is_separator).count();
    let (named, separator) = before.split_at(before.len() - length);
    let name = split_last_name(named).1;
    let is_next_item = separator.contains(&b',') || separator.contains(&b'\n');
    separator.ends_with(b":") && text.get(word.end) == Some(&b'@')
        || name == "-p"
        || length > 0 && is_secret_name(name) && (name.starts_with('-') || !is_next_item)
}

fn lead(before: &[u8]) -> &[u8] {
    &before[before.len().saturating_sub(MAX_LEAD_BYTES)..]
}
