//! Merges the servers' instructions, and fits them to what a host keeps.

const SEPARATOR: &str = "\n\n";
const CUT_MARK: char = '…';
const CUT_NOTICE: &str = "Sections that end in … are cut. trunkline_status has them whole.";

/// One server's instructions.
pub struct Section<'a> {
    /// Its prefix, or its id if it has none.
    pub name: &'a str,
    pub is_prefix: bool,
    pub text: &'a str,
}

impl Section<'_> {
    /// Under a heading that says what the server's names begin with.
    pub fn whole(&self) -> String {
        let Self { name, text, .. } = self;
        match self.is_prefix {
            true => format!("## {name} (its tools and prompts are named {name}_<name>)\n\n{text}"),
            false => format!("## {name}\n\n{text}"),
        }
    }
}

pub struct Instructions<'a>(pub(super) Vec<Section<'a>>);

impl Instructions<'_> {
    pub fn whole(&self) -> String {
        Vec::from_iter(self.0.iter().map(Section::whole)).join(SEPARATOR)
    }

    /// `None` if the whole fits. Otherwise each server gets an equal share of `limit` characters,
    /// and what a short one leaves goes to the others.
    pub fn cut_to(&self, limit: usize) -> Option<String> {
        if length(&self.whole()) <= limit {
            return None;
        }
        let briefly = |section: &Section<'_>| format!("## {}\n{}", section.name, section.text);
        let mut sections = Vec::from_iter(self.0.iter().map(briefly));
        let mut shortest_first = Vec::from_iter(&mut sections);
        shortest_first.sort_by_cached_key(|section| length(section));
        let mut left = limit.saturating_sub(length(CUT_NOTICE));
        for (waiting, section) in (1..=self.0.len()).rev().zip(shortest_first) {
            truncate(section, (left / waiting).saturating_sub(SEPARATOR.len()));
            left = left.saturating_sub(length(section) + SEPARATOR.len());
        }
        sections.retain(|section| !section.is_empty());
        sections.insert(0, CUT_NOTICE.to_owned());
        Some(sections.join(SEPARATOR))
    }
}

/// As JavaScript hosts count.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn truncate(text: &mut String, limit: usize) {
    if length(text) > limit {
        let mut used = CUT_MARK.len_utf16();
        let end = text.find(|letter: char| {
            used += letter.len_utf16();
            used > limit
        });
        text.truncate(end.unwrap_or_default());
        text.extend((limit > 0).then_some(CUT_MARK));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<'a>(texts: &'a [String]) -> Instructions<'a> {
        let section = |text: &'a String| Section {
            name: "s",
            is_prefix: true,
            text,
        };
        Instructions(texts.iter().map(section).collect())
    }

    #[test]
    fn a_short_section_stays_whole_and_the_long_ones_share_the_rest() {
        let texts = ["甲".repeat(900), "short".into(), "😀".repeat(900)];
        assert_eq!(of(&texts).cut_to(3000), None);
        let cut = of(&texts).cut_to(1000).unwrap();
        assert!((995..=1000).contains(&length(&cut)) && cut.contains("## s\nshort\n"));
        let [first, last] = ['甲', '😀'].map(|own| cut.matches(own).count() * own.len_utf16());
        assert!(first.abs_diff(last) <= 2, "{first} and {last}");
    }

    #[test]
    fn any_number_of_sections_fits() {
        for count in [1, 2, 30, 500, 2000] {
            let texts = vec!["word ".repeat(500); count];
            assert!(length(&of(&texts).cut_to(2048).unwrap()) <= 2048, "{count}");
        }
    }
}
