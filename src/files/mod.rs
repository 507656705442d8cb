//! Where our files live, and how they are written: owner-only, atomically, locked when shared.

mod backup;
mod blocking;
mod dirs;
mod lock;
mod paths;
mod write;

pub use backup::backup;
pub use blocking::{off_thread, off_thread_in_turn};
pub use dirs::{Dirs, HOME_VARIABLE, SCRATCH_VARIABLE};
pub use lock::{Lock, lock};
pub use paths::{expand_home, label, resolve, short_hash};
pub use write::{create_private_dir, open_private, write_atomic};
