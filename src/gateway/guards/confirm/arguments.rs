//! Makes sure that the arguments which the user sees are those that the server acts on.

use sha2::{Digest as _, Sha256};

use crate::wire::{Json, Message};

/// Each level is read once more, so this bounds the work as well as the stack.
const MAX_DEPTH: usize = 64;

pub type Digest = [u8; 32];

/// Why a call's params have no one meaning that could be shown. Of two equal keys, some parsers
/// take the first and some the last.
pub fn ambiguity(params: Json<'_>) -> Option<&'static str> {
    ambiguity_within(params, MAX_DEPTH)
}

fn ambiguity_within(value: Json<'_>, depth: usize) -> Option<&'static str> {
    let Some(depth) = depth.checked_sub(1) else {
        return Some("its arguments are nested too deeply to be shown");
    };
    let mut keys = foldhash::HashSet::default();
    let in_member =
        |(key, inner): (Json<'_>, Json<'_>)| match keys.insert(key.as_str().map(String::from)) {
            true => ambiguity_within(inner, depth),
            false => Some("a key comes twice in its arguments, so they could be read in two ways"),
        };
    let in_item = |item| ambiguity_within(item, depth);
    (value.members().find_map(in_member)).or_else(|| value.items().find_map(in_item))
}

/// Of a request's method, name and arguments. A host may write a retry's keys in another order.
pub fn digest(request: &Message<'_>) -> Digest {
    let mut hasher = Sha256::new();
    for part in [request.method, request.name, request.param("arguments")] {
        add(&mut hasher, part.unwrap_or(Json::EMPTY_OBJECT), MAX_DEPTH);
    }
    hasher.finalize().into()
}

/// Numbers count as they are written, since two long ones can be the same float.
fn add(hasher: &mut Sha256, value: Json<'_>, depth: usize) {
    if depth > 0 && (value.is_object() || value.is_array()) {
        let mut members = Vec::from_iter(value.members());
        members.sort_by_key(|(key, _)| key.raw());
        let parts = members.into_iter().flat_map(|(key, inner)| [key, inner]);
        hasher.update(&value.raw()[..1]);
        for part in parts.chain(value.items()) {
            add(hasher, part, depth - 1);
        }
    } else {
        hasher.update(value.raw());
    }
    // JSON has no raw NUL, so this ends a value beyond doubt.
    hasher.update([0]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::compose;

    #[test]
    fn a_repeated_key_is_found_at_any_depth_and_in_any_spelling() {
        let is_ambiguous = |text: &str| ambiguity(Json::parse(text).unwrap()).is_some();
        assert!(!is_ambiguous(r#"{"a":{"a":1},"b":[{"a":1},{"a":1}]}"#));
        assert!(is_ambiguous(r#"{"a":[{"b":1,"\u0062":2}]}"#));
        assert!(is_ambiguous(&("[".repeat(100_000) + &"]".repeat(100_000))));
    }

    #[test]
    fn only_the_order_of_keys_and_white_space_leave_a_digest_alone() {
        let of = |arguments: &str| {
            let params = format!(r#"{{"name":"t","arguments":{arguments}}}"#);
            digest(&Message::parse(&compose::request(1, "tools/call", params)).unwrap())
        };
        let first = of(r#"{"a":[[1],2],"b":9007199254740992}"#);
        assert_eq!(first, of(r#"{"b":9007199254740992, "a":[ [1],2]}"#));
        for other in [
            r#"{"a":[[1],2],"b":9007199254740993}"#,
            r#"{"a":[[1,2]],"b":9007199254740992}"#,
            r#"{"a":[2,[1]],"b":9007199254740992}"#,
            r#"{"a":[["1"],2],"b":9007199254740992}"#,
        ] {
            assert_ne!(first, of(other), "{other}");
        }
    }
}
