//! A server runs but does not answer.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;

use super::known_errors::{READS_ONLY_FRAMES, ascii_regex};
use super::{Diagnosis, Output, runtime};
use crate::config::{Command, Launch};
use crate::wire::Json;

const PROMPT: &str = r"[(\[]y(es)?(/no?)?[)\]]|\?\s*$|(password|passphrase|\benter\b).*:\s*$|press (enter|any key)|^>+\s*$";
const SIGN_IN: &str =
    r"(authori[sz]|authenticat|log ?in|sign ?in).*(https?://|browser|visiting)|waiting for auth";
const LISTENING: &str =
    r"(listening|running|serving|started).*\b(on|at) (https?://|port \d|[\w.]*:\d)";
const INSTALLING: &str = r"downloading|installing|will be installed|pulling|building|compiling";

/// The likely reason why the handshake has had no answer after `waited`.
pub fn no_answer(waited: Duration, output: &Output, launch: &Launch) -> Diagnosis {
    let cause = format!("no answer after {} s", seconds(waited));
    let Launch::Command(command) = launch else {
        let hint =
            "check \"url\" and the network; a proxy that buffers event streams also causes this";
        return Diagnosis::new("no-answer", cause, hint);
    };
    let (code, likely, hint) = match likely_cause(output) {
        Some((code, likely, hint)) => (code, likely, hint.to_owned()),
        None => unexplained(output, command),
    };
    Diagnosis::new(code, format!("{cause}: {likely}"), hint).with_evidence(output.evidence(None))
}

/// Whether a healthy server that is slow to start would get this diagnosis too.
pub fn is_inconclusive(likely: &Diagnosis) -> bool {
    matches!(&*likely.code, "no-answer" | "still-installing")
}

/// The server ignored a line, and answered the same request in a frame.
pub fn reads_only_frames() -> Diagnosis {
    let known = &READS_ONLY_FRAMES;
    Diagnosis::new(known.code, known.cause, known.hint)
}

/// The server finished the handshake but has not answered a list request.
pub fn no_list(waited: Duration, output: &Output) -> Diagnosis {
    Diagnosis::new(
        "no-list",
        format!("the server made the handshake, but has not listed its tools after {} s", seconds(waited)),
        "it may be waiting for a service that it depends on; give a slow one a higher \"startTimeoutMs\"",
    )
    .with_evidence(output.evidence(None))
}

fn seconds(waited: Duration) -> f64 {
    (waited.as_secs_f64() * 10.0).round() / 10.0
}

fn likely_cause(output: &Output) -> Option<(&'static str, &'static str, &'static str)> {
    static PATTERNS: LazyLock<[Regex; 4]> =
        LazyLock::new(|| [PROMPT, SIGN_IN, LISTENING, INSTALLING].map(ascii_regex));
    let [prompt, sign_in, listening, installing] = &*PATTERNS;
    let is_prompt = |line: &str| prompt.is_match(line.as_bytes());

    // uv's last word.
    let has_installed = output.lines().any(|line| line.starts_with("Installed "));

    Some(if output.unfinished.trim_start().starts_with('{') {
        (
            "unfinished-output",
            "it began a message and did not finish it",
            "the server must write each message whole, end it with a newline and flush stdout",
        )
    } else if output.noise.iter().any(|line| lacks_version(line)) {
        (
            "invalid-reply",
            "its reply lacks \"jsonrpc\": \"2.0\", so it is not JSON-RPC",
            "the server must put that member in every message",
        )
    } else if output.last_line().is_some_and(is_prompt)
        || output.stderr.last().is_some_and(|line| is_prompt(line))
    {
        (
            "waiting-at-prompt",
            "it seems to be waiting at a prompt",
            "nobody can answer it here: run the command once in a terminal, or pass its flag for yes (often `-y`)",
        )
    } else if output.last_match(sign_in).is_some() {
        (
            "waiting-for-sign-in",
            "it seems to be waiting for you to sign in",
            "run the command once in a terminal and finish signing in there",
        )
    } else if output.last_match(listening).is_some() {
        (
            "wrong-transport",
            "it seems to serve HTTP, not stdio",
            "pass its flag for stdio (often `--transport stdio`), or start it yourself and give its \"url\" instead of \"command\"",
        )
    } else if output.last_match(installing).is_some() && !has_installed {
        (
            "still-installing",
            "it seems to be installing still",
            "run the command once in a terminal so that the install can finish, or raise \"startTimeoutMs\"",
        )
    } else {
        return None;
    })
}

fn unexplained(output: &Output, command: &Command) -> (&'static str, &'static str, String) {
    // `npx` downloads in silence.
    if let Some(program) = runtime::downloader(command).filter(|_| output.last_line().is_none()) {
        let hint = format!(
            "the first run of `{program}` downloads the server: run the command once in a terminal, or raise \"startTimeoutMs\""
        );
        return ("no-answer", "it may be downloading still", hint);
    }
    let mut hint =
        "give a slow one a higher \"startTimeoutMs\"; a server must flush stdout after each message"
            .to_owned();
    if runtime::is_python(command) {
        hint += " (in Python, `flush=True` or PYTHONUNBUFFERED=1)";
    }
    let likely = "it may be slow to start, not flush its output, or not be an MCP server";
    ("no-answer", likely, hint)
}

fn lacks_version(line: &str) -> bool {
    let reply = Json::parse(line);
    let has = |key: &str| reply.and_then(|reply| reply.get(key)).is_some();
    has("id") && has("result") && !has("jsonrpc")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_output_suggests_the_cause() {
        let cases = [
            ("waiting-at-prompt", "Ok to proceed? (y) "),
            ("waiting-at-prompt", "Enter your API key: "),
            (
                "waiting-for-sign-in",
                "Please authorize this client by visiting:",
            ),
            (
                "wrong-transport",
                "Uvicorn running on http://127.0.0.1:8000",
            ),
            ("wrong-transport", "Server listening on port 3001"),
            ("still-installing", "Downloading pydantic-core (1.9MiB)"),
            ("no-answer", "Weather server running on stdio"),
        ];
        for (code, line) in cases {
            let output = Output {
                stderr: vec![line.to_owned()],
                ..Output::default()
            };
            let found = likely_cause(&output).map_or("no-answer", |found| found.0);
            assert_eq!(found, code, "{line}");
        }
    }

    #[test]
    fn the_advice_for_a_silent_server_fits_its_program() {
        let said = |program: &str, stderr: &[&str]| {
            let launch = Launch::Command(Command {
                program: program.into(),
                ..Command::default()
            });
            let output = Output {
                stderr: stderr.iter().map(|&line| line.into()).collect(),
                ..Output::default()
            };
            let text = no_answer(Duration::from_secs(9), &output, &launch).to_string();
            ["downloading", "not be an MCP server", "Python"].map(|words| text.contains(words))
        };
        assert_eq!(said("npx", &[]), [true, false, false]);
        assert_eq!(said("uvx", &[]), [true, false, false]);
        assert_eq!(said("node", &[]), [false, true, false]);
        assert_eq!(said("python3", &[]), [false, true, true]);
        let installed = ["Downloading lxml", "Installed 3 packages in 9ms"];
        assert_eq!(said("uvx", &installed), [false, true, true]);
    }
}
