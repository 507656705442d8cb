//! A working server writes more than one message a line to stdout.

use super::{Diagnosis, Output};

/// The faults in a server's stdout that the gateway tolerates and a host would not.
pub fn stdout_faults(output: &Output) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    if output.noise_lines > 0 {
        let lines = match output.noise_lines {
            1 => "1 line that is".to_owned(),
            count => format!("{count} lines that are"),
        };
        let cause = format!("the server wrote {lines} not JSON-RPC to stdout");
        let hint = "Trunkline diverts such lines, but they break a direct connection: the server should log to stderr (`console.error`, `print(…, file=sys.stderr)`)";
        let noise = Diagnosis::new("stdout-noise", cause, hint);
        found.push(noise.with_evidence(output.stdout_evidence()));
    }
    if output.multi_line {
        found.push(Diagnosis::new(
            "multi-line-json",
            "the server spreads its messages over several lines",
            "Trunkline joins them, but they break a direct connection: the server should write JSON without indentation",
        ));
    } else if output.recovered > 0 {
        found.push(Diagnosis::new(
            "bad-framing",
            "the server does not put each message on a line of its own",
            "Trunkline recovers them, but they break a direct connection: the server should write one message, then a newline",
        ));
    }
    found
}
