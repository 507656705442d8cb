//! Reads a query as a few concepts, each with the phrases that a tool may use for it.

use super::thesaurus::{self, LONGEST_PHRASE, Phrase};
use super::words;

const MAX_QUERY_BYTES: usize = 512;

const SYNONYM: f32 = 0.8;
/// A translation has no literal match to rank below.
const TRANSLATION: f32 = 0.9;
/// For what is only implied, and for single characters of Chinese.
const IMPLIED: f32 = 0.4;

const STOP_WORDS: &str = "a about after again am an and any are as at be been being but by can could did do does for from \
    give had has have he help her here him his how i if in instead into is it its just let like me more my need no not of \
    off on one only or our out over please s she should so some somebody someone such t tell than that the their them then \
    there these they this those through to too under up us use want was we were what when which while whose why \
    will with would yet you your";

const QUESTION_WORDS: &str = "what which who when where how why is are did does do";
const CHINESE_QUESTION_WORDS: [&str; 6] = ["哪", "什么", "吗", "有没有", "多少", "谁"];

/// The phrases for one idea, each with its weight. A tool scores for the best that it has.
pub type Concept = Vec<(Phrase, f32)>;

pub fn concepts(query: &str) -> Vec<Concept> {
    let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
    let all: Vec<_> = words::split(query).collect();
    let mut concepts = Vec::new();
    for run in all.chunk_by(|a, b| !is_chinese(a) && !is_chinese(b)) {
        match run {
            [text] if is_chinese(text) => read_chinese(text, &mut concepts),
            _ => read_english(run, &mut concepts),
        }
    }
    if concepts.is_empty() {
        concepts.extend(all.iter().map(|word| vec![(thesaurus::phrase(word), 1.0)]));
    }
    concepts.extend(implied(query, &all));
    let mut seen = Vec::new();
    concepts.retain(|concept| {
        let is_new = !seen.contains(&concept[0]);
        seen.push(concept[0].clone());
        is_new
    });
    concepts
}

fn is_chinese(word: &str) -> bool {
    word.starts_with(words::is_ideographic)
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

fn with_synonyms(phrase: Phrase) -> Concept {
    let weight = |other: &Phrase| {
        if is_chinese(&other[0]) == is_chinese(&phrase[0]) {
            SYNONYM
        } else {
            TRANSLATION
        }
    };
    let synonyms = thesaurus::synonyms(&phrase)
        .iter()
        .map(|other| (other.clone(), weight(other)));
    std::iter::once((phrase.clone(), 1.0))
        .chain(synonyms)
        .collect()
}

fn read_english(run: &[&str], concepts: &mut Vec<Concept>) {
    let stems: Vec<_> = run.iter().map(|word| words::stem(word)).collect();
    let mut at = 0;
    while at < run.len() {
        let is_known = |length: &usize| {
            stems
                .get(at..at + length)
                .is_some_and(|phrase| !thesaurus::synonyms(phrase).is_empty())
        };
        let length = (2..=LONGEST_PHRASE).rev().find(is_known).unwrap_or(1);
        if length > 1 || !is_among(STOP_WORDS, run[at]) {
            concepts.push(with_synonyms(stems[at..at + length].to_vec()));
        }
        // To retitle or to reword something is to change it.
        let is_verb = at == 0 && length == 1 && thesaurus::synonyms(&stems[..1]).is_empty();
        if let Some(base) = run[at]
            .to_lowercase()
            .strip_prefix("re")
            .filter(|base| is_verb && base.len() > 3)
        {
            concepts.extend([base, "update"].map(|word| with_synonyms(thesaurus::phrase(word))));
        }
        at += length;
    }
}

/// Takes the longest known word at each place. What is not known is matched by characters.
fn read_chinese(text: &str, concepts: &mut Vec<Concept>) {
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let ends: Vec<_> = rest
            .char_indices()
            .take(LONGEST_PHRASE)
            .map(|(at, c)| at + c.len_utf8())
            .collect();
        let is_known =
            |end: &&usize| !thesaurus::synonyms(&thesaurus::phrase(&rest[..**end])).is_empty();
        let end = ends
            .iter()
            .rev()
            .find(is_known)
            .copied()
            .unwrap_or(first.len_utf8());
        let mut concept = with_synonyms(thesaurus::phrase(&rest[..end]));
        if end == first.len_utf8() {
            // One character is often part of some other word.
            let confidence = if concept.len() > 1 { SYNONYM } else { IMPLIED };
            concept
                .iter_mut()
                .for_each(|(_, weight)| *weight *= confidence);
            concepts.extend(
                ends.get(1)
                    .map(|end| vec![(thesaurus::phrase(&rest[..*end]), 1.0)]),
            );
        }
        concepts.push(concept);
        rest = &rest[end..];
    }
}

/// What the form of a query says: a question wants a tool that reads, and an address or a file's
/// name stands for its kind.
fn implied(query: &str, all: &[&str]) -> Vec<Concept> {
    let any_of = |words: &[&str], weight| {
        words
            .iter()
            .map(|word| (thesaurus::phrase(word), weight))
            .collect()
    };
    let mut concepts = Vec::new();
    let asks = all
        .first()
        .is_some_and(|word| is_among(QUESTION_WORDS, word));
    if asks
        || CHINESE_QUESTION_WORDS
            .iter()
            .any(|word| query.contains(word))
    {
        concepts.push(any_of(&["get", "list", "read", "show"], IMPLIED));
    }
    for token in query
        .split_whitespace()
        .map(|token| token.trim_end_matches(|c: char| c.is_ascii_punctuation()))
    {
        let ending = token.rsplit_once('.').map_or("", |(_, ending)| ending);
        if token.contains("://") || is_among("com org net io dev cn", ending) {
            concepts.push(any_of(&["url"], SYNONYM));
        } else if (1..=4).contains(&ending.len())
            && ending.starts_with(|c: char| c.is_ascii_lowercase())
        {
            concepts.push(any_of(&["file"], SYNONYM));
        }
    }
    concepts
}
