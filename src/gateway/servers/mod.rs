//! The configured servers: their start-up, a reload of the config, restarts, and the hand-over.

mod cached_catalog;
mod hand_over;
mod own_writes;
mod registry;
mod reload;
mod restart;
mod slot;
mod source_watch;
mod startup;
mod stripped_variables;
mod watch;

pub use cached_catalog::CachedCatalog;
pub use hand_over::STOP_TIME;
pub use registry::ServerRegistry;
pub use reload::{ActiveConfig, Reload, Trigger};
pub use restart::{OpenWork, Restarted};
pub use slot::Slot;
pub use source_watch::SourceWatches;
pub use startup::Startup;
pub use watch::{ReloadRequest, watch_config};
