//! What the servers cost in tools and tokens, and the one command that cuts it.

use std::fmt;

use serde::Serialize;

use super::run::Run;
use super::set;
use crate::catalog::Cost;
use crate::config::{Entry, Launch};
use crate::probe::{Names, counted};

/// Search costs the model a step before each new tool, which a smaller saving is not worth.
const MIN_SAVED_TOKENS: usize = 500;
/// One server is named alone if it gives this much of what all would save.
const DOMINANT_PERCENT: usize = 80;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CostReport {
    #[serde(flatten)]
    pub now: Cost,
    /// The enabled servers whose lists are not known.
    not_counted: Vec<String>,
    with_search: Option<Saving>,
}

#[derive(Serialize)]
struct Saving {
    command: String,
    #[serde(flatten)]
    left: Cost,
}

impl CostReport {
    pub fn of(mut names: Names, run: &Run) -> Self {
        let now = names.cost();
        let ids = run.config.servers().map(|server| server.id.clone());
        Self {
            now,
            not_counted: ids.filter(|id| names.cost_of(id).is_none()).collect(),
            with_search: saving(&mut names, now, run),
        }
    }
}

fn saving(names: &mut Names, now: Cost, run: &Run) -> Option<Saving> {
    // An `expose` that is there is the user's choice, and the built-in server takes no default.
    let is_open = |entry: &&Entry| {
        let launch = entry.server().map(|server| &server.launch);
        !matches!(launch, None | Some(Launch::Memo { .. })) && entry.written.get("expose").is_none()
    };
    let open = run.config.entries.iter().filter(is_open);
    let ids = Vec::from_iter(open.map(|entry| entry.id.as_str()));
    let tokens = |id: &&str| names.cost_of(id).map(|cost| cost.estimated_tokens);
    let largest = ids.iter().copied().max_by_key(tokens)?;
    let (of_one, of_all) = (
        names.cost_with_search(&[largest]),
        names.cost_with_search(&ids),
    );
    let saved = |left: Cost| now.estimated_tokens.saturating_sub(left.estimated_tokens);
    let is_dominant = saved(of_one) * 100 >= saved(of_all) * DOMINANT_PERCENT;
    let (target, left) = match is_dominant && saved(of_one) >= MIN_SAVED_TOKENS {
        true => (largest, of_one),
        false => ("--all", of_all),
    };
    let is_in_project = run.config.in_project.contains(target);
    let change = (target, "expose=search");
    let command = set::command_for(change, &run.sources, &run.context.dirs, is_in_project)?;
    (saved(left) >= MIN_SAVED_TOKENS).then_some(Saving { command, left })
}

impl fmt::Display for CostReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let described = |cost: Cost| {
            let tools = counted(cost.tools, "tool");
            format!("{tools}, an estimated {} tokens", cost.estimated_tokens)
        };
        write!(
            out,
            "The gateway lists {} of the model's context",
            described(self.now)
        )?;
        match &self.not_counted[..] {
            [] => write!(out, ".")?,
            ids => write!(out, " (not counting {}).", ids.join(", "))?,
        }
        self.with_search
            .iter()
            .try_for_each(|Saving { command, left }| {
                let left = described(*left);
                write!(
                    out,
                    "\n`{command}` would leave {left}, and the model would search for the rest."
                )
            })
    }
}
