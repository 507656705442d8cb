//! One `KEY=VALUE` of `set` and `add --set`: typed by the config's schema, checked, and written.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::cli::Outcome;
use crate::cli::call::RawArguments;
use crate::config::{self, DEFAULTS_KEY, Document, PATH_KEYS, Problem, SETTINGS_KEY};
use crate::diagnose::Diagnosis;
use crate::wire::Json;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../../docs/config.schema.json");
    text.parse().expect("the schema is valid JSON")
});

#[derive(Clone)]
pub struct Change {
    /// In our spelling: a key, and perhaps a member of it.
    pub path: Vec<String>,
    /// None removes it.
    pub value: Option<Value>,
}

impl Change {
    /// A key that is repeated makes a list.
    pub fn parse(assignments: &[String]) -> Outcome<Vec<Self>> {
        let mut pairs = IndexMap::<&str, Vec<&str>>::new();
        for word in assignments {
            // The word is not repeated: it may be a secret whose key is missing.
            let hint =
                "write it like lazy=true or env.NAME=VALUE; `set` removes a key with --unset KEY";
            let pair = word.split_once('=');
            let (key, value) =
                pair.ok_or_else(|| Diagnosis::usage("each change needs KEY=VALUE", hint))?;
            pairs.entry(key).or_default().push(value);
        }
        let typed = pairs.iter().map(|(key, words)| Self::typed(key, words));
        typed.collect()
    }

    /// Takes an unknown key too, if `written` has it, so that a misspelt one can be removed.
    pub fn removal(key: &str, written: &Value) -> Outcome<Self> {
        let path = match locate(key) {
            Ok((path, _)) => path,
            Err(_) if written.get(key).is_some() => vec![key.to_owned()],
            Err(unknown) => return Err(unknown),
        };
        Ok(Self { path, value: None })
    }

    fn typed(key: &str, words: &[&str]) -> Outcome<Self> {
        let (path, rule) = locate(key)?;
        let key = path.join(".");
        let refuse = |takes: &str| {
            let example = rule["examples"].get(0).or(rule.get("default"));
            let hint = match (&rule["type"], example) {
                (kind, _) if kind == "object" => format!("set one member, as in {key}.NAME=…"),
                (kind, _) if kind == "array" => {
                    format!("write {key}=one {key}=two, or a JSON list in quotes")
                }
                (_, Some(example)) => format!("write it like {key}={example}"),
                (_, None) => "docs/configuration.md describes each key".to_owned(),
            };
            Diagnosis::usage(takes, hint)
        };
        let mut words = words.to_vec();
        // `confirm` is a flag or a list.
        let is_flag = matches!(words[..], ["true" | "false"]);
        let rule = rule["anyOf"]
            .get(usize::from(!is_flag))
            .filter(|_| key == "confirm")
            .unwrap_or(rule);
        let is_bracketed = |word: &str| word.starts_with('[') && word.ends_with(']');
        let takes_globs = key.ends_with("Tools") || key == "watch" || key == "confirm";
        match words[..] {
            _ if rule["type"] != "array" => {}
            [""] => words = vec!["[]"],
            [word] if word.parse::<Value>().is_ok_and(|list| list.is_array()) => {}
            [word] if is_bracketed(word) => {
                return Err(refuse(&format!("the list for `{key}` is not valid JSON")));
            }
            // As globs, these would match no file.
            ["false"] if key == "watch" => words = vec!["[]"],
            ["true"] if key == "watch" => return Err(refuse("`watch` takes globs, as in *.py")),
            _ if takes_globs => words = words.into_iter().flat_map(globs_in).collect(),
            _ => {}
        }
        if words.is_empty() {
            return Err(refuse(&format!("`{key}` is given no pattern")));
        }
        let schema =
            json!({"properties": {&key: as_text(rule)}, "definitions": SCHEMA["definitions"]});
        let schema = schema.to_string();
        let pairs = Vec::from_iter(words.iter().map(|word| format!("{key}={word}")));
        let typed = RawArguments::parse(&pairs)?
            .typed(Json::parse(&schema).unwrap_or(Json::EMPTY_OBJECT))
            .map_err(|why| refuse(why.cause.split(", not ").next().unwrap_or_default()))?;
        let mut value = typed
            .parse::<Value>()
            .map_err(|error| refuse(&error.to_string()))?[&key]
            .take();
        // It was typed in this folder, and the config would take it from its own.
        if let Some(path) = value.as_str().filter(|path| config::is_relative(path))
            && PATH_KEYS.contains(&key.as_str())
            && let Ok(path) = std::path::absolute(path)
        {
            value = path.to_string_lossy().into();
        }
        Ok(Self {
            path,
            value: Some(value),
        })
    }

