//! Changes one entry of a config file, ours or a host's, and leaves every other byte alone.

mod disk;
mod lock_folder;
mod member_text;
mod members;
mod nested;
mod snippet;
mod strict;
mod strings;
#[cfg(test)]
mod tests;
mod toml;
mod transfer;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use serde_json::{Map, Value, json};

use self::member_text::MemberText;
pub use self::snippet::parse_snippet;
pub use self::strings::{Rewrite, rewrite_strings, rewrite_value};
use super::Problem;
use super::parse::layout::Layout;
use super::parse::syntax;
use super::parse::text::without_bom;
use crate::files;
use crate::known_hosts::{Files, Syntax};

/// A file's text, which always parses.
#[derive(Clone)]
pub struct Document {
    path: PathBuf,
    /// None for a file of ours.
    host: Option<&'static Files>,
    /// The keys of the object that stands for the whole file, after [`Self::narrow`].
    within: Vec<String>,
    /// None if there is no file yet.
    saved: Option<String>,
    bom: String,
    text: String,
}

impl Document {
    /// `saved` is the file's content, if there is a file.
    pub fn new(
        host: Option<&'static Files>,
        path: &Path,
        saved: Option<String>,
    ) -> Result<Self, Problem> {
        let whole = saved.as_deref().unwrap_or_default();
        let text = without_bom(whole).to_owned();
        let bom = whole[..whole.len() - text.len()].to_owned();
        let document = Self {
            path: path.to_owned(),
            host,
            within: Vec::new(),
            saved,
            bom,
            text,
        };
        document.check(&document.text, path.display())?;
        Ok(document)
    }

    /// From now on, works on the part that a host's user file has for this project.
    pub fn narrow(&mut self, projects_key: &str, project: &Path) -> Result<(), Problem> {
        let (root, project) = (self.value(), files::resolve(project));
        let mut projects = root[projects_key].as_object().into_iter().flatten();
        let found = projects
            .find(|(folder, part)| part.is_object() && files::resolve(folder.as_ref()) == project);
        let (folder, _) = found.ok_or_else(|| {
            let cause = format!(
                "{} has no part for {}",
                self.path.display(),
                project.display()
            );
            Problem::new(
                "config-missing",
                cause,
                "start the host in that folder once",
            )
        })?;
        self.within = vec![projects_key.into(), folder.clone()];
        Ok(())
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

    /// [`Self::before`] and [`Self::text`] with `…` for what each comment says.
    pub fn with_comments_elided(&self) -> [String; 2] {
        [self.before(), self.text()].map(|text| {
            let (comments, mark) = match self.toml_section() {
                Some(_) => (Vec::from_iter(toml::all_comments(text)), "# …"),
                None => (Vec::from_iter(strict::comments(text)), "/* … */"),
            };
            let edits = comments
                .into_iter()
                .map(|comment| (comment, mark.to_owned()));
            members::splice(text, edits.collect())
        })
    }

    pub fn is_changed(&self) -> bool {
        let saved = self.saved.as_deref().unwrap_or_default();
        saved.strip_prefix(&self.bom) != Some(&self.text)
    }

    /// The whole file, with whatever else than servers it holds.
    pub fn value(&self) -> Value {
        match self.toml_section() {
            Some(_) => toml::root(&self.text),
            None => (self.root()).map_or(Value::Null, |root| {
                syntax::to_value(&ast::Value::Object(root))
            }),
        }
    }

    pub fn entries(&self) -> Vec<(String, Value)> {
        if let Some(section) = self.toml_section() {
            let servers = self.value()[section].as_object().cloned();
            return servers.into_iter().flatten().collect();
        }
        (self.root()).map_or(vec![], |root| self.layout(&root).entries())
    }

    pub fn get(&self, id: &str) -> Option<Value> {
        if let Some(section) = self.toml_section() {
            return self.value()[section].get(id).cloned();
        }
        self.with_entry(id, |_, entry| syntax::to_value(&entry.value))
    }

    /// Gives an entry this value, and leaves the text of the keys that stay the same.
    pub fn update(&mut self, id: &str, value: &Value) -> Result<(), Problem> {
        let old = self.get(id).unwrap_or_default();
        let objects = [value, &old].into_iter().filter_map(Value::as_object);
        let mut keys = objects.flat_map(Map::keys);
        keys.try_for_each(|key| self.set_key(id, key, value.get(key)))
    }

    /// Takes out what the host would refuse: comments, trailing commas or a byte order mark.
    pub fn conform(&mut self) {
        if self.syntax() == Syntax::StrictJson {
            self.text = strict::without_comments(&self.text);
        }
        if matches!(self.syntax(), Syntax::StrictJson | Syntax::JsonWithComments) {
            self.text = strict::without_trailing_commas(&self.text);
            self.bom.clear();
        }
    }

    /// Adds entries at the end.
    fn append(&mut self, new: &[MemberText], section: &str) -> Result<(), Problem> {
        self.ensure_section(section)?;
        let appended = self.root().and_then(|root| {
            let parent = named_section(&root, section).or(self.layout(&root).sections.pop())?;
            Some(members::append(&self.text, parent, new))
        });
        appended.map_or(Ok(()), |text| self.commit(text))
    }

    /// Gives a file with no place for servers one named `section`.
    pub fn ensure_section(&mut self, section: &str) -> Result<(), Problem> {
        match self.root() {
            Some(root) if !self.layout(&root).sections.is_empty() => Ok(()),
            _ => self.require_section(section),
        }
    }

    /// For a host's file: we read servers from other places too, and the host does not.
    pub fn require_section(&mut self, section: &str) -> Result<(), Problem> {
        if self.toml_section().is_some() {
            return Ok(());
        }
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
        if self.toml_section().is_some() {
            return match self.get(id) {
                Some(_) => self.update(id, value),
                None => self.commit(toml::append(&self.text, section, &[(id, value, vec![])])),
            };
        }
        if let Some(text) = self.with_entry(id, |_, old| members::replace(&self.text, old, value)) {
            return self.commit(text);
        }
        let member = MemberText::new(id, value, members::indent_unit(&self.text));
        self.append(&[member], section)
    }

    /// Sets one key of an entry, or with None removes it.
    pub fn set_key(&mut self, id: &str, key: &str, value: Option<&Value>) -> Result<(), Problem> {
        if let Some(section) = self.toml_section() {
            return match self.get(id).is_none_or(|entry| entry.get(key) == value) {
                true => Ok(()),
                false => self.commit(toml::set_key(&self.text, section, id, key, value)),
            };
        }
        self.set_path(Some(id), &[key], value)
    }

    fn syntax(&self) -> Syntax {
        self.host.map(|host| host.syntax).unwrap_or_default()
    }

    /// None for a JSON file.
    fn toml_section(&self) -> Option<&'static str> {
        let host = self.host.filter(|host| host.syntax == Syntax::Toml);
        host.map(|host| host.section)
    }

