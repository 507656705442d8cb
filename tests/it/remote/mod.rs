//! Remote servers: the HTTP transports, recovery, diagnoses and OAuth, against loopback mocks.

mod credentials;
mod diagnoses;
mod login;
pub mod mock;
mod modern;
mod recovery;
mod tokens;
mod transports;
