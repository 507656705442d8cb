//! What all our HTTP clients share: TLS, the `User-Agent`, name resolution and proxies.

mod client;
mod proxy;
mod resolver;

pub use client::{IDLE_TIMEOUT, Options, client, error_chain, prepare_tls};
pub use proxy::proxy_variable;
pub use resolver::is_loopback;
