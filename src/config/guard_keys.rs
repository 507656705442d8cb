//! Whether an edit asks for a guard that the running server lacks. That server must then take no
//! more calls, though it would outlast any other mistake in an edit.

use serde_json::Value;

use super::{Launch, SANDBOX_FLAG, SANDBOX_KEY, normalised};

/// Each, with the value that turns it off.
const GUARD_KEYS: [(&str, bool); 5] = [
    ("confirm", false),
    ("readOnly", false),
    ("inheritEnv", true),
    (SANDBOX_FLAG, false),
    (SANDBOX_KEY, false),
];

/// For an entry that is usable. Its other guards need no new process.
pub fn confines_more(new: &Launch, running: &Launch) -> bool {
    let has_only_basics =
        |launch: &Launch| matches!(launch, Launch::Command(it) if it.inherits_only_basics);
    let is_tighter = |rules| (running.sandbox()).is_none_or(|old| old.allows_more_than(rules));
    has_only_basics(new) && !has_only_basics(running) || new.sandbox().is_some_and(is_tighter)
}

/// For an entry that is invalid. What it means is unknown, so any change to a guard counts.
pub fn changes_guard(written: &Value, running: &Value) -> bool {
    let [new, old] = [written, running].map(normalised);
    let is_set =
        |(key, off): (&str, bool)| new[key] != old[key] && !new[key].is_null() && new[key] != off;
    let drops_rules = new[SANDBOX_FLAG] == true && new[SANDBOX_KEY] != old[SANDBOX_KEY];
    GUARD_KEYS.into_iter().any(is_set) || drops_rules
}

/// For a file, which need not parse.
pub(super) fn count_in(text: &str) -> usize {
    let is_key = |word: &&str| GUARD_KEYS.iter().any(|(key, _)| key == word);
    quoted_words(text).filter(is_key).count()
}

/// Each key and string of a file that need not parse, and the text between them.
pub(super) fn quoted_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(['"', '\'', '“', '”'])
}
