//! Reaching one server directly, and through a gateway process that runs that server alone.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Map, json};
use tempfile::TempDir;

use super::plan::Plan;
use crate::config::{Command, Config, Entry, Launch, Protocol, Server, Sources};
use crate::diagnose::Diagnosis;
use crate::downstream::{self, ClientHello, Connection, Context};
use crate::files::SCRATCH_VARIABLE;
use crate::protocol::Era;

/// The user's config and plan, and what connections need.
pub struct Connector<'a> {
    pub sources: &'a Sources,
    pub config: &'a Config,
    pub context: &'a Context,
    /// Takes the gateway's transcripts, logs and cache.
    pub scratch: &'a Path,
    pub plan: &'a Plan,
}

impl Connector<'_> {
    /// A built-in server is run as a process too, as a host would have to run it.
    pub(super) async fn connect(&self, server: &Server) -> Result<Rc<Connection>, Diagnosis> {
        let mut server = server.clone();
        if let Launch::Memo { dir } = &server.launch {
            server.launch =
                Launch::Command(own_command(["memo".to_owned(), option("--dir", dir)])?);
        }
        downstream::connect(self.context, &server, &ClientHello::new("{}"), &|_| {}).await
    }

    /// How to launch the gateway. It reads the user's own files, so that no secret is copied,
    /// under one more that disables the other servers.
    pub(super) fn gateway(
        &self,
        server: &Server,
        is_embedded: bool,
        era: Era,
    ) -> Result<Server, Diagnosis> {
        let mut entries = Map::new();
        let is_other = |entry: &&Entry| entry.id != server.id;
        for entry in self.config.entries.iter().filter(is_other) {
            let mut disabled = json!({ "disabled": true });
            // Its prefix may decide the measured server's.
            if let Some(prefix) = &entry.prefix {
                disabled["prefix"] = json!(prefix);
            }
            entries.insert(entry.id.clone(), disabled);
        }
        if let (true, Launch::Command(echo)) = (is_embedded, &server.launch) {
            let entry = json!({ "command": echo.program.replace("${", "$${"), "args": echo.args });
            entries.insert(server.id.clone(), entry);
        }
        let overlay = self.scratch.join("only-one-server.json");
        let root = json!({ "mcpServers": entries, "trunkline": { "shareLingerMs": 0 } });
        std::fs::write(&overlay, root.to_string()).map_err(no_scratch)?;

        let is_present = |file: &&PathBuf| !self.config.absent.contains(file);
        let files = self.config.files.iter().filter(is_present);
        let workspace = self.sources.workspace.as_ref();
        let mut arguments = vec!["serve".to_owned()];
        arguments.extend(files.chain([&overlay]).map(|file| option("--config", file)));
        arguments.extend(workspace.map(|folder| option("--workspace", folder)));
        let mut command = own_command(arguments)?;
        let scratch = self.scratch.display().to_string();
        command.env.insert(SCRATCH_VARIABLE.to_owned(), scratch);
        let mut gateway = Server::new("the gateway", Launch::Command(command));
        gateway.protocol = Some(match era {
            Era::Legacy => Protocol::Legacy,
            Era::Modern => Protocol::Modern,
        });
        Ok(gateway)
    }
}

pub fn scratch_folder() -> Result<TempDir, Diagnosis> {
    TempDir::with_prefix("trunkline-bench-").map_err(no_scratch)
}

pub fn own_command(arguments: impl Into<Vec<String>>) -> Result<Command, Diagnosis> {
    let program = std::env::current_exe().map_err(|error| {
        let cause = format!("the running trunkline program cannot be found: {error}");
        Diagnosis::new("own-program", cause, "run it again by its full path")
    })?;
    Ok(Command {
        program: program.display().to_string(),
        args: arguments.into(),
        ..Command::default()
    })
}

fn option(name: &str, path: &Path) -> String {
    format!("{name}={}", path.display())
}

fn no_scratch(error: std::io::Error) -> Diagnosis {
    let cause = format!("could not make a scratch folder: {error}");
    let folder = std::env::temp_dir();
    let hint = format!("check that {} can be written", folder.display());
    Diagnosis::new("no-scratch-folder", cause, hint)
}
