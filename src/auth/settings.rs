//! The keys of an entry's `auth` block beyond those that Cursor has.

use serde::Deserialize;

use crate::config::Auth;
use crate::diagnose::{Diagnosis, invalid_entry};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    redirect_uri: Option<String>,
    callback_port: Option<u16>,
    pub client_metadata_url: Option<String>,
    pub issuer: Option<String>,
    /// Keeps apart the logins of entries that share a URL.
    pub account: Option<String>,
    pub allow_private_addresses: bool,
}

impl Settings {
    pub fn of(auth: &Auth) -> Result<Self, Diagnosis> {
        // Serde's own message would quote the value, which may be a secret in the wrong place.
        Self::deserialize(&auth.extra).map_err(|_| {
            invalid_entry(
                "a key of `auth` has a value of the wrong type",
                "`allowPrivateAddresses` is true or false; `redirectUri`, `clientMetadataUrl`, \
                 `issuer` and `account` are strings",
            )
        })
    }

    /// `callbackPort` stands for the address that Claude Code, where the key comes from, uses.
    pub fn redirect_uri(&self) -> Option<String> {
        let on_port = self
            .callback_port
            .map(|port| format!("http://localhost:{port}/callback"));
        self.redirect_uri.clone().or(on_port)
    }
}
