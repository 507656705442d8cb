//! OAuth for remote servers: signing in, keeping the tokens, and refreshing them.

mod address_policy;
mod bearer;
mod callback;
mod http;
mod login;
mod manager;
mod metadata;
mod refresh;
mod registration;
mod settings;
mod store;
mod token_endpoint;

pub use bearer::{Bearer, Challenge};
pub use login::{PendingLogin, logout};
pub use store::login_id;
