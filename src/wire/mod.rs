//! Framing, noise, the envelope and splicing. No I/O.
