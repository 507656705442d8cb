//! How a host behaves as an MCP client.

use std::time::Duration;

/// A limit is `None` where it is not known.
#[derive(Debug, PartialEq)]
pub struct Client {
    /// How its `clientInfo.name` begins.
    pub names: &'static [&'static str],
    /// The client capabilities that it declares, as JSON.
    pub capabilities: &'static str,
    /// Whether it ignores `list_changed`.
    pub lists_once: bool,
    /// How long it gives a server to start and list, unless its entry says otherwise.
    pub start_limit: Option<Duration>,
    /// How many characters of one entry's instructions it keeps.
    pub instructions_limit: Option<usize>,
    /// The most bytes that it takes in one message.
    pub message_limit: Option<usize>,
    pub inheritance: Inheritance,
}

/// Which of its own variables a host passes on to a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inheritance {
    All,
    /// A short list, such as `HOME` and `PATH`.
    Basics,
    /// All but those that look like secrets.
    NoSecrets,
}
