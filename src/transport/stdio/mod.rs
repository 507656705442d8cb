//! Our own stdin and stdout, as the link to the host.
