//! Changes one entry of a config file, ours or a host's, and leaves every other byte alone.

mod member_text;
mod members;
mod snippet;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use serde_json::{Value, json};

pub use self::member_text::MemberText;
use self::members::Comments;
pub use self::snippet::parse_snippet;
use super::Problem;
use super::parse::layout::Layout;
use super::parse::syntax;
use super::parse::text::{MAX_FILE_BYTES, read_text, too_large, without_bom};
use crate::files::{self, Dirs};

/// A file's text, which always parses.
#[derive(Clone)]
pub struct Document {
    path: PathBuf,
    /// None if there is no file yet.
    saved: Option<String>,
    text: String,
}

impl Document {
    /// Fails for a file that does not parse, so such a file is never overwritten.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Self::new(path, read_text(path)?)
    }

    fn new(path: &Path, saved: Option<String>) -> Result<Self, Problem> {
        let text = without_bom(saved.as_deref().unwrap_or_default()).to_owned();
        syntax::parse(&text, path.display())?;
        let path = path.to_owned();
        Ok(Self { path, saved, text })
    }

    /// Applies `change` to the file as it is now, under its lock. Returns the backup's path, if
    /// an existing file was changed.
    pub fn edit(
        dirs: &Dirs,
        path: &Path,
        change: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<Option<PathBuf>, Problem> {
        let unwritable = |error| {
            let cause = format!("cannot write {}: {error}", path.display());
            let hint = "check the permissions of the file and its folder, and the room on the disk";
            Problem::new("config-unwritable", cause, hint)
        };
        let _lock = files::lock(dirs, path).map_err(unwritable)?;
        let mut document = Self::open(path)?;
        change(&mut document)?;
        if !document.is_changed() {
            return Ok(None);
        }
        let saved = document.saved.as_deref().unwrap_or_default();
        let bom = saved.strip_suffix(without_bom(saved)).unwrap_or_default();
        let content = [bom, &document.text].concat();
        if content.len() > MAX_FILE_BYTES {
            return Err(too_large(path));
        }
        let backup = document.saved.is_some().then(|| files::backup(dirs, path));
        let backup = backup.transpose().map_err(unwritable)?;
        files::write_atomic(path, content.as_bytes()).map_err(unwritable)?;
        Ok(backup)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn before(&self) -> &str {
        without_bom(self.saved.as_deref().unwrap_or_default())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_changed(&self) -> bool {
        self.text != self.before()
    }

    pub fn entries(&self) -> Vec<(String, Value)> {
        self.root()
            .map_or(vec![], |root| Layout::of(&root).entries())
    }

    pub fn get(&self, id: &str) -> Option<Value> {
        self.with_entry(id, |_, entry| syntax::to_value(&entry.value))
    }

    /// The entry's text, with its comments.
    pub fn copy(&self, id: &str) -> Option<MemberText> {
        self.with_entry(id, |section, entry| {
            members::copy(&self.text, section, entry)
        })
    }

    /// Adds an entry at the end.
    pub fn append(&mut self, member_text: &MemberText, section: &str) -> Result<(), Problem> {
        self.ensure_section(section)?;
        let appended = self.root().and_then(|root| {
            let parent = named_section(&root, section).or(Layout::of(&root).sections.pop())?;
            Some(members::append(&self.text, parent, member_text))
        });
        appended.map_or(Ok(()), |text| self.commit(text))
    }

    /// Gives a file with no place for servers one named `section`.
    pub fn ensure_section(&mut self, section: &str) -> Result<(), Problem> {
        match self.root() {
            Some(root) if !Layout::of(&root).sections.is_empty() => Ok(()),
            _ => self.require_section(section),
        }
    }

    /// For a host's file: we read servers from other places too, and the host does not.
    pub fn require_section(&mut self, section: &str) -> Result<(), Problem> {
        let Some(root) = self.root() else {
            let newline = members::newline(&self.text);
            let comments = self.text.trim_end();
            let gap = if comments.is_empty() { "" } else { newline };
            self.commit(format!("{comments}{gap}{{{newline}}}{newline}"))?;
            return self.require_section(section);
        };
        if named_section(&root, section).is_some() {
            return Ok(());
        }
        let Some(old) = root.get(section) else {
            return self.commit(members::add(&self.text, &root, section, &json!({})));
        };
        if ![json!(null), json!([])].contains(&syntax::to_value(&old.value)) {
            let cause = format!("\"{section}\" in {} is not an object", self.path.display());
            let hint = format!("write it as \"{section}\": {{\"NAME\": {{\"command\": \"…\"}}}}");
            return Err(Problem::new("config-syntax", cause, hint));
        }
        self.commit(members::replace(&self.text, old, &json!({})))
    }

    /// Adds the entry, or gives it a new value in its old place.
    pub fn set(&mut self, id: &str, value: &Value, section: &str) -> Result<(), Problem> {
        if let Some(text) = self.with_entry(id, |_, old| members::replace(&self.text, old, value)) {
            return self.commit(text);
        }
        let member = MemberText::new(id, value, members::indent_unit(&self.text));
        self.append(&member, section)
    }

    /// Removes the entry, and leaves the comments around it.
    pub fn remove(&mut self, id: &str) -> Result<(), Problem> {
        self.remove_all(id, Comments::Keep)
    }

    /// Removes the entry together with the comments that [`Self::copy`] gives.
    pub fn cut(&mut self, id: &str) -> Result<(), Problem> {
        self.remove_all(id, Comments::Remove)
    }

    /// Sets one key of an entry, or with None removes it.
    pub fn set_key(&mut self, id: &str, key: &str, value: Option<&Value>) -> Result<(), Problem> {
        // A key that is written twice needs more than one round.
        while let Some(Some(text)) = self.with_entry(id, |_, entry| {
            let entry = entry.value.as_object()?;
            let old = (entry.properties.iter()).rfind(|member| member.name.as_str() == key);
            match (old, value) {
                (Some(old), Some(value)) if syntax::to_value(&old.value) == *value => None,
                (Some(old), Some(value)) => Some(members::replace(&self.text, old, value)),
                (None, Some(value)) => Some(members::add(&self.text, entry, key, value)),
                (_, None) => Some(members::remove(&self.text, entry, old?, Comments::Keep)),
            }
        }) {
            self.commit(text)?;
        }
        Ok(())
    }

    /// An earlier entry of the same id would otherwise take over.
    fn remove_all(&mut self, id: &str, mut comments: Comments) -> Result<(), Problem> {
        while let Some(text) = self.with_entry(id, |section, entry| {
            members::remove(&self.text, section, entry, comments)
        }) {
            self.commit(text)?;
            comments = Comments::Keep;
        }
        Ok(())
    }

    fn root(&self) -> Option<ast::Object<'_>> {
        syntax::parse(&self.text, "").ok().flatten()
    }

    /// Calls `visit` with the last entry of this id, and the object that holds it.
    fn with_entry<T>(
        &self,
        id: &str,
        visit: impl FnOnce(&ast::Object, &ast::ObjectProp) -> T,
    ) -> Option<T> {
        let root = self.root()?;
        let layout = Layout::of(&root);
        let entry = (layout.members.iter()).rfind(|entry| entry.name.as_str() == id)?;
        let holds_it = |section: &&&ast::Object| {
            (section.range.start..section.range.end).contains(&entry.range.start)
        };
        Some(visit(layout.sections.iter().find(holds_it)?, entry))
    }

    fn commit(&mut self, text: String) -> Result<(), Problem> {
        let path = self.path.display();
        syntax::parse(&text, format_args!("after this edit, {path}"))?;
        self.text = text;
        Ok(())
    }
}

fn named_section<'a>(root: &'a ast::Object<'a>, name: &str) -> Option<&'a ast::Object<'a>> {
    (root.properties.iter().rev())
        .filter(|member| member.name.as_str() == name)
        .find_map(|member| member.value.as_object())
}
