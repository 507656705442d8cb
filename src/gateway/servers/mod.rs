//! The configured servers: their start-up, a reload of the config, and the hand-over after an edit.

mod cached_catalog;
mod hand_over;
mod registry;
mod reload;
mod slot;
mod startup;
mod stripped_variables;
mod watch;

pub use cached_catalog::CachedCatalog;
pub use hand_over::STOP_TIME;
pub use registry::ServerRegistry;
pub use reload::{ActiveConfig, Reload, Trigger};
pub use slot::Slot;
pub use startup::Startup;
pub use watch::watch_config;
