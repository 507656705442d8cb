//! Picks out the secrets in a server's variables, arguments, URLs and headers.

use std::ffi::OsStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::names::{is_secret_name, is_setting};
use super::stand_ins::stands_for_a_value;
use super::values::{
    is_alphanumeric_or, is_key_in_path, is_mixed, is_ordinary, is_path, is_random,
    is_unambiguous_path, looks_generated, secret_part,
};
use super::words::is_generated;
use super::{Redactor, assignments, flags};

impl Redactor {
    /// A variable that the config sets or expands. Unless it is plainly ordinary, it is a secret.
    pub fn learn_variable(&self, name: &str, value: &str) {
        let value = value.trim();
        if stands_for_a_value(value.trim_start_matches("Bearer ").as_bytes()) {
            return;
        }
        let is_structured = self.learn_parts(value);
        let is_secret = if is_secret_name(name) {
            !is_unambiguous_path(value)
        } else if is_setting(name) {
            !is_structured && (is_random(value) || is_mixed(value)) && !is_path(value)
        } else {
            !is_structured && !is_ordinary(value)
        };
        if is_secret {
            self.learn_credential(value);
            self.learn_items(name, value, is_structured);
        }
    }

    /// The secret-named variables of an environment, and passwords in the URLs of the others.
    pub fn learn_inherited<'a>(&self, variables: impl Iterator<Item = (&'a OsStr, &'a OsStr)>) {
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if is_secret_name(&name) {
                self.learn_variable(&name, &value);
            } else {
                self.learn_user_info(&value);
            }
        }
    }

    pub fn learn_arguments(&self, arguments: &[String]) {
        let (mut flag, mut expects_password) = ("", false);
        for argument in arguments {
            if !argument.starts_with('-') && is_secret_name(flag) {
                self.learn_variable(flag, argument);
            } else if let Some(password) = attached_password(argument, expects_password) {
                self.learn_secret(password);
            } else {
                self.learn_argument(argument);
            }
            expects_password |=
                argument.starts_with("-u") || flags::names_program(argument.as_bytes());
            let takes_next = argument.starts_with('-') && !argument.contains('=');
            flag = if takes_next { argument } else { "" };
        }
    }

    pub fn learn_url(&self, url: &str) {
        self.learn_user_info(url);
        let (address, parameters) = url.split_once(['?', '#']).unwrap_or((url, ""));
        // Hosted servers and webhooks put the key in the path.
        for segment in address.split('/').skip(3) {
            let segment = percent_decode_str(segment).decode_utf8_lossy();
            if is_key_in_path(&segment) {
                self.learn_secret(&segment);
            }
        }
        for parameter in parameters.split(['&', '#']) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            // Servers differ on whether a `+` stands for a space.
            for value in [value, &value.replace('+', " ")] {
                self.learn_variable(name, &percent_decode_str(value).decode_utf8_lossy());
            }
        }
    }

    pub fn learn_header(&self, name: &str, value: &str) {
        self.learn_variable(name, value);
        if name.eq_ignore_ascii_case("cookie") {
            for (name, value) in value.split(';').filter_map(|pair| pair.split_once('=')) {
                self.learn_variable(name, value);
            }
        }
    }

    fn learn_argument(&self, argument: &str) {
        let named = argument.split_once(['=', ':']).filter(|(name, value)| {
            let is_name = name.bytes().all(assignments::is_name_byte);
            is_name && !value.starts_with("//") && !value.starts_with('=') && !value.is_empty()
        });
        match named {
            Some((name, value)) if is_secret_name(name) => self.learn_header(name, value),
            Some((flag, value)) if flag.starts_with('-') => self.learn_argument(value),
            // `docker run -e NAME=value`, or `--header "X-Name: value"`.
            Some((name, value)) if is_variable_or_header(name, value) => {
                self.learn_header(name, value);
            }
            _ if self.learn_parts(argument) => {}
            // A whole command line, as given to `sh -c`.
            _ if argument.contains(' ') => {
                let words = shell_words::split(argument).unwrap_or_default();
                if words.len() > 1 {
                    self.learn_arguments(&words);
                }
            }
            _ if !argument.starts_with("--") && looks_generated(argument) => {
                self.learn_secret(argument)
            }
            _ => {}
        }
    }

    /// Learns the secrets inside a value. True if it is a URL or JSON, whose rest stays readable.
    fn learn_parts(&self, value: &str) -> bool {
        if value.starts_with(['{', '['])
            && let Ok(json) = serde_json::from_str(value)
        {
            self.learn_json("", &json);
            return true;
        }
        for span in assignments::find(value.as_bytes()) {
            let secret = value.get(span.range).unwrap_or_default();
            self.learn_secret(secret);
            // Its reader may end it at a separator.
            self.learn_secret(secret.split([';', '&']).next().unwrap_or_default());
        }
        let scheme = value.split_once("://").map(|(scheme, _)| scheme.as_bytes());
        let is_url = scheme.is_some_and(|scheme| is_alphanumeric_or(scheme, b"+-.:"));
        if is_url {
            self.learn_url(value);
        }
        is_url
    }

    fn learn_json(&self, name: &str, json: &Value) {
        match json {
            Value::String(text) => self.learn_variable(name, text),
            Value::Number(number) => self.learn_variable(name, &number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.learn_json(name, item)),
            Value::Object(members) => members
                .iter()
                .for_each(|(name, value)| self.learn_json(name, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Read without a URL parser, which would refuse the unescaped passwords that people write.
    fn learn_user_info(&self, url: &str) {
        let rest = url.split_once("://").map_or("", |(_, rest)| rest);
        let Some((user_info, _)) = rest.rsplit_once('@') else {
            return;
        };
        let decoded = percent_decode_str(user_info).decode_utf8_lossy();
        let (user, password) = decoded.split_once(':').unwrap_or((&decoded, ""));
        let is_port =
            matches!(password.split_once('/'), Some((port, _)) if port.parse::<u16>().is_ok());
        if user.contains('/') || is_port {
            return;
        }
        if looks_generated(user) {
            self.learn_secret(user);
        }
        if secret_part(password.as_bytes()).is_some() {
            self.learn_secret(password);
            self.learn_secret(&STANDARD.encode(decoded.as_bytes()));
        }
    }

    /// A server may print one key of `API_KEYS=one,two`, or the half of `user:key` that is secret.
    fn learn_items(&self, name: &str, value: &str, is_structured: bool) {
        let holds_secrets =
            is_secret_name(name) || is_secret_name(name.trim_end_matches(['s', 'S']));
        for item in value.split([',', ';', ':', '|', '\n']).map(str::trim) {
            if holds_secrets && !is_structured && item.len() >= 8 && !is_unambiguous_path(item) {
                self.learn_credential(item);
            }
            for word in item.split_whitespace() {
                if looks_generated(word) && (holds_secrets || is_random(word)) {
                    self.learn_secret(word);
                }
            }
        }
    }

    /// A server may print the token without its `Bearer`, or the password inside a `Basic`.
    fn learn_credential(&self, value: &str) {
        let Some(part) = secret_part(value.as_bytes()) else {
            return;
        };
        self.learn_secret(&value[part]);
        let encoded = value.strip_prefix("Basic ").unwrap_or_default();
        let basic = STANDARD.decode(encoded).unwrap_or_default();
        if let Some((_, password)) = String::from_utf8_lossy(&basic).split_once(':') {
            self.learn_secret(password);
        }
    }
}

/// Of `-pPASSWORD`. A word counts only after a user's name or a program that takes one so.
fn attached_password(argument: &str, is_expected: bool) -> Option<&str> {
    argument.strip_prefix("-p").filter(|value| {
        flags::could_be_attached(value.as_bytes())
            && (is_expected || is_generated(value.as_bytes()) && !value.contains('='))
    })
}

/// Not the `C` of a Windows path, nor the `Error` that starts a sentence.
fn is_variable_or_header(name: &str, value: &str) -> bool {
    let is_sentence = value.starts_with(' ') && value.trim().contains(' ') && !name.contains('-');
    name.len() > 1 && name.starts_with(char::is_uppercase) && !is_sentence
}
