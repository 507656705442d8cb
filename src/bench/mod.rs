//! Measuring a user's servers, directly and through a real gateway process.

mod baseline;
pub mod echo;
mod histogram;
mod lane;
mod load;
mod report;
mod rounds;
mod route;
mod samples;
mod subject;
mod workload;

pub use baseline::Baseline;
pub use histogram::histogram;
pub use load::Plan;
pub use report::{Comparison, Failure, Figures, Measurement, Report, microseconds};
pub use rounds::measure;
pub use route::{Setting, scratch_folder};
pub use subject::{Subject, ToolOptions, choose};
