//! Our files on Windows: where they are, and other programs that have them open.

mod app_data;
mod open_files;
