//! What listed tools and instructions take of a model's context.

use serde::Serialize;

use super::{Catalog, Kind, ServerKey};

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub tools: usize,
    pub estimated_tokens: usize,
}

impl Cost {
    /// Of one server's listed tools and its instructions.
    pub fn of_server(catalog: &Catalog, key: ServerKey) -> Self {
        let instructions = catalog.instructions_of(key).map(|own| own.whole());
        let mut cost = Self {
            tools: 0,
            estimated_tokens: estimated_tokens(&instructions.unwrap_or_default()),
        };
        let tools = catalog.shown(key, Kind::Tools).into_iter();
        (tools.filter(|tool| tool.listed)).for_each(|tool| cost.add_tool(&tool.definition));
        cost
    }

    pub fn add_tool(&mut self, definition: &str) {
        self.tools += 1;
        self.estimated_tokens += estimated_tokens(definition);
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, one| Self {
            tools: sum.tools + one.tools,
            estimated_tokens: sum.estimated_tokens + one.estimated_tokens,
        })
    }
}

/// Tokenizers differ. As a rule of thumb a token is four characters of ASCII, or one of Chinese.
pub fn estimated_tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + text.chars().count() - ascii
}
