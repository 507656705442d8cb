//! Measuring a user's servers, directly and through a real gateway process.

mod baseline;
mod connector;
pub mod echo;
mod load;
mod plan;
mod report;
mod rounds;
mod runner;
mod samples;
mod target;
mod workload;

pub use baseline::Baseline;
pub use connector::{Connector, scratch_folder};
pub use plan::{Plan, number_from};
pub use report::{Comparison, Failure, Figures, Measurement, Report};
pub use rounds::measure;
pub use target::{Arguments, select_targets};
