//! Exchanges a refresh token for new tokens, one gateway at a time.
//!
//! Many providers take a refresh token once. If its successor is not stored, everyone is logged out.

use super::http::Http;
use super::manager::{excerpt, resource_of};
use super::settings::Settings;
use super::store::{Login, Reservation, Store};
use super::token_endpoint::{TokenError, request_tokens};
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::files::{self, run_blocking};

pub enum Renewal {
    /// Another gateway has stored a newer token.
    Stored(Box<Login>),
    Unsaved(Box<UnsavedLogin>),
    /// Only signing in again can give a token.
    LoginNeeded,
}

/// A login that is newer than its file. The lock keeps other gateways from the spent token there.
pub struct UnsavedLogin {
    pub login: Login,
    store: Store,
    reservation: Reservation,
    _lock: files::Lock,
}

impl UnsavedLogin {
    /// Blocks.
    pub fn save(&self) -> Result<(), Diagnosis> {
        let saved = self.store.save(&self.login);
        saved.or_else(|why| self.reservation.save(&self.login).map_err(|_| why))
    }
}

/// Replaces the access token `stale`. Must run to its end.
pub async fn renew(
    store: &Store,
    remote: &Remote,
    settings: &Settings,
    stale: String,
) -> Result<Renewal, Diagnosis> {
    let store = store.clone();
    let mut unsaved = match run_blocking(move || begin(store, &stale)).await? {
        Renewal::Unsaved(unsaved) => unsaved,
        settled => return Ok(settled),
    };
    let http = Http::new(&resource_of(&remote.url)?, settings).await?;
    let login = &mut unsaved.login;
    let token = login.tokens.refresh_token().unwrap_or_default().to_owned();
    let grant = [("grant_type", "refresh_token"), ("refresh_token", &token)];
    match request_tokens(&http, login, &remote.auth, &grant).await {
        Ok(tokens) => login.tokens = tokens.or_refresh_token(token),
        Err(TokenError::Rejected(_)) => {
            login.tokens.remove_refresh_token();
            // If this fails, the next refresh is rejected too.
            let _ = run_blocking(move || unsaved.save()).await;
            return Ok(Renewal::LoginNeeded);
        }
        Err(TokenError::Failed(why)) => {
            return Err(Diagnosis::new(
                "login-refresh",
                "the authorization server did not renew the login",
                "check your network and try again; if it keeps failing, run `trunkline login`",
            )
            .with_evidence([excerpt(&why)]));
        }
    }
    Ok(Renewal::Unsaved(unsaved))
}

/// `Unsaved` if a refresh is due, with the lock and the room on disk that it needs. Blocks.
fn begin(store: Store, stale: &str) -> Result<Renewal, Diagnosis> {
    let load = || match store.load() {
        Some(login) if login.tokens.access_token() != stale => Err(Renewal::Stored(login.into())),
        Some(login) if login.tokens.refresh_token().is_some() => Ok(login),
        _ => Err(Renewal::LoginNeeded),
    };
    if let Err(settled) = load() {
        return Ok(settled);
    }
    // Room first: on a full disk, the lock may be with a gateway that is waiting for room.
    let (reservation, _lock) = (store.reserve()?, store.lock()?);
    Ok(match load() {
        Ok(login) => Renewal::Unsaved(Box::new(UnsavedLogin {
            login,
            store,
            reservation,
            _lock,
        })),
        Err(settled) => settled,
    })
}
