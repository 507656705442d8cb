//! What only Windows has: AppData, files that others have open, job objects and named pipes.

mod app_data;
mod broker;
mod open_files;
