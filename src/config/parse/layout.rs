//! Where in a file the servers and the settings are.

use jsonc_parser::ast::{Object, ObjectProp};
use serde_json::{Value, json};

use super::keys::{TOOL_FILTER_KEYS, ignored, is_launchable, near_miss};
use super::sandbox_block::{SANDBOX_FLAG, SANDBOX_KEY, file_level_defaults};
use super::settings::SETTING_KEYS;
use super::syntax::to_value;

/// Where new entries of ours go.
pub const SECTION: &str = "mcpServers";
pub const SECTION_KEYS: [&str; 3] = [SECTION, "servers", "context_servers"];
/// opencode has its servers directly inside it, and VS Code's settings.json under `servers`.
const MCP_KEY: &str = "mcp";
pub const SETTINGS_KEY: &str = "trunkline";

#[derive(Default)]
pub struct Layout<'a> {
    /// The objects that hold entries. A pasted snippet easily makes a second.
    pub sections: Vec<&'a Object<'a>>,
    /// In file order, with any that repeat an id.
    pub members: Vec<&'a ObjectProp<'a>>,
    pub settings: Vec<Value>,
    pub warnings: Vec<String>,
}

impl<'a> Layout<'a> {
    pub fn of(root: &'a Object<'a>) -> Self {
        let mut layout = Self::default();
        let mut bare = Vec::new();
        for member in &root.properties {
            let key = member.name.as_str();
            if key == SETTINGS_KEY && !is_launchable(&to_value(&member.value)) {
                layout.settings.push(to_value(&member.value));
            } else if SECTION_KEYS.contains(&key) {
                layout.add_section(member);
            } else if is_launchable(&to_value(&member.value)) {
                bare.push(member);
            } else if key == SANDBOX_KEY && member.value.as_object().is_some() {
                let root = json!({key: to_value(&member.value)});
                (layout.settings).extend(file_level_defaults(&root, &mut layout.warnings));
            } else if key == MCP_KEY {
                layout.add_mcp(member);
            } else {
                layout.add_other(member);
            }
        }
        if layout.sections.is_empty() && !bare.is_empty() {
            let warning = "the servers are not inside \"mcpServers\", where hosts look for them";
            layout.warnings.push(warning.into());
            layout.sections.push(root);
            layout.members = bare;
        } else {
            layout.warnings.extend(bare.iter().map(|stray| {
                let id = stray.name.as_str();
                format!(
                    "\"{id}\" is ignored: it looks like a server, but is outside \"mcpServers\""
                )
            }));
        }
        layout
    }

    /// The one section of a file that is mostly about other things.
    pub fn of_section(root: &'a Object<'a>, key: &str) -> Self {
        let mut layout = Self::default();
        for member in root
            .properties
            .iter()
            .filter(|member| member.name.as_str() == key)
        {
            match key {
                MCP_KEY => layout.add_mcp(member),
                _ => layout.add_section(member),
            }
        }
        layout
    }

    fn add_mcp(&mut self, member: &'a ObjectProp<'a>) {
        let Some(object) = member.value.as_object() else {
            return;
        };
        let is_server = |entry: &&ObjectProp| {
            let value = to_value(&entry.value);
            is_launchable(&value) || value["enabled"].is_boolean()
        };
        // The inner section comes first, so that it is the one found to hold its entries.
        if let Some(inner) = object.get("servers").filter(|inner| !is_server(inner)) {
            self.add_section(inner);
        }
        if object.properties.iter().any(|entry| is_server(&entry)) {
            self.sections.push(object);
            self.members
                .extend(object.properties.iter().filter(is_server));
        }
    }

    fn add_section(&mut self, member: &'a ObjectProp<'a>) {
        if let Some(section) = member.value.as_object() {
            self.sections.push(section);
            // Strict JSON has no comments, so people write `"//": "a note"`.
            let is_note = |entry: &ObjectProp| {
                entry.name.as_str().starts_with(['/', '_', '$', '#'])
                    && entry.value.as_object().is_none()
            };
            let entries = section.properties.iter().filter(|entry| !is_note(entry));
            self.members.extend(entries);
        } else if member.value.as_null_keyword().is_none() {
            self.warnings.push(format!(
                "\"{}\" is ignored: it must be an object, as in {{\"NAME\": {{\"command\": \"…\"}}}}",
                member.name.as_str()
            ));
        }
    }

    fn add_other(&mut self, member: &'a ObjectProp<'a>) {
        let (key, inside) = (member.name.as_str(), member.value.as_object());
        let restricts = |ours: &str| key == ours || inside.is_some_and(|it| it.get(ours).is_some());
        if let Some(meant) = near_miss(key, &SECTION_KEYS) {
            // If it were ignored, one typo would stop every running server.
            let warning = format!("\"{key}\" should be spelled \"{meant}\"");
            self.warnings.push(warning);
            self.add_section(member);
        } else if let Some(meant) = near_miss(key, &[SETTINGS_KEY]) {
            self.warnings.push(ignored(key, meant));
        } else if SETTING_KEYS.contains(&key) {
            let warning = format!("\"{key}\" is ignored: it belongs inside \"{SETTINGS_KEY}\"");
            self.warnings.push(warning);
        } else if matches!(key, "command" | "url") {
            self.warnings.push(format!(
                "\"{key}\" is ignored: a server needs a name, as in {{\"mcpServers\": {{\"NAME\": {{\"{key}\": \"…\"}}}}}}"
            ));
        } else if ["disabled", SANDBOX_FLAG]
            .into_iter()
            .chain(TOOL_FILTER_KEYS)
            .any(restricts)
        {
            self.warnings.push(format!(
                "\"{key}\" is ignored: a server's keys belong in its entry, inside \"mcpServers\""
            ));
        }
    }

    pub fn section_of(&self, member: &ObjectProp) -> Option<&'a Object<'a>> {
        let mut sections = self.sections.iter().copied();
        sections
            .find(|section| (section.range.start..section.range.end).contains(&member.range.start))
    }

    /// Each id once, in its first place and with its last value, as the hosts read it.
    pub fn entries(&mut self) -> Vec<(String, Value)> {
        let mut entries = serde_json::Map::new();
        for member in &self.members {
            let id = member.name.as_str();
            if entries.insert(id.into(), to_value(&member.value)).is_some() {
                let warning = format!("\"{id}\" is defined more than once; the last one is used");
                self.warnings.push(warning);
            }
        }
        entries.into_iter().collect()
    }
}
