//! Remote servers: the HTTP transports, healing, diagnoses and OAuth, against loopback mocks.

mod credentials;
mod diagnoses;
mod healing;
mod login;
pub mod mock;
mod modern;
mod tokens;
mod transports;
