//! Puts a server's id before its elicitations, since the host shows only our entry as the asker.

use crate::protocol::code;
use crate::redact::printable;
use crate::wire::{Json, Message, Splice, quote};

const METHOD: &str = "elicitation/create";

#[derive(Clone, Copy)]
pub enum Label {
    Start,
    /// While we ask questions of our own. No line break or control character then gets rid of it.
    EachLine,
}

/// The message with its elicitations labelled. `None` if it has none.
pub fn with_asker(message: &Message<'_>, server_id: &str, place: Label) -> Option<String> {
    let inputs = message
        .result
        .or(message.params)
        .and_then(|it| it.get("inputRequests"));
    let inputs = inputs.into_iter().flat_map(Json::members);
    let requests = inputs.map(|(_, request)| request).chain([message.root()]);
    let asked = requests.filter(|request| request.get("method").is_some_and(|it| it.is(METHOD)));
    let is_url_required = |error: &Json<'_>| {
        error.get("code").and_then(Json::as_i64) == Some(code::URL_ELICITATION_REQUIRED)
    };
    let data = (message.error.filter(is_url_required)).and_then(|error| error.get("data"));
    let in_error = data.into_iter().flat_map(|it| it.items_of("elicitations"));

    let all_params = asked.filter_map(|it| it.get("params")).chain(in_error);
    let texts = all_params.filter_map(|params| params.get("message").filter(|it| it.is_string()));
    let (mut edits, label) = (None, format!("[{server_id}] "));
    for text in texts {
        let labelled = match place {
            Label::Start => {
                let quoted = quote(&label);
                [&quoted[..quoted.len() - 1], &text.raw()[1..]].concat()
            }
            Label::EachLine => {
                let plain = text.as_str().unwrap_or_default();
                let plain = printable(&plain);
                let lines = plain.split(['\n', '\u{2028}', '\u{2029}']);
                quote(&Vec::from_iter(lines.map(|line| format!("{label}{line}"))).join("\n"))
            }
        };
        (edits.get_or_insert_with(|| Splice::new(message.text))).replace(text, labelled);
    }
    edits.map(Splice::finish)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::gateway::testing::message;

    #[test]
    fn an_elicitation_is_labelled_wherever_it_stands_and_nothing_else_is() {
        let forms = |text: &str| {
            let ask = json!({"method": METHOD, "params": {"message": text}});
            let other = json!({"method": "sampling/createMessage", "params": {"message": "kept"}});
            let data = json!({"elicitations": [{"message": text}, {"message": 7}]});
            [
                json!({"id": 1, "method": METHOD, "params": {"message": text}}),
                json!({"id": 1, "result": {"inputRequests": {"a": ask, "b": other}}}),
                json!({"id": 1, "error": {"code": -32042, "message": "kept", "data": data}}),
            ]
        };
        for (sent, expected) in forms("Go on?").into_iter().zip(forms("[a\"b] Go on?")) {
            let labelled: Value = with_asker(&message(sent), "a\"b", Label::Start)
                .unwrap()
                .parse()
                .unwrap();
            assert_eq!(labelled.to_string(), message(expected).text);
        }
        let plain = message(json!({"id": 1, "error": {"code": 1, "message": "kept"}}));
        assert_eq!(with_asker(&plain, "a", Label::Start), None);
    }
}
