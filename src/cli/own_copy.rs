//! For a user who runs us through npx or uvx: the copy that hosts start, and how to read our hints.

use std::process::ExitCode;

use super::install::Installation;
use super::{Outcome, output};
use crate::files::Dirs;
use crate::hosts::own_path::{OwnCopy, is_on_path, runs_from_cache};

/// Makes the entry's `command` exist, and be this version.
pub fn write(dirs: &Dirs) -> Outcome<()> {
    if let Some(copy) = OwnCopy::needed(dirs)? {
        copy.write()?;
        let path = copy.path.display();
        output::note(format_args!(
            "Copied this program to {path} for hosts to start, as the folder that it runs from will not last."
        ));
    }
    Ok(())
}

/// For an entry that is right already. None if the copy that it names is too.
pub fn refresh(install: &Installation) -> Outcome<Option<ExitCode>> {
    let Some(copy) = OwnCopy::needed(&install.dirs)? else {
        return Ok(None);
    };
    let path = copy.path.display();
    output::note(format_args!(
        "The entry starts {path}, which is missing or another version."
    ));
    if let Some(refusal) = install.ask("Put this version there?")? {
        return Ok(Some(refusal));
    }
    write(&install.dirs)?;
    output::note("A running gateway stays as it is until its host restarts it.");
    Ok(Some(ExitCode::SUCCESS))
}

/// Follows a hint that names a command, if typing that command would fail.
pub fn explain_hints() {
    if output::has_named_a_command() && runs_from_cache() && !is_on_path() {
        output::note(
            "In place of `trunkline`, which is not on your PATH, type what you started this with, such as `npx …` or `uvx …`.",
        );
    }
}
