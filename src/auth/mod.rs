//! OAuth for remote servers: signing in, keeping the tokens, and refreshing them.

mod bearer;
mod callback;
mod login;
mod manager;
mod metadata;
mod refresh;
mod settings;
mod store;

pub use bearer::{Bearer, Challenge};
pub use login::{PendingLogin, logout};
pub use manager::{error_chain, is_loopback, prepare_tls};
pub use store::login_id;
