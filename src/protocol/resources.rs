//! How the URIs of resources are compared.

use std::borrow::Cow;

/// The form in which URIs are compared. Hosts and servers differ in what they encode.
pub fn percent_decoded(uri: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(uri).decode_utf8_lossy()
}

/// What `uri` adds to a subscribed one, if it names that or a part of it: `r/1` has the part
/// `r/1/a`, but not `r/10`. Either may be percent-encoded.
pub fn part_of(subscribed: &str, uri: &str) -> Option<String> {
    let separators = ['/', '?', '#', ':'];
    let rest = |subscribed: &str, uri: &str| {
        let rest = uri.strip_prefix(subscribed)?;
        let is_part =
            rest.is_empty() || rest.starts_with(separators) || subscribed.ends_with(separators);
        is_part.then(|| rest.to_owned())
    };
    rest(subscribed, uri).or_else(|| rest(&percent_decoded(subscribed), &percent_decoded(uri)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_matches_a_subscription_only_at_a_separator() {
        let parts = ["r/1", "r/1/a", "r/10"].map(|uri| part_of("r/1", uri));
        assert_eq!(
            parts.each_ref().map(Option::as_deref),
            [Some(""), Some("/a"), None]
        );
        assert_eq!(part_of("r/", "r/10").as_deref(), Some("10"));
    }
}
