//! The variables that a server still gets with `inheritEnv: false`.

use std::ffi::OsStr;

const USER: &str = "PATH HOME USER LOGNAME SHELL TERM TMPDIR TMP TEMP LANG LANGUAGE TZ \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME __CF_USER_TEXT_ENCODING";
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA REQUESTS_CA_BUNDLE \
    CURL_CA_BUNDLE UV_NATIVE_TLS";
const WINDOWS: &str = "SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS COMPUTERNAME USERNAME \
    USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA ALLUSERSPROFILE PUBLIC PROGRAMDATA \
    PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) \
    COMMONPROGRAMW6432 PSMODULEPATH PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS";

pub fn is_basic_variable(name: &OsStr) -> bool {
    is_among(USER, name)
        || name.as_encoded_bytes().starts_with(b"LC_")
        || is_network_variable(name)
        || cfg!(windows) && is_among(WINDOWS, name)
}

/// Whether it names a proxy or certificates.
pub fn is_network_variable(name: &OsStr) -> bool {
    is_among(NETWORK, name)
}

/// In any case, since proxies are set in both.
fn is_among(names: &str, name: &OsStr) -> bool {
    names.split(' ').any(|own| name.eq_ignore_ascii_case(own))
}
