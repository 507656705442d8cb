//! A server's process ended.

use std::process::ExitStatus;

use super::{Diagnosis, Output, known_errors};

/// `status` is `None` when the server closed its output but is still running. `ready` says whether it
/// had finished the handshake.
pub fn exited(status: Option<ExitStatus>, ready: bool, output: &Output) -> Diagnosis {
    let how = status.map_or_else(|| "closed its output".to_owned(), describe);
    let evidence = output.evidence(known_errors::error_line(output));
    if ready {
        // Not searched for known errors: what a working server logged says little about its end.
        let hint =
            "its last output may say why; `trunkline transcript show` has the calls before it";
        return Diagnosis::new("exited", format!("the server {how}"), hint).with_evidence(evidence);
    }
    let cause = format!("the server {how} before the handshake");
    if let Some((known, line)) = known_errors::find(output) {
        return Diagnosis::new(known.code, format!("{cause}: {}", known.cause), known.hint)
            .with_evidence(output.evidence(Some(line)))
            .with_retry(known.retry());
    }
    let hint = if status.is_some_and(|status| status.success()) {
        "check that this command starts an MCP server on stdio: some need an argument such as `stdio`, and `docker run` needs `-i`"
    } else if output.lines().next().is_some() {
        "fix what its output reports; running the same command in a terminal shows all of it"
    } else {
        "it printed nothing; run the same command in a terminal to see what it does"
    };
    Diagnosis::new("exited-early", cause, hint).with_evidence(evidence)
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        // Windows reports a crash as an NTSTATUS, which people look up in hexadecimal.
        Some(code) if code < 0 => format!("exited with status {code:#X}"),
        Some(code) => format!("exited with status {code}"),
        None => format!("was ended by {}", status.to_string().replacen(':', "", 1)),
    }
}
