//! Methods, versions, capabilities and translation between eras. No I/O.
