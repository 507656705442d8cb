//! `trunkline transcript replay --serve`.

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::ExitCode;

use crate::cli::output::{self, PLAIN, Text};
use crate::report::replay::mock_server::{Action, MockServer};
use crate::report::replay::recorded::RecordedServer;
use crate::wire::MAX_MESSAGE_BYTES;

pub fn serve(recording: &RecordedServer) -> ExitCode {
    let mut server = MockServer::new(recording);
    let mut actions = server.start();
    loop {
        for action in actions {
            match action {
                Action::Stdout(line) if io::stdout().is_terminal() => output::data(line),
                Action::Stdout(line) => output::bytes((line + "\n").as_bytes()),
                Action::Stderr(line) => Text::default().push(PLAIN, line).note(),
                Action::Exit(code) => return ExitCode::from(code),
            }
        }
        let mut input = io::stdin().lock().take(MAX_MESSAGE_BYTES as u64);
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line).unwrap_or(0) == 0 || output::closed() {
            return ExitCode::SUCCESS;
        }
        actions = server.receive(&String::from_utf8_lossy(&line));
    }
}
