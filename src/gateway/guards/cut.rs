//! Cuts a tool's result to its beginning.

use super::result_text::{fitting, parts, text_block};
use crate::protocol::meta;
use crate::wire::Json;

const EMPTY_RESULT: &str = r#"{"content":[]}"#;
/// A host cannot make sense of a result without these.
const ESSENTIAL_MEMBERS: [&str; 3] = ["isError", "resultType", meta::RELATED_TASK];

/// A result of at most `cap` bytes, unless the notice that ends it is longer. `notice` is given how
/// many bytes of the result's text are shown, and how many there are.
pub fn cut(result: Json<'_>, cap: usize, notice: impl Fn(usize, usize) -> String) -> String {
    let parts = parts(result);
    let with_breaks: usize = parts.iter().map(|part| part.text.len() + 1).sum();
    let total = with_breaks.saturating_sub(1);
    let [of_some, of_all] =
        [total.saturating_sub(1), total].map(|shown| text_block(&notice(shown, total)).len());
    let mut room = cap.saturating_sub(EMPTY_RESULT.len() + of_some.max(of_all));
    let members = other_members(result, room / 2);
    room = room.saturating_sub(members.len());

    let (mut blocks, mut shown) = (String::new(), 0);
    let wrapping = text_block("").len() + 1;
    for part in &parts {
        let left = room.saturating_sub(blocks.len());
        if let Some(block) = part.block.filter(|block| block.raw().len() < left) {
            blocks.extend([block.raw(), ","]);
        } else if left <= wrapping {
            break;
        } else {
            // For a binary block, this is a line that stands in for it.
            let head = fitting(&part.text, left - wrapping);
            if !head.is_empty() {
                blocks.extend([&text_block(head), ","]);
            }
            if head.len() < part.text.len() {
                shown += head.len();
                break;
            }
        }
        shown += part.text.len() + 1;
    }
    let notice = text_block(&notice(shown.min(total), total));
    format!(r#"{{"content":[{blocks}{notice}]{members}}}"#)
}

/// What fits of the members beside the content, each after a comma. `_meta` is kept in part.
fn other_members(result: Json<'_>, mut room: usize) -> String {
    const META: &str = r#","_meta":{}"#;
    let is_other = |(key, _): &(Json<'_>, Json<'_>)| {
        !["content", "structuredContent", "_meta"]
            .iter()
            .any(|name| key.is(name))
    };
    let own = result.members().filter(is_other).map(|one| (one, false));
    let in_meta = result.get("_meta").into_iter().flat_map(Json::members);
    let mut all = Vec::from_iter(own.chain(in_meta.map(|one| (one, true))));
    all.sort_by_cached_key(|((key, value), _)| {
        let is_essential = ESSENTIAL_MEMBERS.iter().any(|name| key.is(name));
        (!is_essential, value.raw().len())
    });
    room = room.saturating_sub(META.len());
    let (mut kept, mut kept_meta) = (String::new(), Vec::new());
    for ((key, value), is_in_meta) in all {
        let length = key.raw().len() + value.raw().len() + 2;
        if length > room && !(key.is("isError") && value.is_true()) {
            continue;
        }
        room = room.saturating_sub(length);
        match is_in_meta {
            true => kept_meta.push(format!("{key}:{value}")),
            false => kept += &format!(",{key}:{value}"),
        }
    }
    match kept_meta.is_empty() {
        true => kept,
        false => format!(r#"{kept},"_meta":{{{}}}"#, kept_meta.join(",")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::result_text::whole;
    use super::*;

    #[test]
    fn any_result_is_cut_within_the_cap_to_the_beginning_of_its_text() {
        let mut chance = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut text = |longest: usize| -> String {
                let letters = ['a', '"', '\\', '\n', '\u{1}', 'é', '中', '😀'];
                let length = chance.usize(..longest);
                (0..length).map(|_| letters[chance.usize(..8)]).collect()
            };
            let image = json!({"type": "image", "mimeType": "image/png", "data": text(300)});
            let blocks = [
                json!({"type": "text", "text": text(100)}),
                image.clone(),
                json!({"type": "resource", "resource": {"uri": "a:b", "text": text(200)}}),
            ];
            let meta = json!({"large": text(600), meta::RELATED_TASK: {"taskId": "t"}});
            let result = json!({"more": text(300), "content": blocks, "_meta": meta, "structuredContent": {"a": text(300)}, "isError": true}).to_string();
            let (result, cap) = (Json::parse(&result).unwrap(), chance.usize(400..2000));

            let cut = cut(result, cap, |shown, _| shown.to_string());
            assert!(cut.len() <= cap, "{cut}");
            let mut cut: Value = cut.parse().unwrap();
            assert_eq!(cut["isError"], true);
            assert_eq!(cut["_meta"][meta::RELATED_TASK]["taskId"], "t");
            assert_eq!(cut.get("structuredContent"), None);
            let blocks = cut["content"].as_array_mut().unwrap();
            assert!((blocks.iter()).all(|block| block["type"] != "image" || *block == image));
            let notice = blocks.pop().unwrap();
            let shown: usize = notice["text"].as_str().unwrap().parse().unwrap();
            let (text, head) = (whole(result), whole(Json::parse(&cut.to_string()).unwrap()));
            assert_eq!(text[..shown].trim_end(), head.trim_end());
        }
    }
}
