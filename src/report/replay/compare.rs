//! Compares what a live server did with what the recorded one did.

use std::collections::HashSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::recorded::{Body, Exchange, Fault};
use super::regression::FaultState;
use crate::downstream::Reply;
use crate::redact::{Redactor, placeholders};
use crate::report::home::Home;
use crate::report::show::describe::{payload_of_head, readable, shorten};
use crate::wire::{Json, compact};

const MASK: &str = "[redacted]";
const SAME_FAILURE: &str = "it fails, as recorded";
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// The end of a cut reply can be half a path, or half an escape.
const UNRELIABLE_TAIL_BYTES: usize = 64;

#[derive(Serialize)]
pub struct Verdict {
    pub server: String,
    pub method: String,
    pub name: Option<String>,
    pub result: Comparison,
    /// It was sent, but masks hide whether the replies differ. Its `result` is `Skipped`.
    pub unknown: bool,
    /// None if it failed neither then nor now.
    pub fault: Option<FaultState>,
    /// Why it was skipped, what both servers did, and what was cut or masked.
    pub notes: Vec<String>,
    /// A unified diff from the recorded reply to the live one.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    Same,
    Different,
    Skipped,
}

/// A reply, or the fault in its place and the cause of that.
pub type LiveOutcome = Result<Reply, (Fault, String)>;

pub struct Comparer<'a> {
    pub redactor: &'a Redactor,
    pub home: &'a Home,
}

