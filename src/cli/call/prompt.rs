//! Puts the question of `confirm` to whoever is at the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use crate::cli::output::{PLAIN, Text};
use crate::gateway::Decision;

const KEYBOARD: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

/// An answer is never read from a pipe, where a script or a model could put it.
pub fn ask(question: &str) -> Decision {
    let keyboard: Option<Box<dyn BufRead>> = match io::stdin().is_terminal() {
        _ if !io::stderr().is_terminal() => None,
        true => Some(Box::new(io::stdin().lock())),
        false => (File::open(KEYBOARD).ok()).map(|file| Box::new(BufReader::new(file)) as _),
    };
    let Some(mut keyboard) = keyboard else {
        return Decision::Unavailable("there is no terminal to ask on");
    };
    // Not masked: a mask could hide what the user is agreeing to.
    Text::new(PLAIN, question).note();
    let _ = write!(io::stderr(), "\nAllow it? [y/N] ");
    let mut answer = String::new();
    match keyboard.read_line(&mut answer) {
        Ok(1..) if matches!(&*answer.trim().to_lowercase(), "y" | "yes") => Decision::Accepted,
        Ok(1..) => Decision::Declined,
        _ => Decision::Cancelled,
    }
}
