//! The JSON-RPC envelope of one message, as views into its text.

use std::borrow::Cow;

use super::Json;
use super::field::Field;
use super::scan::Scanner;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Message<'a> {
    pub text: &'a str,
    /// Absent, never `null`, as are `params` and `error`.
    pub id: Option<Json<'a>>,
    pub method: Option<Json<'a>>,
    pub params: Option<Json<'a>>,
    pub result: Option<Json<'a>>,
    pub error: Option<Json<'a>>,
    /// This and the next six lie directly inside `params` or `result`.
    pub name: Option<Json<'a>>,
    pub meta: Option<Json<'a>>,
    /// `_meta` is there but is no object.
    pub has_null_meta: bool,
    pub is_error: bool,
    pub result_type: Option<Json<'a>>,
    pub request_state: Option<Json<'a>>,
    pub task: Option<Json<'a>>,
    /// One of these fields came twice, so two parsers could disagree about it.
    pub repeats_a_field: bool,
    /// Both `result` and `error` are there. JSON-RPC 1.0 libraries send one of them as `null`.
    pub has_both_outcomes: bool,
    /// False if no key, at any depth, is `uri` or `resourceUri`.
    pub may_have_uri: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Malformed<'a> {
    NotJson,
    NotJsonRpc { id: Option<Json<'a>> },
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Malformed<'a>> {
        let text = text.trim_ascii();
        let mut scanner = Scanner::default();
        if text.len() >= i32::MAX as usize || !scanner.whole(text.as_bytes()) {
            return Err(Malformed::NotJson);
        }
        Self::scanned(text, &scanner)
    }

    #[inline(always)]
    pub(super) fn scanned(text: &'a str, scanner: &Scanner) -> Result<Self, Malformed<'a>> {
        let field = |field: Field| Some(Json(text.get(scanner.span(field)?)?));
        let present = |name: Field| field(name).filter(|value| !value.is_null());
        let error = present(Field::Error);
        let message = Self {
            text,
            id: present(Field::Id),
            method: field(Field::Method),
            params: present(Field::Params),
            result: field(Field::Result).filter(|_| error.is_none()),
            error,
            name: field(Field::Name),
            meta: field(Field::Meta).filter(|meta| meta.is_object()),
            has_null_meta: field(Field::Meta).is_some_and(|meta| !meta.is_object()),
            is_error: field(Field::IsError).is_some_and(Json::is_true),
            result_type: field(Field::ResultType),
            request_state: field(Field::RequestState),
            task: field(Field::Task),
            repeats_a_field: scanner.repeats_a_field,
            may_have_uri: scanner.may_have_uri,
            has_both_outcomes: scanner.has_begun(Field::Result) && scanner.has_begun(Field::Error),
        };
        let id = message.id.filter(|id| id.is_number() || id.is_string());
        let is_reply = message.result.is_some() || error.is_some();
        let well_formed = field(Field::Jsonrpc).is_some_and(|version| version.raw() == "\"2.0\"")
            && id.is_some() == message.id.is_some()
            && match message.method {
                Some(method) => method.is_string() && !is_reply,
                None => is_reply || id.is_some() && message.root().members().count() == 2,
            };
        match well_formed {
            true => Ok(message),
            false => Err(Malformed::NotJsonRpc { id }),
        }
    }

    /// Only a version and an id: the reply of a JavaScript handler that returns nothing.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.method.is_none() && self.result.is_none() && self.error.is_none()
    }

    /// Whether a host's parser would take it as a reply.
    #[inline]
    pub fn is_valid_reply(&self) -> bool {
        let is_error = |error: Json<'_>| {
            error.get("code").and_then(Json::as_i64).is_some()
                && error.get("message").is_some_and(Json::is_string)
        };
        !self.repeats_a_field
            && (self.result.is_some_and(Json::is_object) || self.error.is_some_and(is_error))
    }

    pub fn root(&self) -> Json<'a> {
        Json(self.text)
    }

    /// The method, or an empty text for a reply.
    #[inline]
    pub fn method_name(&self) -> Cow<'a, str> {
        self.method.and_then(Json::as_str).unwrap_or_default()
    }

    pub fn param(&self, key: &str) -> Option<Json<'a>> {
        self.params?.get(key)
    }
}
