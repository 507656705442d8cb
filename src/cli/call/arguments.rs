//! From words on a command line to a JSON object, with each value typed as the schema says.

use indexmap::{IndexMap, IndexSet};

use crate::config::{describe_sign, explain_json_error, plain_sign};
use crate::diagnose::Diagnosis;
use crate::wire::{Json, compact, quote};

/// A schema may refer to itself.
const MAX_DEPTH: usize = 6;
const MAX_SCHEMAS_PER_LEVEL: usize = 64;

/// The arguments as they were given, checked before any server is launched.
pub enum RawArguments {
    Object(String),
    /// Each key with its values: a key may be repeated to make an array.
    Pairs(IndexMap<String, Vec<String>>),
}

impl RawArguments {
    pub fn parse(words: &[String]) -> Result<Self, Diagnosis> {
        match words {
            [only] if only == "-" => match std::io::read_to_string(std::io::stdin()) {
                Ok(text) => Self::object(&text),
                Err(error) => Err(usage(format!("cannot read the arguments: {error}"))),
            },
            [only] if only.trim_start().starts_with(['{', '｛']) => Self::object(only),
            _ => {
                let mut pairs = IndexMap::<String, Vec<String>>::new();
                for word in words {
                    let pair = word.split_once('=').filter(|(key, _)| !key.is_empty());
                    let why = || with_sign(format!("{word:?} is not key=value"), word);
                    let (key, value) = pair.ok_or_else(why)?;
                    pairs.entry(key.into()).or_default().push(value.into());
                }
                Ok(Self::Pairs(pairs))
            }
        }
    }

    pub fn object(text: &str) -> Result<Self, Diagnosis> {
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<&serde_json::value::RawValue>(text) {
            Ok(value) if value.get().starts_with('{') => {
                Ok(Self::Object(compact(value.get()).into_owned()))
            }
            Ok(_) => Err(usage("the arguments are not a JSON object")),
            Err(error) => Err(invalid_json("the arguments are", text, &error)),
        }
    }

    /// The JSON object for a tool with this `inputSchema`.
    pub fn typed(&self, schema: Json<'_>) -> Result<String, Diagnosis> {
        let pairs = match self {
            Self::Object(object) => return Ok(object.clone()),
            Self::Pairs(pairs) => pairs,
        };
        let mut members = Vec::new();
        for (key, values) in pairs {
            check_key(key, schema)?;
            let property = schema
                .at(&["properties", key])
                .or(schema.get("additionalProperties"));
            let allowed = AllowedTypes::of(property, schema);
            for value in values {
                allowed.check_json(key, value)?;
            }
            let Some(value) = allowed.read_all(values) else {
                let but = match values.as_slice() {
                    [value] => format!("not {value:?}"),
                    _ => format!("but is given {} times", values.len()),
                };
                let types = allowed.described();
                let cause = format!("`{key}` takes {types}, {but}");
                return Err(match values.as_slice() {
                    [value] if Json::parse(value).is_none() => with_sign(cause, value),
                    _ => usage(cause),
                });
            };
            members.push(format!("{}:{value}", quote(key)));
        }
        Ok(format!("{{{}}}", members.join(",")))
    }
}

fn usage(cause: impl Into<String>) -> Diagnosis {
    let hint = "write key=value (with quotes around a value that has spaces), or one JSON object, or - to read one from stdin";
    Diagnosis::usage(cause, hint)
}

/// Names the first look-alike sign in a word that has been refused, if it has one.
fn with_sign(cause: String, word: &str) -> Diagnosis {
    let Some((sign, (what, hint))) = word.chars().find_map(|it| Some((it, describe_sign(it)?)))
    else {
        return usage(cause);
    };
    let mut why = usage(format!("{cause}: {what}"));
    // Outside JSON, a plain colon or comma would be no better.
    if !matches!(plain_sign(sign), Some(':' | ',')) {
        why.hint = hint;
    }
    why
}

fn invalid_json(subject: &str, text: &str, error: &serde_json::Error) -> Diagnosis {
    let (cause, hint) = explain_json_error(text, error);
    let mut why = usage(format!("{subject} not valid JSON: {cause}"));
    why.hint = hint.unwrap_or(why.hint);
    why
}

/// In `url：a?b=c`, the `=` of the value has been taken for the one after the key.
fn check_key(key: &str, schema: Json<'_>) -> Result<(), Diagnosis> {
    let is_known = |key: &str| schema.at(&["properties", key]).is_some();
    match !is_known(key) && key.split(|sign| plain_sign(sign).is_some()).any(is_known) {
        true => Err(with_sign(format!("`{key}` is not a known argument"), key)),
        false => Ok(()),
    }
}

