//! Where our files live, and how they are written: owner-only, atomically, locked when shared.

mod backup;
mod dirs;
mod lock;
mod paths;
mod pool;
mod write;

pub use backup::backup;
pub use dirs::{Dirs, HOME_VARIABLE, SCRATCH_VARIABLE};
pub use lock::{Lock, lock};
pub use paths::{expand_home, label, resolve, short_hash};
pub use pool::{off_thread, off_thread_in_turn};
pub use write::{create_private_dir, open_private, write_atomic};
