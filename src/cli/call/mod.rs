//! `trunkline call`: calls a tool, reads a resource or gets a prompt, through a gateway.

mod arguments;
mod show;

use std::process::ExitCode;

use super::list::visit::{self, Visit};
use super::run::{Run, block_on};
use super::scope::Scope;
use super::{Outcome, output};
use crate::catalog::{Catalog, Kind, Member, ServerKey, result_faults};
use crate::config::{Config, Entry};
use crate::diagnose::Diagnosis;
use crate::downstream::Reply;
use crate::wire::{Json, quote};
use arguments::Given;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline call geek-memo_append_memo entry=\"learn Rust\"
  trunkline call gitlab_list_issues project_id=42 labels=bug labels=urgent
  trunkline call gitlab_list_issues '{\"project_id\": \"42\"}' --json
  trunkline call memo://profile
  trunkline call geek-memo_daily_review")]
pub struct Args {
    /// A tool, a prompt or a resource's URI, as `trunkline list` shows it
    name: String,
    /// key=value pairs, typed by the tool's schema (repeat a key for an array); or one JSON object; or - to read that from stdin
    arguments: Vec<String>,
    /// Get the prompt of this name, even if a tool has it too
    #[arg(long)]
    prompt: bool,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    /// No exposed name has a colon, and every URI has.
    fn names_a_resource(&self) -> bool {
        self.name.contains(':') && !self.prompt
    }
}

struct Target {
    kind: Kind,
    server: String,
    /// None for a resource.
    definition: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    if args.names_a_resource() && !args.arguments.is_empty() {
        return Err(Diagnosis::new(
            "usage",
            "a resource takes no arguments",
            "fill in a template's {variables} in the URI itself",
        ));
    }
    let given = Given::parse(&args.arguments)?;
    block_on(async {
        let run = Run::begin(&args.scope, "call", true)?;
        if let Some(file) = run.sources.files.last().filter(|_| args.scope.project) {
            output::note(format!("Config: {}", file.display()));
        }
        let outcome = async {
            let needed = needed_servers(&run.config, &args)?;
            let is_wanted = |entry: &Entry| {
                needed
                    .as_ref()
                    .is_none_or(|needed| needed.contains(&entry.id))
            };
            visit::visit(&run, is_wanted, async |visit| {
                call(&visit, &args, &given).await
            })
            .await
        };
        let outcome = outcome.await;
        run.finish();
        outcome
    })
}

/// The ids of the servers that could have the name, or None if all must be asked.
fn needed_servers(config: &Config, args: &Args) -> Result<Option<Vec<String>>, Diagnosis> {
    if args.names_a_resource() || args.name.starts_with("trunkline_") {
        return Ok(None);
    }
    let mut catalog = Catalog::new();
    let members = (0..)
        .zip(&config.entries)
        .map(|(key, entry)| Member::of(ServerKey(key), entry));
    catalog.configure(members.collect(), config.settings.max_name_length);
    let Some(owner) = catalog.likely_owner(&args.name) else {
        let bare = visit::unprefixed(config.entries.iter());
        // A renamed tool that clashed has no sign of its server in its name.
        let renames = config
            .servers()
            .any(|server| !server.exposure.rename.is_empty());
        return Ok((!bare.is_empty() && !renames).then_some(bare));
    };
    let id = &config.entries[owner.0 as usize].id;
    if catalog.rivals(owner).next().is_none() {
        visit::usable(config, id)?;
    }
    Ok(Some(visit::with_rivals(config, id)))
}

