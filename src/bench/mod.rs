//! Measuring a user's servers, directly and through a real gateway process.

mod baseline;
mod connector;
pub mod echo;
mod histogram;
mod load;
mod report;
mod rounds;
mod runner;
mod samples;
mod target;
mod workload;

pub use baseline::Baseline;
pub use connector::{Connector, scratch_folder};
pub use histogram::histogram;
pub use load::Plan;
pub use report::{Comparison, Failure, Figures, Measurement, Report, microseconds};
pub use rounds::measure;
pub use target::{ToolOptions, select_targets};
