//! Copies entries from one document to another, and removes them. It takes many at once, because
//! each edit parses the whole text.

use std::collections::{HashMap, HashSet};

use jsonc_parser::ast::{Object, ObjectProp};
use serde_json::Value;

use super::member_text::MemberText;
use super::members::{self, Edit};
use super::{Document, toml};
use crate::config::{Problem, SECTION};
use crate::known_hosts::Syntax;

/// What happens to the comments above and beside an entry that is removed.
#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    Keep,
    Remove,
}

impl Document {
    /// Adds another file's entries with these values, and with their comments if this file can hold any.
    pub fn copy_from(
        &mut self,
        source: &Self,
        entries: &[(&str, &Value)],
        section: &str,
    ) -> Result<(), Problem> {
        if entries.is_empty() {
            return Ok(());
        }
        let (mut texts, mut comments) = (source.member_texts(), source.comments());
        if matches!(self.syntax(), Syntax::StrictJson | Syntax::Json) {
            (texts, comments) = Default::default();
        }
        let mut comments_of = |id: &str| comments.remove(id).unwrap_or_default();
        if self.toml_section().is_some() {
            let tables = entries
                .iter()
                .map(|&(id, value)| (id, value, comments_of(id)));
            return self.commit(toml::append(&self.text, section, &Vec::from_iter(tables)));
        }
        let unit = members::indent_unit(&self.text);
        let new = entries.iter().map(|&(id, value)| match texts.remove(id) {
            Some(member) => self.updated(member, id, value, unit),
            None => Ok(MemberText::new(id, value, unit).below(&comments_of(id))),
        });
        self.append(&new.collect::<Result<Vec<_>, _>>()?, section)
    }

    /// Removes the entry, and leaves the comments around it.
    pub fn remove(&mut self, id: &str) -> Result<(), Problem> {
        self.remove_all(&[id], Comments::Keep)
    }

    /// Removes the entries together with the comments that [`Self::copy_from`] carries.
    pub fn cut(&mut self, ids: &[&str]) -> Result<(), Problem> {
        self.remove_all(ids, Comments::Remove)
    }

    /// Earlier entries of the same ids go too, as they would otherwise take over.
    fn remove_all(&mut self, ids: &[&str], comments: Comments) -> Result<(), Problem> {
        if let Some(section) = self.toml_section() {
            return self.commit(toml::remove(&self.text, section, ids, comments));
        }
        let ids: HashSet<&str> = ids.iter().copied().collect();
        if comments == Comments::Remove {
            // Only the entry in use has had its comments copied.
            let mut left = ids.clone();
            self.edit_entries(
                |text, section, entry| match left.remove(entry.name.as_str()) {
                    true => members::comment_removal(text, section, entry).into(),
                    false => Vec::new(),
                },
            )?;
        }
        // Two neighbours share a comma, so each round takes every other one.
        loop {
            let mut is_removed = false;
            let has_changed = self.edit_entries(|text, section, entry| {
                is_removed = !is_removed && ids.contains(entry.name.as_str());
                match is_removed {
                    true => members::removal(text, section, entry),
                    false => Vec::new(),
                }
            })?;
            if !has_changed {
                return Ok(());
            }
        }
    }

    /// Asks for the edits of each JSON entry, from the last to the first. Returns whether there were any.
    fn edit_entries(
        &mut self,
        mut edits_of: impl FnMut(&str, &Object, &ObjectProp) -> Vec<Edit>,
    ) -> Result<bool, Problem> {
        let edits = self.root().map_or(Vec::new(), |root| {
            let layout = self.layout(&root);
            let entries = layout.members.iter().rev();
            let each = entries
                .filter_map(|entry| Some(edits_of(&self.text, layout.section_of(entry)?, entry)));
            each.flatten().collect()
        });
        let has_changed = !edits.is_empty();
        self.commit(members::splice(&self.text, edits))?;
        Ok(has_changed)
    }

    /// Each JSON entry's text, with its comments.
    pub(super) fn member_texts(&self) -> HashMap<String, MemberText> {
        let Some(root) = self.root() else {
            return HashMap::new();
        };
        let layout = self.layout(&root);
        let text_of = |member: &&ObjectProp| {
            let text = members::copy(&self.text, layout.section_of(member)?, member);
            Some((member.name.as_str().to_owned(), text))
        };
        layout.members.iter().filter_map(text_of).collect()
    }

    /// The lines of each entry's comments, without their marks.
    fn comments(&self) -> HashMap<String, Vec<String>> {
        match self.toml_section() {
            Some(section) => toml::comments(&self.text, section),
            None => (self.member_texts().into_iter())
                .map(|(id, member)| (id, member.comments()))
                .collect(),
        }
    }

    /// The member after [`Self::update`], which is made in a document of its own.
    fn updated(
        &self,
        member: MemberText,
        id: &str,
        value: &Value,
        unit: &str,
    ) -> Result<MemberText, Problem> {
        let empty = format!("{{\n{unit}\"{SECTION}\": {{\n{unit}}}\n}}");
        let mut alone = Self::new(None, &self.path, Some(empty))?;
        alone.append(std::slice::from_ref(&member), SECTION)?;
        alone.update(id, value)?;
        Ok(alone.member_texts().remove(id).unwrap_or(member))
    }
}
