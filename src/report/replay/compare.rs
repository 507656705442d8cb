//! Tells whether a live server did what the recorded one did.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::live::{Likeness, Verdict};
use super::recorded::{Body, Scene};
use crate::downstream::Reply;
use crate::redact::{Redactor, placeholders};
use crate::report::home::Home;
use crate::report::show::describe::{payload_of_head, readable, shorten};
use crate::wire::{Json, compact};

const DIFF_PATIENCE: Duration = Duration::from_secs(1);
/// The end of a cut reply can be half a path, or half an escape.
const RAGGED_END_BYTES: usize = 64;

pub enum Live {
    Replied(Reply),
    /// Each with its cause.
    Died(String),
    Silent(String),
    Invalid(String),
}

pub struct Comparer<'a> {
    pub redactor: &'a Redactor,
    pub home: &'a Home,
}

impl Comparer<'_> {
    pub fn judge(&self, scene: &Scene, live: &Live, verdict: &mut Verdict) {
        let (recorded, now) = match (scene.reply(), live) {
            (Some(recorded), Live::Replied(reply)) => {
                self.both_replies(recorded, reply, &mut verdict.notes)
            }
            (None, Live::Died(cause)) if scene.crashed => {
                return same(verdict, format!("no reply, as recorded: {cause}"));
            }
            (None, Live::Silent(cause)) if !scene.crashed => {
                return same(verdict, format!("as recorded: {cause}"));
            }
            (Some(recorded), Live::Invalid(cause))
                if recorded
                    .message()
                    .is_some_and(|reply| !reply.is_sound_reply()) =>
            {
                return same(verdict, format!("as recorded: {cause}"));
            }
            (recorded, live) => {
                let silence = if scene.crashed {
                    "no reply: the server died\n"
                } else {
                    "no reply\n"
                };
                let now = match live {
                    Live::Replied(reply) => self.live_text(reply),
                    Live::Died(cause) | Live::Silent(cause) | Live::Invalid(cause) => {
                        format!("{cause}\n")
                    }
                };
                (
                    recorded.map_or(silence.into(), |body| self.recorded_text(body)),
                    now,
                )
            }
        };
        verdict.result = if recorded == now {
            Likeness::Same
        } else {
            Likeness::Different
        };
        if recorded != now {
            let diff = TextDiff::configure()
                .timeout(DIFF_PATIENCE)
                .diff_lines(&recorded, &now);
            verdict.diff = Some(diff.unified_diff().header("recorded", "live").to_string());
        }
    }

    fn both_replies(
        &self,
        recorded: &Body,
        live: &Reply,
        notes: &mut Vec<String>,
    ) -> (String, String) {
        let (_, payload) = kind_and_payload(live);
        let Some(head) = &recorded.head else {
            let texts = (self.recorded_text(recorded), self.live_text(live));
            if texts.0 == texts.1 && has_failed(live) {
                let failure = Json::parse(&self.neutral(payload))
                    .map(readable)
                    .unwrap_or_default();
                notes.push(format!("it fails, as recorded: {}", shorten(&failure, 200)));
            }
            return texts;
        };
        notes.push(
            "the recorded reply was cut, so only its outcome and beginning were compared".into(),
        );
        let outline = recorded.message();
        let failed_then =
            outline.is_some_and(|outline| outline.error.is_some() || outline.is_error);
        let (then, now) = (self.unmasked(payload_of_head(head)), self.neutral(payload));
        let length = then.floor_char_boundary(then.len().saturating_sub(RAGGED_END_BYTES));
        let lines = |failed: bool, text: &str| {
            let beginning = text[..text.floor_char_boundary(length)]
                .replace(",\"", ",\n\"")
                .replace("\\n", "\\n\n");
            format!(
                "{}\n{beginning}\n",
                if failed { "a failure" } else { "a success" }
            )
        };
        (lines(failed_then, &then), lines(has_failed(live), &now))
    }

    fn recorded_text(&self, body: &Body) -> String {
        match body
            .message()
            .map(|message| (message.error, message.result))
        {
            Some((Some(error), _)) => self.laid_out("error", error.raw()),
            Some((_, Some(result))) => self.laid_out("result", result.raw()),
            _ => String::new(),
        }
    }

    fn live_text(&self, reply: &Reply) -> String {
        let (kind, payload) = kind_and_payload(reply);
        self.laid_out(kind, payload)
    }

    /// A line for each value and each line of a text, with keys in order, so that a diff is small.
    fn laid_out(&self, kind: &str, payload: &str) -> String {
        let payload = self.neutral(payload);
        let Ok(mut value) = payload.parse::<Value>() else {
            return format!("{kind} {payload}\n");
        };
        value.sort_all_objects();
        format!("{kind} {value:#}\n").replace("\\n", "\\n\n")
    }

    /// Both sides get the same treatment, whichever of them has had it before.
    fn neutral(&self, json: &str) -> String {
        self.unmasked(&self.redactor.json(&compact(json)))
    }

    /// Placeholders differ from run to run.
    fn unmasked(&self, text: &str) -> String {
        let distinct: std::collections::BTreeSet<_> = placeholders(text).collect();
        let shortened = self.home.shorten(text).into_owned();
        distinct.into_iter().fold(shortened, |text, placeholder| {
            text.replace(placeholder, "[redacted]")
        })
    }
}

fn same(verdict: &mut Verdict, note: String) {
    verdict.result = Likeness::Same;
    verdict.notes.push(note);
}

fn kind_and_payload(reply: &Reply) -> (&'static str, &str) {
    match reply {
        Reply::Result(result) => ("result", result),
        Reply::Error(error) => ("error", error),
    }
}

fn has_failed(reply: &Reply) -> bool {
    match reply {
        Reply::Result(result) => Json::parse(result)
            .and_then(|result| result.get("isError"))
            .is_some_and(Json::is_true),
        Reply::Error(_) => true,
    }
}
