//! Takes out of a JSON text what a stricter reader would refuse.

use std::ops::Range;

use super::members::{splice, tokens};
use crate::config::parse::text::line_start;

pub fn without_trailing_commas(text: &str) -> String {
    let code = tokens(text, 0..text.len()).filter(|token| !is_comment(text, token));
    let code = Vec::from_iter(code);
    let is_trailing = |pair: &&[Range<usize>]| {
        &text[pair[0].clone()] == "," && matches!(&text[pair[1].clone()], "}" | "]")
    };
    let commas = code.windows(2).filter(is_trailing);
    splice(
        text,
        commas
            .map(|pair| (pair[0].clone(), String::new()))
            .collect(),
    )
}

pub fn without_comments(text: &str) -> String {
    let with_its_space = |comment: Range<usize>| {
        let start = text[..comment.start].trim_end_matches([' ', '\t']).len();
        let rest = text[comment.end..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default();
        match start == line_start(text, start) && rest.trim().is_empty() {
            true => start..comment.end + rest.len(),
            false => start..comment.end,
        }
    };
    let cuts = comments(text).map(|comment| (with_its_space(comment), String::new()));
    splice(text, cuts.collect())
}

pub fn comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    tokens(text, 0..text.len()).filter(|token| is_comment(text, token))
}

fn is_comment(text: &str, token: &Range<usize>) -> bool {
    text[token.clone()].starts_with('/')
}
