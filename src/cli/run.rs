//! What a command needs before it can launch servers.
