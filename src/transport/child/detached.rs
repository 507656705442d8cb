//! Starts one of our own commands so that nothing which stops this process stops that one.
//!
//! It goes through a `trunkline detach` that exits at once, since a tree kill follows parents.

use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};

use super::{platform, run_serially};
use crate::config::{NESTING_VARIABLE, nesting_value};
use crate::files::{Environment, is_basic_variable, own_program};
use crate::transport::{Reader, Writer};

/// Returns its stdout and stdin. It gets only the basic variables, and its descendants find `name`
/// in the nesting variable.
pub async fn start(
    arguments: &[&str],
    name: &str,
    ours: &Environment,
) -> io::Result<(Reader, Writer)> {
    let (program, basics) = (own_program()?, ours.variables());
    let mut command = Command::new(&program);
    command
        .arg("detach")
        .args(arguments)
        .env_clear()
        .envs(basics.filter(|(name, _)| is_basic_variable(name)))
        .env(NESTING_VARIABLE, format!("{},{name}", nesting_value(ours)))
        // A working directory cannot be deleted on Windows, nor unmounted.
        .current_dir(program.ancestors().last().unwrap_or(&program))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = run_serially(move || platform::spawn_apart(command.into())).await?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let stdin = child.stdin.take().expect("stdin is piped");
    child.wait().await?;
    Ok((Box::new(stdout), Box::new(stdin)))
}

/// The main function of `trunkline detach`.
pub fn respawn(arguments: &[OsString]) -> io::Result<()> {
    platform::detach(&own_program()?, arguments)
}
