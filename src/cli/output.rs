//! All that the commands print goes through here, so that no server's text can control the terminal
//! and a closed pipe is no panic. What goes to stderr is redacted; data is not, unless asked for.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::process::{ExitCode, Termination};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::diagnose::Diagnosis;
use crate::redact::{Redactor, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default().bold();

static REDACTOR: Mutex<Option<Redactor>> = Mutex::new(None);
static HAS_NAMED_A_COMMAND: AtomicBool = AtomicBool::new(false);
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Lines with no control characters, coloured only when they reach a terminal.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self(format!("{style}{}{style:#}", printable(&text.to_string())))
    }

    pub fn push(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.0 += &Self::new(style, text).0;
        self
    }

    /// Adds the cause after a label such as `error`, then the evidence and the hint, all redacted.
    pub fn finding(
        &mut self,
        indent: &str,
        style: Style,
        label: &str,
        found: &Diagnosis,
    ) -> &mut Self {
        self.push(PLAIN, indent).push(style, format!("{label}: "));
        self.push(PLAIN, redacted(&found.cause));
        for line in redacted(&found.evidence.join("\n")).lines() {
            self.push(DIM, format!("\n{indent}  | ")).push(PLAIN, line);
        }
        self.push(PLAIN, format!("\n{indent}")).push(HINT, "hint: ");
        watch_for_command(&found.hint);
        self.push(PLAIN, redacted(&found.hint))
    }

    /// Prints it to stdout, with a final newline.
    pub fn data(&self) {
        keep_error(writeln!(anstream::stdout().lock(), "{}", self.0));
    }

    /// Prints it to stderr, with a final newline.
    pub fn note(&self) {
        let _ = writeln!(anstream::stderr().lock(), "{}", self.0);
    }
}

/// From now on, messages are masked by this.
pub fn redact_with(redactor: Redactor) {
    *REDACTOR.lock().unwrap_or_else(PoisonError::into_inner) = Some(redactor);
}

/// From now on, messages mask this stored value too.
pub fn mask(secret: &str) {
    let mut redactor = REDACTOR.lock().unwrap_or_else(PoisonError::into_inner);
    redactor.get_or_insert_default().learn_stored(secret);
}

pub fn redacted(text: &str) -> String {
    let mut redactor = REDACTOR.lock().unwrap_or_else(PoisonError::into_inner);
    redactor.get_or_insert_default().text(text).into_owned()
}

pub fn redacted_diagnosis(found: Diagnosis) -> Diagnosis {
    Diagnosis {
        cause: redacted(&found.cause),
        evidence: found.evidence.iter().map(|line| redacted(line)).collect(),
        hint: redacted(&found.hint),
        ..found
    }
}

/// Prints a line, or several, to stdout.
pub fn data(text: impl Display) {
    Text::new(PLAIN, text).data();
}

/// Writes to stdout exactly these bytes. Not for a server's text on a terminal.
pub fn bytes(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    keep_error(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

/// Prints indented JSON to stdout.
pub fn json(value: &impl Serialize) {
    match serde_json::to_string_pretty(value) {
        Ok(text) => bytes((escape_controls(&text) + "\n").as_bytes()),
        Err(error) => keep_error(Err(error.into())),
    }
}

/// JSON allows DEL and the C1 controls in a string, and some terminals obey them.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() && c > ' ' {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Prints aligned columns to stdout.
pub fn table<Row>(headers: &[&str], rows: impl IntoIterator<Item = Row>)
where
    Row: IntoIterator<Item: Display>,
{
    let cell =
        |cell: Row::Item| printable(&cell.to_string().replace(['\n', '\t'], " ")).into_owned();
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headers);
    for row in rows {
        table.add_row(row.into_iter().map(cell));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let text = table.trim_fmt();
    let (header, body) = text.split_at(text.find('\n').unwrap_or(text.len()));
    Text::new(BOLD, header).push(PLAIN, body).data();
}

/// Tells the user something on stderr.
pub fn note(text: impl Display) {
    let text = text.to_string();
    watch_for_command(&text);
    Text::new(PLAIN, redacted(&text)).note();
}

fn watch_for_command(advice: &str) {
    if advice.contains("`trunkline ") || advice.contains(" trunkline ") {
        HAS_NAMED_A_COMMAND.store(true, Ordering::Relaxed);
    }
}

/// Whether a note or a hint has told the user to run one of our commands.
pub fn has_named_a_command() -> bool {
    HAS_NAMED_A_COMMAND.load(Ordering::Relaxed)
}

pub fn warn(text: impl Display) {
    let text = redacted(&text.to_string());
    Text::new(WARNING, "warning: ").push(PLAIN, text).note();
}

/// Prints a diagnosis to stderr, after a label such as `error`.
pub fn report(style: Style, label: &str, found: &Diagnosis) {
    Text::default().finding("", style, label, found).note();
}

/// 1 for a failure that the command has already reported.
pub fn exit_code(has_failed: bool) -> ExitCode {
    ExitCode::from(u8::from(has_failed))
}

/// Prints the error, its evidence and its hint, and gives the exit code for it.
pub fn fail(failure: &Diagnosis) -> ExitCode {
    report(BAD, "error", failure);
    ExitCode::from(if failure.code == "usage" { 2 } else { 1 })
}

/// Asks on stderr and reads the answer from stdin, unless `yes` has given it.
pub fn confirm(question: impl Display, yes: bool) -> Result<bool, Diagnosis> {
    if yes {
        return Ok(true);
    }
    let prompt = Text::new(BOLD, redacted(&question.to_string()));
    let _ = write!(anstream::stderr(), "{} [y/N] ", prompt.0);
    let mut answer = String::new();
    let answered = io::stdin()
        .read_line(&mut answer)
        .is_ok_and(|read| read > 0);
    if !answered || !io::stdin().is_terminal() {
        note("");
    }
    if !answered {
        let cause = "there is nobody to answer the question";
        let hint = "pass --yes to go ahead without asking";
        return Err(Diagnosis::usage(cause, hint));
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Whether stdout takes no more, so that a command which streams can stop.
pub fn closed() -> bool {
    STDOUT_ERROR.get().is_some()
}

/// The process's exit code. Data that could not be written is a failure, unless the reader
/// closed the pipe, as `head` does.
pub fn conclude(outcome: super::Outcome<impl Termination>) -> ExitCode {
    match (outcome, STDOUT_ERROR.get()) {
        (Err(failure), _) => fail(&failure),
        (Ok(_), Some(error)) if error.kind() != io::ErrorKind::BrokenPipe => fail(&Diagnosis::new(
            "output",
            format!("cannot write the output: {error}"),
            "check that the disk it goes to has room",
        )),
        (Ok(done), _) => done.report(),
    }
}

fn keep_error(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = STDOUT_ERROR.set(error);
    }
}
