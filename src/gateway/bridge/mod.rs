//! Between the eras: a request's protocol fields, and sampling, elicitation and roots when only one
//! side is stateless.

mod input_required;
mod request_translator;
mod suspended_calls;

pub use input_required::{Input, InputRetries};
pub use request_translator::RequestTranslator;
pub use suspended_calls::{Resumed, SuspendedCalls};
