//! Where our files live, and how they are written: owner-only, atomically, locked when shared.

mod backup;
mod blocking;
mod dirs;
mod environment;
mod lock;
mod paths;
mod write;

pub use backup::backup;
pub use blocking::{run_blocking, run_blocking_limited};
pub use dirs::{Dirs, HOME_VARIABLE, SCRATCH_VARIABLE};
pub use environment::Environment;
pub use lock::{Lock, lock};
pub use paths::{expand_home, resolve, short_hash, unique_file_name};
pub use write::{create_private_dir, open_private, write_atomic};
