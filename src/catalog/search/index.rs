//! An inverted index of tools, scored by BM25 over weighted fields (BM25F).

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::query::Concept;
use super::words::Vocabulary;
use crate::wire::Json;

/// A server's position in the config, and a tool's index among its items.
pub type Address = (usize, usize);

/// How much a word counts in the name, the server's id, the summary, the rest of the description
/// and the parameters.
const FIELD_WEIGHTS: [f32; 5] = [2.5, 0.7, 2.0, 0.5, 0.15];
const BM25_K1: f32 = 1.8;
const BM25_B: f32 = 0.6;
/// The bonus for a tool whose whole name is in the query.
const NAME_COVERAGE: f32 = 1.0;

/// Bounds the work that one huge definition can cause.
const MAX_FIELD_BYTES: usize = 4096;

pub struct Document {
    address: Address,
    fields: [String; 5],
}

impl Document {
    pub fn of(address: Address, name: String, server: String, definition: Json<'_>) -> Self {
        let description = definition.text("description").unwrap_or_default();
        let description = description.trim_start();
        let ends = [". ", "\n", "。"].map(|end| description.find(end));
        let first_end = ends.into_iter().flatten().min();
        let (summary, details) = description.split_at(first_end.unwrap_or(description.len()));
        let title = definition
            .text("title")
            .or_else(|| definition.get("annotations")?.text("title"));
        let summary = format!("{} {summary}", title.unwrap_or_default());
        let mut parameters = String::new();
        let properties = definition.at(&["inputSchema", "properties"]);
        for (name, schema) in properties.into_iter().flat_map(Json::members) {
            let texts = [name].into_iter().chain(schema.get("description"));
            for text in texts
                .chain(schema.items_of("enum"))
                .filter_map(Json::as_str)
            {
                parameters.extend([&text, " "]);
            }
        }
        Self {
            address,
            fields: [name, server, summary, details.to_owned(), parameters],
        }
    }
}

pub struct Index {
    vocabulary: Vocabulary,
    addresses: Vec<Address>,
    /// For each term, the tools that have it and how strongly, from 0 to 1.
    postings: Vec<Vec<(u32, f32)>>,
    /// For each term, the tools that have it in their name, and how much of the name it is.
    name_shares: Vec<Vec<(u32, f32)>>,
}

impl Index {
    pub fn of(documents: impl Iterator<Item = Document>) -> Self {
        let mut vocabulary = Vocabulary::default();
        let mut intern =
            |text: String| vocabulary.intern(&text[..text.floor_char_boundary(MAX_FIELD_BYTES)]);
        let (addresses, tools): (Vec<_>, Vec<_>) = documents
            .map(|document| (document.address, document.fields.map(&mut intern)))
            .unzip();
        let average_lengths: [f32; 5] = std::array::from_fn(|field| {
            let lengths = tools
                .iter()
                .map(|fields| fields[field].len())
                .filter(|length| *length > 0);
            lengths.clone().sum::<usize>() as f32 / lengths.count().max(1) as f32
        });
        let mut postings = vec![Vec::new(); vocabulary.size()];
        let mut frequencies = HashMap::<u32, f32>::default();
        for (tool, fields) in (0..).zip(&tools) {
            for ((terms, weight), average) in fields.iter().zip(FIELD_WEIGHTS).zip(average_lengths)
            {
                let weight = weight / (1.0 - BM25_B + BM25_B * terms.len() as f32 / average);
                terms
                    .iter()
                    .for_each(|term| *frequencies.entry(*term).or_default() += weight);
            }
            for (term, frequency) in frequencies.drain() {
                postings[term as usize].push((tool, frequency / (frequency + BM25_K1)));
            }
        }
        let mut name_shares = vec![Vec::new(); vocabulary.size()];
        for (tool, [name, ..]) in (0..).zip(&tools) {
            let terms = BTreeSet::from_iter(name.iter().map(|term| *term as usize));
            let term_weight = |term: &usize| idf(postings[*term].len(), tools.len());
            let whole: f32 = terms.iter().map(term_weight).sum();
            terms
                .iter()
                .for_each(|term| name_shares[*term].push((tool, term_weight(term) / whole)));
        }
        Self {
            vocabulary,
            addresses,
            postings,
            name_shares,
        }
    }

    pub fn rank(&self, concepts: &[Concept], limit: usize) -> Vec<Address> {
        let mut scores = vec![0.0_f32; self.addresses.len()];
        let idf = |frequency| idf(frequency, self.addresses.len());
        let mut best = scores.clone();
        for concept in concepts {
            let phrases: Vec<_> = concept
                .iter()
                .map(|(phrase, weight)| (self.postings_of(phrase), weight))
                .collect();
            // A rare synonym of a common word is weighted almost like the common word.
            let shared = idf(phrases.iter().map(|(postings, _)| postings.len()).sum());
            for (postings, weight) in phrases {
                let term_weight = weight * (0.75 * shared + 0.25 * idf(postings.len()));
                for (tool, strength) in postings.iter() {
                    best[*tool as usize] = best[*tool as usize].max(term_weight * strength);
                }
            }
            scores
                .iter_mut()
                .zip(&mut best)
                .for_each(|(score, best)| *score += std::mem::take(best));
        }
        for (score, covered) in scores.iter_mut().zip(self.name_coverage(concepts)) {
            *score *= 1.0 + NAME_COVERAGE * covered;
        }
        let mut found: Vec<_> = (0..scores.len())
            .filter(|tool| scores[*tool] > 0.0)
            .collect();
        let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_unstable_by(best_first);
        found.into_iter().map(|tool| self.addresses[tool]).collect()
    }

    /// How much of each tool's name the query accounts for. It tells `list_issues` from
    /// `list_issue_reactions`, which have the same words of "list issues".
    fn name_coverage(&self, concepts: &[Concept]) -> Vec<f32> {
        let mut weights = BTreeMap::<u32, f32>::new();
        for (phrase, weight) in concepts.iter().flatten() {
            for term in phrase
                .iter()
                .filter_map(|term| self.vocabulary.number(term))
            {
                let known = weights.entry(term).or_default();
                *known = known.max(*weight);
            }
        }
        let mut coverage = vec![0.0; self.addresses.len()];
        for (term, weight) in weights {
            for (tool, share) in &self.name_shares[term as usize] {
                coverage[*tool as usize] += weight * share;
            }
        }
        coverage
    }

    /// The tools that have every term of a phrase, each as strongly as its weakest.
    fn postings_of(&self, phrase: &[String]) -> Cow<'_, [(u32, f32)]> {
        let of = |term: &String| {
            self.vocabulary
                .number(term)
                .map_or(&[][..], |term| &self.postings[term as usize])
        };
        let both = |found: Cow<'_, [(u32, f32)]>, next: Cow<'_, [(u32, f32)]>| {
            let mut next = next.iter().peekable();
            let shared = found.iter().filter_map(|(tool, strength)| {
                while next.next_if(|(other, _)| other < tool).is_some() {}
                let (_, other) = next.next_if(|(other, _)| other == tool)?;
                Some((*tool, strength.min(*other)))
            });
            Cow::Owned(shared.collect())
        };
        phrase
            .iter()
            .map(|term| Cow::Borrowed(of(term)))
            .reduce(both)
            .unwrap_or_default()
    }
}

/// Inverse document frequency.
fn idf(frequency: usize, all: usize) -> f32 {
    (1.0 + all as f32 / frequency as f32).ln()
}
