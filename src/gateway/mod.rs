//! One host's connection.
