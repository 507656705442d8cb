//! Between the eras: a request's protocol fields, and sampling, elicitation and roots when only one
//! side is stateless.

mod input_required;
mod requests;
mod suspended_calls;

pub use input_required::{Input, InputRetries};
pub use requests::RequestTranslator;
pub use suspended_calls::{Resumed, SuspendedCalls};
