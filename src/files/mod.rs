//! Paths, locks and atomic writes.