/// The schema of a prompt's arguments, which are all strings.
pub fn schema_of_prompt(prompt: Json<'_>) -> String {
    let arguments = || prompt.items_of("arguments");
    let names = |argument: Json<'_>| argument.get("name").map(|name| name.to_string());
    let properties: Vec<_> = arguments()
        .filter_map(names)
        .map(|name| name + r#":{"type":"string"}"#)
        .collect();
    let required: Vec<_> = arguments()
        .filter(|argument| argument.get("required").is_some_and(Json::is_true))
        .filter_map(names)
        .collect();
    let (properties, required) = (properties.join(","), required.join(","));
    format!(
        r#"{{"properties":{{{properties}}},"required":[{required}],"additionalProperties":{{"type":"string"}}}}"#
    )
}

/// Missing and unknown keys. They are only warned of, since the server decides what it accepts.
pub fn key_warnings(arguments: &str, schema: Json<'_>) -> Option<String> {
    let arguments = Json::parse(arguments)?;
    let properties = schema.get("properties").unwrap_or(Json::EMPTY_OBJECT);
    let missing = schema
        .items_of("required")
        .filter_map(Json::as_str)
        .filter(|key| arguments.get(key).is_none())
        .map(|key| format!("`{key}` is required"));
    let keys = arguments.members().filter_map(|(key, _)| key.as_str());
    let unknown = keys
        .filter(|key| properties.get(key).is_none())
        .map(|key| format!("`{key}` is not a known argument"));
    let key_warnings: Vec<_> = missing.chain(unknown).collect();
    let takes = properties.members().filter_map(|(key, property)| {
        let allowed = AllowedTypes::of(Some(property), schema);
        Some(format!("{} ({})", key.as_str()?, allowed.described()))
    });
    let takes: Vec<_> = takes.collect();
    (!key_warnings.is_empty() && !takes.is_empty())
        .then(|| format!("{}; it takes {}", key_warnings.join(", "), takes.join(", ")))
}

/// The types that a value may have. None at all means any.
struct AllowedTypes<'a> {
    types: IndexSet<String>,
    items: Option<Json<'a>>,
    root: Json<'a>,
}

impl<'a> AllowedTypes<'a> {
    fn of(schema: Option<Json<'a>>, root: Json<'a>) -> Self {
        let mut allowed = Self {
            types: IndexSet::new(),
            items: None,
            root,
        };
        let mut level = Vec::from_iter(schema);
        for _ in 0..MAX_DEPTH {
            let schemas = level.into_iter().take(MAX_SCHEMAS_PER_LEVEL);
            level = schemas.flat_map(|one| allowed.add_schema(one)).collect();
        }
        allowed
    }

    /// Returns the schemas that this one defers to.
    fn add_schema(&mut self, schema: Json<'a>) -> Vec<Json<'a>> {
        let each = |key| schema.items_of(key);
        let named = schema
            .get("type")
            .into_iter()
            .chain(each("type"))
            .filter_map(Json::as_str);
        let listed = each("enum")
            .chain(schema.get("const"))
            .filter(|_| schema.get("type").is_none());
        self.types.extend(named.map(String::from));
        self.types.extend(listed.map(type_of).map(String::from));
        self.items = self.items.or(schema.get("items"));
        let resolve = |path: &str| {
            self.root
                .at(&Vec::from_iter(path.strip_prefix("#/")?.split('/')))
        };
        let target = schema.text("$ref").as_deref().and_then(resolve);
        let alternatives = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(each);
        alternatives.chain(target).collect()
    }

    fn described(&self) -> String {
        match self.types.is_empty() {
            true => "any value".to_owned(),
            false => Vec::from_iter(self.types.clone()).join(" or "),
        }
    }

    /// Refuses an array or object that only look-alike signs keep from being JSON, unless the value
    /// may be text. `[“a”，“b”]` would pass as an array of one string.
    fn check_json(&self, key: &str, word: &str) -> Result<(), Diagnosis> {
        let may_be_text = self.types.is_empty() || self.types.contains("string");
        let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(word) else {
            return Ok(());
        };
        let plain = String::from_iter(word.chars().map(|sign| plain_sign(sign).unwrap_or(sign)));
        match !may_be_text && word.starts_with(['[', '{']) && Json::parse(&plain).is_some() {
            true => Err(invalid_json(&format!("`{key}` is"), word, &error)),
            false => Ok(()),
        }
    }

    fn read_all(&self, words: &[String]) -> Option<String> {
        if let [word] = words
            && let Some(value) = self.read(word)
        {
            return Some(value);
        }
        let item = Self::of(self.items, self.root);
        let is_list = self.types.contains("array") || self.types.is_empty();
        let values: Option<Vec<_>> = words
            .iter()
            .map(|word| item.read(word).filter(|_| is_list))
            .collect();
        Some(format!("[{}]", values?.join(",")))
    }

    /// A number keeps its spelling, so that a long id loses no digits.
    fn read(&self, word: &str) -> Option<String> {
        let fits = |value: &Json<'_>| match type_of(*value) {
            _ if self.types.is_empty() => true,
            "string" => false,
            "integer" => self.types.contains("integer") || self.types.contains("number"),
            other => self.types.contains(other),
        };
        let as_json = Json::parse(word)
            .filter(fits)
            .map(|value| compact(value.raw()).into_owned());
        as_json.or_else(|| {
            (self.types.is_empty() || self.types.contains("string")).then(|| quote(word))
        })
    }
}

fn type_of(value: Json<'_>) -> &'static str {
    match value.raw() {
        "true" | "false" => "boolean",
        "null" => "null",
        _ if value.is_string() => "string",
        _ if value.is_object() => "object",
        _ if value.is_array() => "array",
        number if number.contains(['.', 'e', 'E']) => "number",
        _ => "integer",
    }
}
