//! What the user's config puts between a server's tools and the model: the question before a call,
//! and the cap on its result.

mod confirm;
mod cut;
mod paging;
mod result_caps;
mod result_text;
mod sandbox_hints;
mod saved_results;

pub use confirm::{Confirmations, Consent, Decision, Prompt, Tool};
pub use paging::PageRequest;
pub use result_caps::ResultCaps;
pub use sandbox_hints::with_sandbox_hint;
pub use saved_results::expire_saved_results;

/// Our tool that pages and searches a saved result.
pub const RESULT_TOOL: &str = "trunkline_result";
