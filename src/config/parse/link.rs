//! Reads an "Add to Cursor" link.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::config::{Problem, parse_snippet};

/// Its entries, as [`parse_snippet`] gives them. Nothing is fetched: the link holds them.
pub fn parse_link(link: &str) -> Result<Vec<(Option<String>, Value)>, Problem> {
    let refuse = |cause: &str, hint: &str| Problem::new("usage", cause, hint);
    // As it is in a README's source, or in brackets.
    let link = link
        .trim()
        .trim_matches(['<', '>', '(', ')'])
        .replace("&amp;", "&");
    let url = url::Url::parse(&link).ok().filter(is_install_link);
    let url = url.ok_or_else(|| {
        refuse(
            "this is no \"Add to Cursor\" link",
            "for a remote server's address, run `trunkline add NAME --url ADDRESS`",
        )
    })?;
    let parameter = |key: &str| {
        let mut pairs = url.query_pairs();
        Some(pairs.find(|(name, _)| name == key)?.1.into_owned())
    };
    let hint = "copy the whole link again, and put it in quotes: a shell cuts it at the &";
    let config = parameter("config").ok_or_else(|| refuse("the link has no \"config\"", hint))?;
    let json = decoded(&config);
    let json = json.ok_or_else(|| refuse("the link's \"config\" is not JSON in Base64", hint))?;
    let mut entries = parse_snippet(&json).map_err(|problem| {
        refuse(
            &problem
                .cause
                .replace("the snippet", "the link's \"config\""),
            hint,
        )
    })?;
    if let [(name, _)] = &mut entries[..] {
        let given = parameter("name").filter(|name| !name.trim().is_empty());
        *name = given.or(name.take());
    }
    Ok(entries)
}

fn is_install_link(url: &url::Url) -> bool {
    let path = url.path().trim_end_matches('/');
    let host = url
        .host_str()
        .unwrap_or_default()
        .trim_start_matches("www.");
    let is_cursors = match url.scheme() {
        "cursor" => host == "anysphere.cursor-deeplink",
        "http" | "https" => host == "cursor.com",
        _ => false,
    };
    is_cursors && (path.ends_with("/mcp/install") || path.ends_with("/install-mcp"))
}

/// READMEs URL-encode the JSON first or the Base64 twice, use either alphabet, and drop the padding.
fn decoded(config: &str) -> Option<String> {
    let is_json = |text: &str| text.trim_start().starts_with(['{', '"']);
    let unescaped = |text: &str| match is_json(text) {
        true => Some(text.to_owned()),
        false => Some(percent_decode_str(text).decode_utf8().ok()?.into_owned()),
    };
    let mut text = unescaped(config)?;
    if !is_json(&text) {
        // In a query, a `+` that was not escaped has become a space.
        let standard = text.replace([' ', '-'], "+").replace('_', "/");
        let bytes = STANDARD_NO_PAD.decode(standard.trim_end_matches('='));
        text = unescaped(&String::from_utf8(bytes.ok()?).ok()?)?;
    }
    is_json(&text).then_some(text)
}
