//! `trunkline secret`: the values behind `${secret:NAME}`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal, Read};

use serde_json::json;

use super::literal_keys::commands::{self, ExpandArgs, MoveArgs};
use super::scope::Scope;
use super::{Outcome, output, run};
use crate::config::{self, Document, Layers, Place, Project, SecretStore};
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, Environment};

/// Linux drops the rest of a longer line, with no error.
const MAX_TERMINAL_LINE: usize = 4095;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline secret set github
  trunkline set github 'env.GITHUB_TOKEN=${secret:github}'
  trunkline secret list")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a value, from a hidden prompt or stdin
    #[command(
        after_help = "With TRUNKLINE_KEYCHAIN=off, or no keychain, it goes into an owner-only file.

Examples:
  trunkline secret set github
  trunkline secret set deploy-key < key.pem"
    )]
    Set {
        /// What ${secret:NAME} calls it
        name: String,
        /// Taken only so that the refusal does not print it
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// Show the names, where each value is, and which servers use it
    #[command(after_help = "Examples:
  trunkline secret list
  trunkline secret list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// Delete a value
    #[command(after_help = "Example:
  trunkline secret remove github")]
    Remove {
        /// The secret's name
        name: String,
    },
    /// Move the keys that the config spells out into the store
    Move(MoveArgs),
    /// Print a backup with the values that a move took out of it
    Expand(ExpandArgs),
}

pub fn run(args: Args) -> Outcome<()> {
    let dirs = run::dirs()?;
    let store = SecretStore::new(&dirs, &Environment::of_process());
    match args.command {
        Command::Set { name, value } if value.is_empty() && !name.contains('=') => {
            set(&store, &name)
        }
        Command::Set { .. } => Err(Diagnosis::usage(
            "a value is not taken as an argument, where your shell's history and other programs see it",
            "run `trunkline secret set NAME`, and paste it at the prompt or pipe it in",
        )),
        Command::List { json, scope } => list(&store, users(&scope, &dirs)?, json),
        Command::Move(args) => commands::move_keys(args),
        Command::Expand(args) => commands::expand(args, &store),
        Command::Remove { name } => remove(&store, users(&Scope::default(), &dirs)?, &name),
    }
}

fn remove(store: &SecretStore, users: Users, name: &str) -> Outcome<()> {
    if let (Some(ids), Some(_)) = (users.get(name), store.names()?.get(name)) {
        let ids = Vec::from_iter(ids.iter().cloned()).join(", ");
        output::warn(format!("it is still used by {ids}"));
        // After a move, not even a backup has the value.
        let question = "Delete it, though Trunkline has no other copy?";
        if !output::confirm(question, !io::stdin().is_terminal())? {
            return Err(Diagnosis::new(
                "declined",
                "nothing was removed",
                "`trunkline secret set` replaces a value",
            ));
        }
    }
    store.remove(name)?.into_iter().for_each(output::warn);
    output::note(format!("Removed {name}."));
    Ok(())
}

/// The hidden command that asks the keychain for another process of ours.
pub fn keychain() -> Outcome<()> {
    output::bytes(&config::answer_keychain_request().unwrap_or_default());
    Ok(())
}

fn set(store: &SecretStore, name: &str) -> Outcome<()> {
    config::check_secret_name(name).map_err(|it| Diagnosis::usage(it.cause, it.hint))?;
    let hint = "paste it at the prompt, or pipe it in";
    let refuse = |fault: &str| Diagnosis::usage(format!("the value {fault}"), hint);
    let bytes = read_value(name).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    let value = config::secret_from_bytes(&bytes).map_err(refuse)?;
    let saved = store.set(name, &value)?;
    output::note(format!("Stored {name} in {saved}."));
    output::note(format!("An entry gets it with ${{secret:{name}}}."));
    saved.warning.into_iter().for_each(output::warn);
    // Nothing shows the value later, so this would be hard to find.
    if value.trim() != value && !value.trim().contains('\n') {
        output::warn("it begins or ends with spaces or blank lines, which the server gets too");
    }
    Ok(())
}

fn read_value(name: &str) -> io::Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), config::MAX_SECRET_BYTES as u64 + 1);
    if !io::stdin().is_terminal() {
        return (io::stdin().take(limit).read_to_end(&mut bytes)).map(|_| bytes);
    }
    let terminals = [console::Term::stderr(), console::Term::stdout()];
    let terminal = terminals.into_iter().find(console::Term::is_term);
    let terminal = terminal.ok_or_else(|| io::Error::other("no terminal can show the prompt"))?;
    terminal.write_str(&format!("Value for {name} (hidden): "))?;
    match terminal.read_secure_line()? {
        line if cfg!(unix) && line.len() >= MAX_TERMINAL_LINE => Err(io::Error::other(
            "the terminal may have cut a line this long, so it has to be piped in",
        )),
        line if line.starts_with("-----BEGIN") || line.trim() == "{" => Err(io::Error::other(
            "the prompt takes one line, so a key file has to be piped in",
        )),
        line => Ok(line.into_bytes()),
    }
}

type Users = BTreeMap<String, BTreeSet<String>>;

/// The ids that name each secret, in this config and in any project's file.
fn users(scope: &Scope, dirs: &Dirs) -> Outcome<Users> {
    let sources = scope.sources(dirs)?;
    let open = |file: &std::path::PathBuf| Document::open(file).ok();
    let own = Vec::from_iter(sources.files.iter().filter_map(open));
    let projects = Vec::from_iter(Project::all_files(dirs).iter().filter_map(open));
    let mut users = Users::new();
    for project in projects.iter().map(Some).chain([None]) {
        let layers = Layers::of(own.iter().chain(project));
        for id in layers.ids() {
            let written = layers.get(id).map(|it| it.written).unwrap_or_default();
            for name in config::secret_names(&written) {
                users.entry(name).or_default().insert(id.to_owned());
            }
        }
    }
    Ok(users)
}

fn list(store: &SecretStore, users: Users, as_json: bool) -> Outcome<()> {
    let stored = store.names()?;
    let names = BTreeSet::from_iter(stored.keys().chain(users.keys()));
    let rows = names.iter().map(|&name| {
        let ids = Vec::from_iter(users.get(name).into_iter().flatten().cloned());
        (name, stored.get(name), ids)
    });
    if as_json {
        let row = |(name, place, ids)| json!({"name": name, "storedIn": place, "usedBy": ids});
        output::json(&json!({"secrets": Vec::from_iter(rows.map(row))}));
    } else if names.is_empty() {
        output::note("No secret is stored. `trunkline secret set NAME` stores one.");
    } else {
        let rows = rows.map(|(name, place, ids)| {
            let place = match place {
                Some(Place::Keychain) => "keychain",
                Some(Place::File) => "file",
                None => "not set",
            };
            [name.clone(), place.to_owned(), ids.join(", ")]
        });
        output::table(&["NAME", "STORED IN", "USED BY"], rows);
        if stored.values().any(|place| *place == Place::File) {
            let file = store.file().display().to_string();
            output::note(format!("The file is {file}, unencrypted and owner-only."));
        }
    }
    Ok(())
}
