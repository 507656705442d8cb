//! Reads a query as a few concepts, each with the phrases that a tool may use for it.

use super::thesaurus::{self, LONGEST_PHRASE, Phrase};
use super::words::{self, is_ideographic};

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
    for run in all.chunk_by(|a, b| !is_ideographic(a) && !is_ideographic(b)) {
        match run {
            [text] if is_ideographic(text) => read_chinese(text, &mut concepts),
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

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|one| one.eq_ignore_ascii_case(word))
}

fn with_synonyms(phrase: Phrase) -> Concept {
    let mut concept = vec![(phrase.clone(), 1.0)];
    for other in thesaurus::synonyms(&phrase) {
        let is_translation = is_ideographic(&other[0]) != is_ideographic(&phrase[0]);
        let weight = if is_translation { TRANSLATION } else { SYNONYM };
        concept.push((other.clone(), weight));
    }
    concept
}

/// The greatest length, in words or characters, at which the thesaurus has the phrase, or else 1.
fn longest_known(phrase_of_length: impl Fn(usize) -> Option<Phrase>) -> usize {
    let is_known = |phrase: Phrase| !thesaurus::synonyms(&phrase).is_empty();
    let mut lengths = (2..=LONGEST_PHRASE).rev();
    let longest = lengths.find(|length| phrase_of_length(*length).is_some_and(is_known));
    longest.unwrap_or(1)
}

fn read_english(run: &[&str], concepts: &mut Vec<Concept>) {
    let stems: Vec<_> = run.iter().map(|word| words::stem(word)).collect();
    let mut at = 0;
    while at < run.len() {
        let length = longest_known(|length| Some(stems.get(at..at + length)?.to_vec()));
        if length > 1 || !is_among(run[at], STOP_WORDS) {
            concepts.push(with_synonyms(stems[at..at + length].to_vec()));
        }
        // To retitle or to reword something is to change it.
        let is_verb = at == 0 && length == 1 && thesaurus::synonyms(&stems[..1]).is_empty();
        let word = run[at].to_lowercase();
        let base = word.strip_prefix("re");
        if let Some(base) = base.filter(|base| is_verb && base.len() > 3) {
            concepts.extend([base, "update"].map(|word| with_synonyms(thesaurus::phrase(word))));
        }
        at += length;
    }
}

/// Takes the longest known word at each place. What is not known is matched by characters.
fn read_chinese(text: &str, concepts: &mut Vec<Concept>) {
    let chars: Vec<char> = text.chars().collect();
    let mut at = 0;
    while at < chars.len() {
        let word = |length: usize| chars.get(at..at + length).map(String::from_iter);
        let phrase = |length| Some(thesaurus::phrase(&word(length)?));
        let length = longest_known(phrase);
        let mut concept = with_synonyms(phrase(length).unwrap_or_default());
        if length == 1 {
            // One character is often part of some other word.
            let confidence = if concept.len() > 1 { SYNONYM } else { IMPLIED };
            for (_, weight) in &mut concept {
                *weight *= confidence;
            }
            concepts.extend(phrase(2).map(|pair| vec![(pair, 1.0)]));
        }
        concepts.push(concept);
        at += length;
    }
}

/// What the form of a query says: a question wants a tool that reads, and an address or a file's
/// name stands for its kind.
fn implied(query: &str, all: &[&str]) -> Vec<Concept> {
    let any_of = |words: &[&str], weight| {
        Concept::from_iter(words.iter().map(|word| (thesaurus::phrase(word), weight)))
    };
    let mut concepts = Vec::new();
    let asks = matches!(all, [first, ..] if is_among(first, QUESTION_WORDS));
    let has = |word: &&str| query.contains(word);
    if asks || CHINESE_QUESTION_WORDS.iter().any(has) {
        concepts.push(any_of(&["get", "list", "read", "show"], IMPLIED));
    }
    for token in query.split_whitespace() {
        let token = token.trim_end_matches(|c: char| c.is_ascii_punctuation());
        let ending = token.rsplit_once('.').map_or("", |(_, ending)| ending);
        if token.contains("://") || is_among(ending, "com org net io dev cn") {
            concepts.push(any_of(&["url"], SYNONYM));
        } else if (1..=4).contains(&ending.len())
            && ending.starts_with(|c: char| c.is_ascii_lowercase())
        {
            concepts.push(any_of(&["file"], SYNONYM));
        }
    }
    concepts
}