    pub fn key(&self) -> &str {
        &self.path[0]
    }

    pub fn name(&self) -> String {
        self.path.join(".")
    }

    /// Its value in an entry that is in our spelling.
    pub fn value_in<'a>(&self, entry: &'a Value) -> &'a Value {
        self.path.iter().fold(entry, |value, key| &value[key])
    }

    /// Changes the entry of this id, or with None the defaults. Another host's spelling of the key stays.
    pub fn write(&self, document: &mut Document, id: Option<&str>) -> Result<(), Problem> {
        let top: &[&str] = id.map_or(&[SETTINGS_KEY, DEFAULTS_KEY], |_| &[]);
        let written = written(document, id);
        let (mut path, mut inside, mut parent) = (top.to_vec(), &written, "");
        for (depth, ours) in self.path.iter().enumerate() {
            let spellings = config::spellings_in(inside, parent, ours);
            let (theirs, others) = spellings
                .split_first()
                .map_or((ours.as_str(), &[][..]), |(first, rest)| (*first, rest));
            for other in others.iter().filter(|_| depth + 1 == self.path.len()) {
                document.set_path(id, &[&path[..], &[*other]].concat(), None)?;
            }
            path.push(theirs);
            (inside, parent) = (&inside[theirs], ours);
        }
        if self.key() == "disabled" {
            document.set_path(id, &[top, &["enabled"]].concat(), None)?;
        }
        document.set_path(id, &path, self.value.as_ref())?;
        if self.path.len() > 1 && self::written(document, id)[path[top.len()]] == json!({}) {
            document.set_path(id, &path[..=top.len()], None)?;
        }
        Ok(())
    }
}

/// The entry of this id in one file, or with None that file's defaults.
pub fn written(document: &Document, id: Option<&str>) -> Value {
    match id {
        Some(id) => document.get(id).unwrap_or_default(),
        None => document.value()[SETTINGS_KEY][DEFAULTS_KEY].clone(),
    }
}

/// As one pattern, a list would match nothing, and a filter would hide nothing.
fn globs_in(word: &str) -> impl Iterator<Item = &str> {
    // In `*.{js,ts}` the comma is the glob's own.
    let has_braces = word.contains('{');
    let globs = word.split(move |letter| !has_braces && ",，、;；".contains(letter));
    globs.map(str::trim).filter(|glob| !glob.is_empty())
}

/// The path of a dotted key, and what the schema says of it.
fn locate(dotted: &str) -> Outcome<(Vec<String>, &'static Value)> {
    let (mut path, mut rule) = (Vec::<String>::new(), &SCHEMA["definitions"]["server"]);
    let mut rest = Some(dotted);
    while let Some(text) = rest {
        let (typed, after) = text
            .split_once('.')
            .map_or((text, None), |(key, after)| (key, Some(after)));
        let key = config::our_spelling(typed);
        let (key, inner, after) = match (
            rule["properties"].as_object(),
            rule.get("additionalProperties"),
        ) {
            (Some(known), _) if known.contains_key(key) => (key, &known[key], after),
            (Some(known), _) => return Err(unknown_key(typed, known)),
            // A variable's or a tool's name may have dots.
            (None, Some(member)) if !text.is_empty() => (text, member, None),
            _ => {
                let cause = format!("`{}` has no member {text:?}", path.join("."));
                return Err(Diagnosis::usage(cause, "set the whole key"));
            }
        };
        let target = inner["$ref"]
            .as_str()
            .and_then(|to| SCHEMA.pointer(&to[1..]));
        (rule, rest) = (target.unwrap_or(inner), after);
        path.push(key.to_owned());
    }
    Ok((path, rule))
}

fn unknown_key(key: &str, known: &'static serde_json::Map<String, Value>) -> Diagnosis {
    let ours = known.keys().map(String::as_str);
    let ours = Vec::from_iter(ours.filter(|key| config::our_spelling(key) == *key));
    let hint = match config::near_miss(key, &ours) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("the keys are {}", ours.join(", ")),
    };
    Diagnosis::usage(format!("there is no key `{key}`"), hint)
}

/// Where the config takes a number in place of a text, a typed `1.10` has to stay the text.
fn as_text(rule: &Value) -> Value {
    let mut rule = rule.clone();
    let types = rule["type"].as_array().cloned().unwrap_or_default();
    if types.contains(&json!("string")) && types.contains(&json!("number")) {
        rule["type"] = json!("string");
    }
    if let Some(items) = rule.get_mut("items") {
        *items = as_text(items);
    }
    rule
}
