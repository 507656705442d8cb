//! An entry's `share`, and what it changes so that the first window leaves no mark on the server.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::config::parse::fields::Fields;
use crate::config::{Launch, Origin, Problem, Server, Share, normalised};
use crate::files;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    User,
    Workspace,
}

pub fn scope(entry: Fields) -> Result<Option<Scope>, Problem> {
    let scopes = [("user", Scope::User), ("workspace", Scope::Workspace)];
    match entry.flag("share") {
        Ok(is_on) => Ok((is_on == Some(true)).then_some(Scope::User)),
        Err(_) => entry.choice("share", &scopes),
    }
}

pub fn apply(
    mut server: Server,
    (entry, origin): (Fields, Origin),
    linger: Duration,
    warnings: &mut Vec<String>,
) -> Result<Server, Problem> {
    let (Some(scope), Launch::Command(command)) = (scope(entry)?, &mut server.launch) else {
        return Ok(server);
    };
    if entry.flag("inheritEnv")? == Some(true) {
        warnings.push(
            "\"inheritEnv\" is ignored: a shared server gets only its \"env\" and the basics"
                .into(),
        );
    }
    command.inherits_only_basics = true;
    let project = match (scope, origin.workspace) {
        (Scope::User, _) => None,
        (Scope::Workspace, Some(folder)) => Some(files::resolve(folder)),
        // Windows that name no project may each be on another.
        (Scope::Workspace, None) => return Ok(server),
    };
    command.cwd = (command.cwd.take().or(project.clone())).or_else(std::env::home_dir);
    // With no window, nobody would see an edit.
    let linger = server.watch.as_ref().map_or(linger, |_| Duration::ZERO);
    server.share = Some(Share { project, linger });
    Ok(server)
}

impl Server {
    /// Takes back the `cwd` that a shared server has only because its entry names none.
    pub fn take_default_folder(&mut self, written: &Value) -> Option<PathBuf> {
        let is_default = self.share.is_some() && normalised(written)["cwd"].is_null();
        match &mut self.launch {
            Launch::Command(command) if is_default => command.cwd.take(),
            _ => None,
        }
    }
}
