//! Where our files live, and how they are written: owner-only, atomically, locked when shared.

mod app_data;
mod backup;
mod blocking;
mod dirs;
mod environment;
mod lock;
mod paths;
mod sharing;
mod write;

pub use backup::backup;
pub use blocking::{run_blocking, run_blocking_limited};
pub use dirs::{Dirs, HOME_VARIABLE, SCRATCH_VARIABLE};
pub use environment::{Environment, is_same_variable};
pub use lock::{Lock, lock};
pub use paths::{expand_home, resolve, short_hash, unique_file_name};
pub use sharing::{read, remove_file, retry_while_in_use};
pub use write::{create_private_dir, open_private, write_atomic, write_atomic_from};
