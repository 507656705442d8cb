//! Remote servers: the HTTP transports, recovery, diagnoses and OAuth, against loopback mocks.

mod credentials;
mod diagnoses;
mod encodings;
mod eras;
#[cfg(target_os = "linux")]
mod full_disk;
mod login;
pub mod mock;
mod modern;
mod providers;
mod recovery;
mod tokens;
mod transports;