async fn call(visit: &Visit, args: &Args, given: &Given) -> Outcome {
    let Some(target) = find(visit, args) else {
        return not_found(visit, args);
    };
    let definition = target.definition.as_deref().and_then(Json::parse);
    let name = quote(&args.name);
    let (method, params) = match definition {
        None => ("resources/read", format!(r#"{{"uri":{name}}}"#)),
        Some(definition) => {
            let of_prompt = arguments::schema_of_prompt(definition);
            let (method, schema) = match target.kind {
                Kind::Tools => ("tools/call", definition.get("inputSchema")),
                _ => ("prompts/get", Json::parse(&of_prompt)),
            };
            let schema = schema.unwrap_or(Json::EMPTY_OBJECT);
            let typed = given.typed(schema)?;
            if let Some(doubts) =
                Json::parse(&typed).and_then(|typed| arguments::doubts(typed, schema))
            {
                output::warn(format!("{}: {doubts}", args.name));
            }
            (method, format!(r#"{{"name":{name},"arguments":{typed}}}"#))
        }
    };
    let result = match visit.connection.request(method, &params).await? {
        Reply::Result(result) => result,
        Reply::Error(error) => {
            let hint = "act on its message; `trunkline transcript list` has this run, with what the server printed";
            let why = Diagnosis::new(
                "refused",
                format!("{} was answered with an error", args.name),
                hint,
            );
            let said = show::error_lines(&error);
            return Err(visit::about(&target.server, why.with_evidence(said)));
        }
    };
    let result = Json::parse(&result).unwrap_or(Json::EMPTY_OBJECT);
    match serde_json::from_str::<&serde_json::value::RawValue>(result.raw()) {
        Ok(raw) if args.json => output::json(&raw),
        _ => show::result(target.kind, result),
    }
    let faults = result_faults(target.kind, result, definition);
    if !faults.is_empty() {
        let hint = r#"fix the server, or tell its author; plain data belongs in {"type": "text", "text": "…"} or in `structuredContent`"#;
        let why = Diagnosis::new("invalid-result", "hosts will reject this result", hint);
        return Err(visit::about(
            &target.server,
            why.with_evidence(faults.into_iter().take(20)),
        ));
    }
    if result.get("isError").is_some_and(Json::is_true) {
        output::note(format!("{} reported a failure.", args.name));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn find(visit: &Visit, args: &Args) -> Option<Target> {
    let (catalog, name) = (visit.gateway.catalog(), args.name.as_str());
    let id_of = |key| {
        catalog
            .members()
            .find(|(own, _)| *own == key)
            .map(|(_, id)| id.to_owned())
    };
    if args.names_a_resource() {
        let server = id_of(catalog.resource(name)?.0)?;
        return Some(Target {
            kind: Kind::Resources,
            server,
            definition: None,
        });
    }
    let is_it = |definition: &Json<'_>| definition.get("name").is_some_and(|own| own.is(name));
    let tool = catalog
        .tool(name)
        .filter(|_| !args.prompt)
        .map(|route| (Kind::Tools, route));
    let Some((kind, route)) = tool.or_else(|| Some((Kind::Prompts, catalog.prompt(name)?))) else {
        let own = Json::parse(&visit.tools)?
            .get("tools")?
            .items()
            .find(is_it)
            .filter(|_| !args.prompt)?;
        return Some(Target {
            kind: Kind::Tools,
            server: "trunkline".to_owned(),
            definition: Some(own.to_string()),
        });
    };
    let mut definitions = catalog
        .shown(route.server, kind)
        .into_iter()
        .map(|shown| shown.definition);
    let definition =
        definitions.find(|definition| Json::parse(definition).as_ref().is_some_and(is_it))?;
    Some(Target {
        kind,
        server: id_of(route.server)?,
        definition: Some(definition),
    })
}

/// Says why a name leads nowhere: it is withheld, its server failed, or it is a slip.
fn not_found(visit: &Visit, args: &Args) -> Outcome {
    let (catalog, name) = (visit.gateway.catalog(), &args.name);
    if let Some(why) = catalog.withheld(name) {
        return Err(visit::about(name, why));
    }
    let mut code = "usage";
    for server in visit.gateway.snapshot().servers {
        if let Some(why) = visit::failure(&server) {
            visit::report_failure(&server.id, &why);
            code = "not-found";
        }
    }
    let hint = match catalog.suggest(name) {
        Some(near) => format!("did you mean {near}?"),
        None => "`trunkline list` shows what there is".to_owned(),
    };
    let what = match (args.names_a_resource(), args.prompt) {
        (true, _) => "resource",
        (false, true) => "prompt",
        (false, false) => "tool or prompt",
    };
    Err(Diagnosis::new(
        code,
        format!("there is no {what} {name:?}"),
        hint,
    ))
}
