//! An inverted index of tools, scored by BM25 over weighted fields (BM25F).

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::query::Concept;
use super::words::Vocabulary;
use crate::wire::Json;

/// A server's place in the config, and a tool's place in its list.
type Address = (usize, usize);

/// How much a word counts in the name, the server's id, the summary, the rest of the description
/// and the parameters.
const FIELD_WEIGHTS: [f32; 5] = [2.5, 0.7, 2.0, 0.5, 0.15];
const SATURATION: f32 = 1.8;
const LENGTH_EFFECT: f32 = 0.6;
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
        let ends = [". ", "\n", "。"].map(|end| description.trim_start().find(end));
        let (summary, details) = description.trim_start().split_at(
            ends.into_iter()
                .flatten()
                .min()
                .unwrap_or(description.trim_start().len()),
        );
        let title = definition
            .text("title")
            .or_else(|| definition.get("annotations")?.text("title"));
        let summary = format!("{} {summary}", title.unwrap_or_default());
        let mut parameters = String::new();
        for (name, schema) in definition
            .at(&["inputSchema", "properties"])
            .into_iter()
            .flat_map(Json::members)
        {
            let choices = schema.get("enum").into_iter().flat_map(Json::items);
            for text in [name]
                .into_iter()
                .chain(schema.get("description"))
                .chain(choices)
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
        let mut learn =
            |text: String| vocabulary.learn(&text[..text.floor_char_boundary(MAX_FIELD_BYTES)]);
        let (addresses, tools): (Vec<_>, Vec<_>) = documents
            .map(|document| (document.address, document.fields.map(&mut learn)))
            .unzip();
        let usual_lengths: [f32; 5] = std::array::from_fn(|field| {
            let lengths = tools
                .iter()
                .map(|fields| fields[field].len())
                .filter(|length| *length > 0);
            lengths.clone().sum::<usize>() as f32 / lengths.count().max(1) as f32
        });
        let mut postings = vec![Vec::new(); vocabulary.size()];
        let mut frequencies = HashMap::<u32, f32>::default();
        for (tool, fields) in (0..).zip(&tools) {
            for ((terms, weight), usual) in fields.iter().zip(FIELD_WEIGHTS).zip(usual_lengths) {
                let weight =
                    weight / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * terms.len() as f32 / usual);
                terms
                    .iter()
                    .for_each(|term| *frequencies.entry(*term).or_default() += weight);
            }
            for (term, frequency) in frequencies.drain() {
                postings[term as usize].push((tool, frequency / (frequency + SATURATION)));
            }
        }
        let mut name_shares = vec![Vec::new(); vocabulary.size()];
        for (tool, [name, ..]) in (0..).zip(&tools) {
            let terms = BTreeSet::from_iter(name.iter().map(|term| *term as usize));
            let worth = |term: &usize| rarity(postings[*term].len(), tools.len());
            let whole: f32 = terms.iter().map(worth).sum();
            terms
                .iter()
                .for_each(|term| name_shares[*term].push((tool, worth(term) / whole)));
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
        let rarity = |having| rarity(having, self.addresses.len());
        let mut best = scores.clone();
        for concept in concepts {
            let ways: Vec<_> = concept
                .iter()
                .map(|(phrase, weight)| (self.having(phrase), weight))
                .collect();
            // A rare synonym of a common word says little more than the common word does.
            let shared = rarity(ways.iter().map(|(postings, _)| postings.len()).sum());
            for (postings, weight) in ways {
                let worth = weight * (0.75 * shared + 0.25 * rarity(postings.len()));
                for (tool, strength) in postings.iter() {
                    best[*tool as usize] = best[*tool as usize].max(worth * strength);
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
    fn having(&self, phrase: &[String]) -> Cow<'_, [(u32, f32)]> {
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

fn rarity(having: usize, all: usize) -> f32 {
    (1.0 + all as f32 / having as f32).ln()
}
