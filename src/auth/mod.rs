//! OAuth for remote servers.
