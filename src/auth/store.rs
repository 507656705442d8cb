//! A server's login on disk. Every function here blocks.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use rmcp::transport::auth::AuthorizationMetadata;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::http::text_member;
use super::settings::Settings;
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};
use crate::redact::Redactor;

pub const FORMAT_VERSION: u32 = 1;
/// A token is renewed this long before it expires, or half-way if its life is shorter.
const EXPIRY_MARGIN_SECS: u64 = 30;
/// Several times a login with large tokens.
const RESERVED_BYTES: usize = 32 * 1024;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub version: u32,
    /// Random and not secret: it tells one login from the next.
    pub stamp: String,
    /// What the tokens are for, exactly as the server spelled it.
    pub resource: String,
    pub metadata: AuthorizationMetadata,
    #[serde(flatten)]
    pub client: Client,
    /// As requested.
    pub scopes: Vec<String>,
    /// The entry's `scopes` at the time.
    #[serde(default)]
    pub configured_scopes: Vec<String>,
    pub tokens: Tokens,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    pub client_id: String,
    /// Only one that registration gave us. The user's own stays in the config.
    pub client_secret: Option<String>,
    /// As registration answered.
    pub token_endpoint_auth_method: Option<String>,
}

/// The token response as it came, and when.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub response: Value,
    received_at: u64,
}

impl Tokens {
    /// `response` must be an object.
    pub fn received(mut response: Value) -> Self {
        // Microsoft's older endpoints write it as a string, and some others with a fraction.
        let life = &response["expires_in"];
        let life = life.as_f64().or_else(|| life.as_str()?.trim().parse().ok());
        response["expires_in"] = life.filter(|&it| it >= 0.0).map(|it| it as u64).into();
        Self {
            response,
            received_at: now(),
        }
    }

    /// A provider that does not rotate its refresh tokens sends no new one.
    pub fn or_refresh_token(mut self, earlier: String) -> Self {
        if self.refresh_token().is_none() {
            self.response["refresh_token"] = earlier.into();
        }
        self
    }

    pub fn access_token(&self) -> &str {
        self.response["access_token"].as_str().unwrap_or_default()
    }

    pub fn refresh_token(&self) -> Option<&str> {
        text_member(&self.response, "refresh_token")
    }

    pub fn remove_refresh_token(&mut self) {
        if let Some(response) = self.response.as_object_mut() {
            response.remove("refresh_token");
        }
    }

    /// By the wall clock, which unlike the monotonic one runs while a laptop sleeps.
    pub fn expire_soon(&self) -> bool {
        self.response["expires_in"].as_u64().is_some_and(|life| {
            let age = now().saturating_sub(self.received_at);
            age >= life - EXPIRY_MARGIN_SECS.min(life / 2)
        })
    }
}

impl Login {
    /// The authorization server, as rmcp names it.
    pub fn issuer(&self) -> &str {
        issuer_of(&self.metadata)
    }

    pub fn register_secrets(&self, redactor: &Redactor) {
        let secrets = [
            Some(self.tokens.access_token()),
            self.tokens.refresh_token(),
            self.tokens.response["id_token"].as_str(),
            self.client.client_secret.as_deref(),
        ];
        for secret in secrets.into_iter().flatten() {
            redactor.learn_secret(secret);
        }
    }
}

pub fn issuer_of(metadata: &AuthorizationMetadata) -> &str {
    metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint)
}

/// The last challenge that a running gateway got, so that a plain `login` requests its scopes.
#[derive(Serialize, Deserialize)]
struct SavedChallenge {
    version: u32,
    challenge: String,
}

#[derive(Clone)]
pub struct Store {
    dirs: Dirs,
    login: PathBuf,
    challenge: PathBuf,
}

impl Store {
    /// A login belongs to a URL, not to an id: reusing an id must not send tokens elsewhere.
    pub fn of(dirs: &Dirs, remote: &Remote) -> Self {
        let url = url::Url::parse(&remote.url).map_or_else(|_| remote.url.clone(), String::from);
        let account = Settings::of(&remote.auth).unwrap_or_default().account;
        let owner = serde_json::json!([url, remote.auth.client_id, account]);
        let name = hex::encode(&Sha256::digest(owner.to_string())[..16]);
        Self {
            dirs: dirs.clone(),
            login: dirs.tokens().join(format!("{name}.json")),
            challenge: dirs.tokens().join(format!("{name}.wanted.json")),
        }
    }

    /// A damaged file counts as no login, which the next `login` replaces.
    pub fn load(&self) -> Option<Login> {
        read(&self.login).filter(|login: &Login| login.version == FORMAT_VERSION)
    }

    /// Held by whoever changes the login, across gateways.
    pub fn lock(&self) -> Result<files::Lock, Diagnosis> {
        files::lock(&self.dirs, &self.login).map_err(|error| self.failure("lock", &error))
    }

    pub fn save(&self, login: &Login) -> Result<(), Diagnosis> {
        write(&self.login, login).map_err(|error| self.failure("write", &error))
    }

    /// Takes room on the disk for the next version of the login.
    pub fn reserve(&self) -> Result<Reservation, Diagnosis> {
        let filled = files::temporary_in(&self.dirs.tokens()).and_then(|mut file| {
            file.write_all(&[b' '; RESERVED_BYTES])?;
            file.as_file().sync_all().map(|()| file)
        });
        Ok(Reservation {
            file: filled.map_err(|error| self.failure("write", &error))?,
            login: self.login.clone(),
        })
    }

    /// Whether there was a login to remove.
    pub fn remove(&self) -> Result<bool, Diagnosis> {
        self.remove_challenge();
        match files::remove_file(&self.login) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.failure("remove", &error)),
        }
    }

    pub fn saved_challenge(&self) -> Option<String> {
        read(&self.challenge).map(|saved: SavedChallenge| saved.challenge)
    }

    pub fn save_challenge(&self, challenge: String) {
        let version = FORMAT_VERSION;
        if let Err(error) = write(&self.challenge, &SavedChallenge { version, challenge }) {
            tracing::debug!("cannot write {}: {error}", self.challenge.display());
        }
    }

    pub fn remove_challenge(&self) {
        let _ = files::remove_file(&self.challenge);
    }

    fn failure(&self, action: &str, error: &io::Error) -> Diagnosis {
        Diagnosis::new(
            "login-storage",
            format!("cannot {action} {}: {error}", self.login.display()),
            "check that the folder is yours and that the disk has room",
        )
    }
}

/// A file beside the login, deleted when this is dropped.
pub struct Reservation {
    file: NamedTempFile,
    login: PathBuf,
}

impl Reservation {
    /// Writes over the blocks that it holds, which on most file systems needs no free ones.
    pub fn save(&self, login: &Login) -> io::Result<()> {
        let (mut file, content) = (self.file.as_file(), serde_json::to_vec_pretty(login)?);
        file.rewind()?;
        file.write_all(&content)?;
        file.set_len(content.len() as u64)?;
        file.sync_all()?;
        files::retry_while_in_use(|| std::fs::rename(self.file.path(), &self.login))
    }
}

/// Identifies the stored login. It is not secret, and a refresh leaves it as it is.
pub fn login_id(dirs: &Dirs, remote: &Remote) -> Option<String> {
    Store::of(dirs, remote).load().map(|login| login.stamp)
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&files::read(path).ok()?).ok()
}

fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    files::write_atomic(path, &serde_json::to_vec_pretty(value)?)
}

fn now() -> u64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed();
    since_epoch.unwrap_or_default().as_secs()
}
