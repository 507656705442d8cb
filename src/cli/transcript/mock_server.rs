//! `trunkline transcript replay --serve`.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use crate::cli::output::{self, PLAIN, Text};
use crate::report::replay::mock_server::{Action, StandIn};
use crate::report::replay::recorded::Script;
use crate::wire::MAX_MESSAGE_BYTES;

pub fn serve(script: &Script) -> ExitCode {
    let mut stand_in = StandIn::new(script);
    let mut actions = stand_in.start();
    loop {
        for action in actions {
            match action {
                Action::Stdout(line) if io::stdout().is_terminal() => output::data(line),
                Action::Stdout(line) => output::bytes((line + "\n").as_bytes()),
                Action::Stderr(line) => Text::default().push(PLAIN, line).note(),
                Action::Exit(code) => return ExitCode::from(code),
            }
        }
        let (mut input, mut line) = (
            io::stdin().lock().take(MAX_MESSAGE_BYTES as u64),
            Vec::new(),
        );
        if io::BufRead::read_until(&mut input, b'\n', &mut line).unwrap_or(0) == 0
            || output::closed()
        {
            return ExitCode::SUCCESS;
        }
        actions = stand_in.receive(&String::from_utf8_lossy(&line));
    }
}