    fn root(&self) -> Option<ast::Object<'_>> {
        let text = self.toml_section().is_none().then_some(&self.text)?;
        let root = syntax::parse(text, "").ok()??;
        self.within.iter().try_fold(root, |object, key| {
            match object
                .properties
                .into_iter()
                .rfind(|member| member.name.as_str() == key)?
                .value
            {
                ast::Value::Object(inner) => Some(inner),
                _ => None,
            }
        })
    }

    /// Among a host's other settings, whatever has a `command` or a `url` is no stray server.
    fn layout<'a>(&self, root: &'a ast::Object<'a>) -> Layout<'a> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        match self.host.filter(|_| !name.contains("mcp")) {
            Some(host) => Layout::of_section(root, host.section),
            None => Layout::of(root),
        }
    }

    /// Calls `visit` with the last entry of this id, and the object that holds it.
    fn with_entry<T>(
        &self,
        id: &str,
        visit: impl FnOnce(&ast::Object, &ast::ObjectProp) -> T,
    ) -> Option<T> {
        let root = self.root()?;
        let layout = self.layout(&root);
        let entry = (layout.members.iter()).rfind(|entry| entry.name.as_str() == id)?;
        Some(visit(layout.section_of(entry)?, entry))
    }

    fn commit(&mut self, text: String) -> Result<(), Problem> {
        let path = self.path.display();
        self.check(&text, format_args!("after this edit, {path}"))?;
        self.text = text;
        Ok(())
    }

    fn check(&self, text: &str, name: impl Display) -> Result<(), Problem> {
        match self.toml_section() {
            Some(section) => toml::check(text, section, name),
            None => syntax::parse(text, name).map(drop),
        }
    }
}

fn named_section<'a>(root: &'a ast::Object<'a>, name: &str) -> Option<&'a ast::Object<'a>> {
    (root.properties.iter().rev())
        .filter(|member| member.name.as_str() == name)
        .find_map(|member| member.value.as_object())
}
