//! Feeds libFuzzer's inputs to the oracle that `FUZZ_TARGET` names. `tests/fuzz/run` builds it.

#![no_main]

use std::sync::LazyLock;

use trunkline::oracles::{ALL, Oracle};

static ORACLE: LazyLock<Oracle> = LazyLock::new(|| {
    let chosen = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let names: Vec<_> = ALL.iter().map(|(name, _)| name).collect();
    let found = ALL.iter().find(|(name, _)| *name == chosen);
    found
        .unwrap_or_else(|| panic!("the targets are {names:?}"))
        .1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ORACLE(bytes));
