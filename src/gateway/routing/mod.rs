//! Between the host and the servers: where a request goes, and the way back for what they send.

mod calls;
pub mod notifications;
pub mod replies;
mod route;
mod server_requests;
mod task_ids;
mod tasks;
pub mod updates;
mod waiting;

pub use calls::{Call, CallState, Calls, Destination, name_of};
pub use route::{
    Routed, Router, Subject, Unrouted, follow, list_tasks, required, subject, unknown_method,
};
pub use server_requests::{Origin, Refusal, ServerRequest, ServerRequests};
pub use tasks::Tasks;
pub use waiting::{Wait, WaitQueue};