impl Comparer<'_> {
    pub fn compare(&self, exchange: &Exchange, live: &LiveOutcome, verdict: &mut Verdict) {
        verdict.result = Comparison::Same;
        let notes = &mut verdict.notes;
        let recorded_text = || match exchange.reply() {
            Some(body) => self.recorded_text(body),
            None if exchange.crashed => "no reply: the server died\n".into(),
            None => "no reply\n".into(),
        };
        let (recorded, now) = match (exchange.reply(), live) {
            (Some(recorded), Ok(reply)) => self.reply_texts(recorded, reply, notes),
            (None, Ok(reply)) => (recorded_text(), self.live_text(reply)),
            (_, Err((fault, cause))) if exchange.fault() != Some(*fault) => {
                (recorded_text(), format!("{cause}\n"))
            }
            (_, Err((Fault::Died, cause))) => {
                return notes.push(format!("no reply, as recorded: {cause}"));
            }
            (_, Err((_, cause))) => return notes.push(format!("as recorded: {cause}")),
        };
        if !could_be_equal(&recorded, &now) {
            verdict.result = Comparison::Different;
            let diff = TextDiff::configure()
                .timeout(DIFF_TIMEOUT)
                .diff_lines(&recorded, &now);
            verdict.diff = Some(diff.unified_diff().header("recorded", "live").to_string());
        } else if let (Some(body), Ok(reply), true) =
            (exchange.reply(), live, recorded.contains(MASK))
        {
            self.compare_masks(body, reply, recorded == now, verdict);
        }
    }

    /// For replies that are equal but for what their masks cover. A placeholder of another run says
    /// nothing of its secret, so only values that the recording has in the clear can be compared.
    fn compare_masks(
        &self,
        recorded: &Body,
        live: &Reply,
        masks_match: bool,
        verdict: &mut Verdict,
    ) {
        let whole = recorded
            .message()
            .and_then(|reply| reply.error.or(reply.result));
        let then = (recorded.head.as_deref().map(payload_of_head)).or(whole.map(Json::raw));
        let texts = [then.unwrap_or_default(), kind_and_payload(live).1].map(compact);
        let [masked_then, masked_now] = texts.each_ref().map(|text| self.redactor.json(text));
        let [then, mut now] =
            [&masked_then, &masked_now].map(|text| Vec::from_iter(placeholders(text)));
        now.truncate(then.len());
        if masks_match && then == now {
            return;
        }
        let was_in_the_clear = placeholders(&texts[0]).next().is_none();
        verdict.notes.retain(|note| !note.starts_with(SAME_FAILURE));
        let now = HashSet::<&str>::from_iter(now);
        if was_in_the_clear && then.iter().any(|mask| !now.contains(mask)) {
            verdict.result = Comparison::Different;
            verdict
                .notes
                .push("the difference is inside a masked secret".into());
        } else {
            (verdict.result, verdict.unknown) = (Comparison::Skipped, true);
            verdict
                .notes
                .push("a mask hides whether the replies differ; the rest is the same".into());
        }
    }

    fn reply_texts(
        &self,
        recorded: &Body,
        live: &Reply,
        notes: &mut Vec<String>,
    ) -> (String, String) {
        let (_, payload) = kind_and_payload(live);
        let Some(head) = &recorded.head else {
            let texts = (self.recorded_text(recorded), self.live_text(live));
            if texts.0 == texts.1 && has_failed(live) {
                let failure =
                    Json::parse(&self.normalised(payload)).map_or(String::new(), readable);
                notes.push(format!("{SAME_FAILURE}: {}", shorten(&failure, 200)));
            }
            return texts;
        };
        notes.push(
            "the recorded reply was cut, so only its outcome and beginning were compared".into(),
        );
        let outline = recorded.message();
        let failed_then =
            outline.is_some_and(|outline| outline.error.is_some() || outline.is_error);
        let then = self.without_run_details(payload_of_head(head));
        let now = self.normalised(payload);
        let length = then.floor_char_boundary(then.len().saturating_sub(UNRELIABLE_TAIL_BYTES));
        let lines = |failed: bool, text: &str| {
            let beginning = text[..text.floor_char_boundary(length)]
                .replace(",\"", ",\n\"")
                .replace("\\n", "\\n\n");
            let outcome = if failed { "a failure" } else { "a success" };
            format!("{outcome}\n{beginning}\n")
        };
        (lines(failed_then, &then), lines(has_failed(live), &now))
    }

    fn recorded_text(&self, body: &Body) -> String {
        match body.message().map(|reply| (reply.error, reply.result)) {
            Some((Some(error), _)) => self.pretty("error", error.raw()),
            Some((_, Some(result))) => self.pretty("result", result.raw()),
            _ => String::new(),
        }
    }

    fn live_text(&self, reply: &Reply) -> String {
        let (kind, payload) = kind_and_payload(reply);
        self.pretty(kind, payload)
    }

    /// A line for each value and each line of a text, with keys in order, so that a diff is small.
    fn pretty(&self, kind: &str, payload: &str) -> String {
        let payload = self.normalised(payload);
        let Ok(mut value) = payload.parse::<Value>() else {
            return format!("{kind} {payload}\n");
        };
        value.sort_all_objects();
        format!("{kind} {value:#}\n").replace("\\n", "\\n\n")
    }

    /// Masks both sides alike, whether or not they were masked before.
    fn normalised(&self, json: &str) -> String {
        self.without_run_details(&self.redactor.json(&compact(json)))
    }

    /// Placeholders differ from run to run.
    fn without_run_details(&self, text: &str) -> String {
        let shortened = self.home.shorten(text);
        let (mut plain, mut rest) = (String::new(), &*shortened);
        for placeholder in placeholders(&shortened) {
            if let Some((before, after)) = rest.split_once(placeholder) {
                plain.extend([before, MASK]);
                rest = after;
            }
        }
        plain + rest
    }
}

/// The recording may mask what this run does not, so each of its masks stands for any text in a line.
fn could_be_equal(recorded: &str, live: &str) -> bool {
    let fits = |(recorded, live): (&str, &str)| {
        let Some((head, last)) = recorded.rsplit_once(MASK) else {
            return recorded == live;
        };
        let mut parts = head.split(MASK);
        let rest = parts.next().and_then(|first| live.strip_prefix(first));
        let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
        rest.is_some_and(|rest| rest.ends_with(last))
    };
    recorded.lines().count() == live.lines().count() && recorded.lines().zip(live.lines()).all(fits)
}

fn kind_and_payload(reply: &Reply) -> (&'static str, &str) {
    match reply {
        Reply::Result(result) => ("result", result),
        Reply::Error(error) => ("error", error),
    }
}

pub(super) fn has_failed(reply: &Reply) -> bool {
    match reply {
        Reply::Result(result) => Json::parse(result)
            .is_some_and(|result| result.get("isError").is_some_and(Json::is_true)),
        Reply::Error(_) => true,
    }
}
