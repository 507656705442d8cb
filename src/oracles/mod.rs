//! What must hold of our own parsers for any input. Each check panics on a violation. The seeded
//! tests beside them and the fuzzer in `tests/fuzz` share them.

mod framing;
mod names;
mod splicing;
#[cfg(test)]
mod tests;
mod transcript;
mod variables;

/// A check of arbitrary bytes.
pub type Oracle = fn(&[u8]);

/// Each check, by its name as a fuzz target.
pub const ALL: &[(&str, Oracle)] = &[
    ("framing", framing::check),
    ("splicing", splicing::check),
    ("names", names::check),
    ("variables", variables::check),
    ("transcript", transcript::check),
];
