//! The `trunkline` block. A bad setting gets a warning and keeps its default.

use serde_json::Value;

use super::fields::Fields;
use super::keys::{ignored, near_miss};
use crate::config::{Bodies, Problem, Settings, TranscriptSettings};

pub const SETTING_KEYS: [&str; 7] = [
    "defaults",
    "maxNameLength",
    "startupWaitMs",
    "maxHostMessageBytes",
    "shareLingerMs",
    "transcript",
    "redact",
];
pub const TRANSCRIPT_KEYS: [&str; 5] = [
    "enabled",
    "bodies",
    "maxBodyBytes",
    "maxFileBytes",
    "maxTotalBytes",
];
pub const REDACT_KEYS: [&str; 1] = ["patterns"];

const MAX_BYTES: u64 = 1 << 40;

/// Applies one file's block to the settings so far.
pub fn apply(block: &Value, settings: &mut Settings, warnings: &mut Vec<String>) {
    let Some(block) = block.as_object().map(Fields) else {
        return warnings.push("\"trunkline\" is ignored: it must be an object".into());
    };
    let mut reader = Reader { warnings };
    reader.check_keys(block, &SETTING_KEYS);
    let length = block.number("maxNameLength", 16..=128);
    reader.set(&mut settings.max_name_length, length);
    let wait = block.duration("startupWaitMs", 0);
    settings.startup_wait = reader.take(wait).or(settings.startup_wait);
    let bytes = block.number("maxHostMessageBytes", 4096..=1 << 30);
    settings.max_host_message_bytes = reader.take(bytes).or(settings.max_host_message_bytes);
    let linger = block.duration("shareLingerMs", 0);
    reader.set(&mut settings.share_linger, linger);
    // Someone who writes `"transcript": false` must not go on being recorded.
    if let Ok(Some(enabled)) = block.flag("transcript") {
        settings.transcript.enabled = enabled;
    } else if let Some(transcript) = reader.take(block.object("transcript")) {
        reader.transcript(transcript, &mut settings.transcript);
    }
    if let Some(redact) = reader.take(block.object("redact")) {
        reader.patterns(redact, &mut settings.redact_patterns);
    }
}

struct Reader<'a> {
    warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn take<T>(&mut self, read: Result<Option<T>, Problem>) -> Option<T> {
        read.unwrap_or_else(|problem| {
            self.warnings.push(problem.cause + ", so it is ignored");
            None
        })
    }

    fn set<T>(&mut self, setting: &mut T, read: Result<Option<T>, Problem>) {
        if let Some(value) = self.take(read) {
            *setting = value;
        }
    }

    fn check_keys(&mut self, block: Fields, known: &[&'static str]) {
        for key in block.0.keys().filter(|key| !known.contains(&key.as_str())) {
            let all = known.join(", ");
            self.warnings.push(match near_miss(key, known) {
                Some(meant) => ignored(key, meant),
                None => format!("\"{key}\" is ignored: the settings there are {all}"),
            });
        }
    }

    fn transcript(&mut self, block: Fields, settings: &mut TranscriptSettings) {
        self.check_keys(block, &TRANSCRIPT_KEYS);
        self.set(&mut settings.enabled, block.flag("enabled"));
        let choices = [
            ("cut", Bodies::Cut),
            ("full", Bodies::Full),
            ("none", Bodies::None),
        ];
        self.set(&mut settings.bodies, block.choice("bodies", &choices));
        let body_bytes = block.number("maxBodyBytes", 1..=64 << 20);
        self.set(&mut settings.max_body_bytes, body_bytes);
        let disk_bytes = |key| block.number(key, 1024..=MAX_BYTES);
        self.set(&mut settings.max_file_bytes, disk_bytes("maxFileBytes"));
        self.set(&mut settings.max_total_bytes, disk_bytes("maxTotalBytes"));
    }

    /// Patterns add up: a project's file must not unmask what the user's file masks.
    fn patterns(&mut self, block: Fields, patterns: &mut Vec<String>) {
        self.check_keys(block, &REDACT_KEYS);
        let listed = self.take(block.list("patterns")).unwrap_or_default();
        for (number, pattern) in (1..).zip(listed) {
            match regex::Regex::new(&pattern) {
                Ok(_) => patterns.push(pattern),
                // The other lines of the error quote the pattern, which may be the secret itself.
                Err(error) => self.warnings.push(format!(
                    "redaction pattern {number} is ignored: {}",
                    error.to_string().lines().last().unwrap_or_default()
                )),
            }
        }
    }
}
