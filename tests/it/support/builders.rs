//! Short ways to write specs and steps.

use serde_json::{Value, json};

use super::{Era, Spec, Step, plain_tool};

impl Spec {
    pub fn of(era: Era) -> Self {
        Self {
            era,
            ..Self::default()
        }
    }

    /// Replaces the tools with plain ones of these names.
    pub fn with_tools(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.tools = names
            .into_iter()
            .map(|name| plain_tool(name.as_ref()))
            .collect();
        self
    }

    /// Adds a tool of any definition: a `Value`, or JSON text that is sent byte for byte.
    pub fn with_tool(mut self, definition: impl ToString) -> Self {
        self.tools.push(definition.to_string());
        self
    }

    pub fn with_prompt(mut self, name: &str) -> Self {
        self.prompts.push(json!({"name": name}).to_string());
        self
    }

    pub fn with_resource(mut self, name: &str, uri: &str) -> Self {
        self.resources
            .push(json!({"name": name, "uri": uri}).to_string());
        self
    }

    pub fn with_template(mut self, name: &str, template: &str) -> Self {
        self.templates
            .push(json!({"name": name, "uriTemplate": template}).to_string());
        self
    }

    pub fn with_instructions(mut self, text: &str) -> Self {
        self.instructions = Some(text.to_owned());
        self
    }

    pub fn with_capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = Some(capabilities);
        self
    }

    pub fn on_start(mut self, steps: impl Into<Vec<Step>>) -> Self {
        self.on_start = steps.into();
        self
    }

    /// `trigger` is a method, or the name of a tool or prompt.
    pub fn on(mut self, trigger: &str, steps: impl Into<Vec<Step>>) -> Self {
        self.on.insert(trigger.to_owned(), steps.into());
        self
    }

    pub fn on_end(mut self, steps: impl Into<Vec<Step>>) -> Self {
        self.on_end = steps.into();
        self
    }
}

impl Step {
    pub fn result(result: impl ToString) -> Self {
        Self::Result(result.to_string())
    }

    pub fn error(code: i32, message: &str) -> Self {
        Self::Error(json!({"code": code, "message": message}).to_string())
    }

    pub fn stdout(text: &str) -> Self {
        Self::Stdout(text.to_owned())
    }

    pub fn stderr(line: &str) -> Self {
        Self::Stderr(line.to_owned())
    }

    pub fn log(level: &str, text: &str) -> Self {
        Self::Log(level.to_owned(), text.to_owned())
    }

    pub fn updated(uri: &str) -> Self {
        Self::Updated(uri.to_owned())
    }

    pub fn list_changed(kind: &str) -> Self {
        Self::ListChanged(kind.to_owned())
    }

    pub fn wait_for(gate: &str) -> Self {
        Self::WaitFor(gate.to_owned())
    }

    pub fn open(gate: &str) -> Self {
        Self::Open(gate.to_owned())
    }

    pub fn ask(method: &str, params: Value) -> Self {
        Self::Ask(vec![(method.to_owned(), params)])
    }

    /// An elicitation of a `name`.
    pub fn elicit(message: &str) -> Self {
        let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        Self::ask(
            "elicitation/create",
            json!({"message": message, "requestedSchema": schema}),
        )
    }
}
