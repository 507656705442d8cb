//! The wildcards of tool filters and URI templates.

use crate::protocol::resources::percent_decoded;

/// Whether a filter matches a whole name: `*` is any run of characters and `?` is any one.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    // Where to resume if the latest `*` has to match one more character.
    let mut after_star = None;
    loop {
        match (pattern.next(), name.clone().next()) {
            (Some('*'), _) => after_star = Some((pattern.clone(), name.clone())),
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {
                name.next();
            }
            _ => {
                let Some((rest, taken)) = &mut after_star else {
                    return false;
                };
                if taken.next().is_none() {
                    return false;
                }
                (pattern, name) = (rest.clone(), taken.clone());
            }
        }
    }
}

/// The fixed text of a template, around its `{expressions}`.
pub fn literals(template: &str) -> impl Iterator<Item = &str> {
    let mut pieces = template.split('{');
    let first = pieces.next();
    first
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once('}').map_or(piece, |(_, after)| after)))
}

/// How much fixed text a template shares with a URI that it could expand to. An expression takes
/// any text, since hosts differ in what they escape.
pub fn template_fit(template: &str, uri: &str) -> Option<usize> {
    let (mut pieces, uri) = (
        literals(template).map(percent_decoded).peekable(),
        percent_decoded(uri),
    );
    let mut rest = uri.strip_prefix(&*pieces.next()?)?;
    while let Some(piece) = pieces.next() {
        rest = match pieces.peek() {
            Some(_) => rest.split_once(&*piece)?.1,
            None => rest.ends_with(&*piece).then_some("")?,
        };
    }
    rest.is_empty()
        .then(|| literals(template).map(str::len).sum())
}
