//! `trunkline call`: calls a tool, reads a resource or gets a prompt, through a gateway.

mod arguments;
mod prompt;
mod show;
mod stderr;

use std::process::ExitCode;

use super::local_gateway::{self, LocalGateway, with_local_gateway};
use super::run::with_run;
use super::scope::Scope;
use super::{Outcome, lookup, output};
use crate::catalog::{Catalog, Kind, result_faults};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::Reply;
use crate::wire::{Json, quote};
pub use arguments::RawArguments;
use stderr::CallStderr;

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
        return Err(Diagnosis::usage(
            "a resource takes no arguments",
            "fill in a template's {variables} in the URI itself",
        ));
    }
    let raw = RawArguments::parse(&args.arguments)?;
    with_run(&args.scope, "call", true, async |run| {
        if let Some(file) =
            (run.config.files.last()).filter(|file| file.starts_with(run.context.dirs.projects()))
        {
            output::note(format!("Config: {}", file.display()));
        }
        let needed = needed_servers(&run.config, &args)?;
        with_local_gateway(run, needed, async |local| call(local, &args, &raw).await).await
    })
}

/// The ids of the servers that could have the name, or None if all must be asked.
fn needed_servers(config: &Config, args: &Args) -> Result<Option<Vec<String>>, Diagnosis> {
    if args.names_a_resource() || args.name.starts_with("trunkline_") {
        return Ok(None);
    }
    let catalog = Catalog::preview(&config.entries, config.settings.max_name_length, |_| false);
    let Some(owner) = catalog.likely_owner(&args.name) else {
        let bare = lookup::unprefixed(config.entries.iter());
        // A renamed tool that clashed has no sign of its server in its name.
        let renames = config
            .servers()
            .any(|server| !server.exposure.rename.is_empty());
        return Ok((!bare.is_empty() && !renames).then_some(bare));
    };
    let id = &config.entries[owner.0 as usize].id;
    if catalog.earlier_unprefixed(owner).next().is_none() {
        lookup::usable(config, id)?;
    }
    Ok(Some(lookup::with_earlier_unprefixed(config, id)))
}

async fn call(local: &LocalGateway, args: &Args, raw: &RawArguments) -> Outcome {
    let Some(target) = find(local, args) else {
        return not_found(local, args);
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
            let typed = raw.typed(schema)?;
            if let Some(key_warnings) = arguments::key_warnings(&typed, schema) {
                output::warn(format!("{}: {key_warnings}", args.name));
            }
            (method, format!(r#"{{"name":{name},"arguments":{typed}}}"#))
        }
    };
    let stderr = CallStderr::capture(local, &callee(local, &target, &params));
    local.gateway.confirm_with(prompt::ask);
    let reply = local.connection.request(method, &params).await?;
    let code = conclude(args, &target, reply).unwrap_or_else(|why| output::fail(&why));
    if code != ExitCode::SUCCESS {
        stderr.show(local).await;
    }
    Ok(code)
}

/// The server that does the work. For our call tools, that is the one of the tool that it names.
fn callee(local: &LocalGateway, target: &Target, params: &str) -> String {
    let catalog = local.gateway.catalog();
    let inner = || {
        let name = Json::parse(params)?.get("arguments")?.text("name")?;
        catalog.id_of(catalog.tool(&name)?.server)
    };
    let inner = inner().filter(|_| target.server == "trunkline");
    inner.unwrap_or(&target.server).to_owned()
}

/// Prints the reply.
fn conclude(args: &Args, target: &Target, reply: Reply) -> Outcome {
    let definition = target.definition.as_deref().and_then(Json::parse);
    let result = match reply {
        Reply::Result(result) => result,
        Reply::Error(error) => {
            let hint = "act on its message; `trunkline transcript list` has this run";
            let cause = format!("{} was answered with an error", args.name);
            let why = Diagnosis::new("refused", cause, hint).about(&target.server);
            return Err(why.with_evidence(show::error_lines(&error)));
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
        let evidence = faults.into_iter().take(20);
        return Err(why.about(&target.server).with_evidence(evidence));
    }
    if result.get("isError").is_some_and(Json::is_true) {
        output::note(format!("{} reported a failure.", args.name));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn find(local: &LocalGateway, args: &Args) -> Option<Target> {
    let (catalog, name) = (local.gateway.catalog(), args.name.as_str());
    let target = |kind, server: &str, definition| Target {
        kind,
        server: server.to_owned(),
        definition,
    };
    if args.names_a_resource() {
        let server = catalog.id_of(catalog.resource(name)?.0)?;
        return Some(target(Kind::Resources, server, None));
    }
    let (kind, route) = match (catalog.tool(name), catalog.prompt(name)) {
        (Some(route), _) if !args.prompt => (Kind::Tools, route),
        (_, Some(route)) => (Kind::Prompts, route),
        _ if args.prompt => return None,
        _ => {
            let (_, definition) = local.own_tools().into_iter().find(|(own, _)| own == name)?;
            return Some(target(Kind::Tools, "trunkline", Some(definition)));
        }
    };
    let is_it = |definition: Json<'_>| definition.get("name").is_some_and(|own| own.is(name));
    let mut all = catalog.shown(route.server, kind).into_iter();
    let shown = all.find(|shown| Json::parse(&shown.definition).is_some_and(is_it))?;
    let server = catalog.id_of(route.server)?;
    Some(target(kind, server, Some(shown.definition)))
}

/// Says why a name leads nowhere: it is withheld, its server failed, or it is a typo.
fn not_found(local: &LocalGateway, args: &Args) -> Outcome {
    let (catalog, name) = (local.gateway.catalog(), &args.name);
    if let Some(why) = catalog.withheld(name) {
        return Err(why.about(name));
    }
    if let Some(why) = catalog.why_hidden(name).filter(|_| !args.prompt) {
        return Err(why);
    }
    let owner = catalog
        .likely_owner(name)
        .and_then(|key| catalog.id_of(key));
    let mut code = "usage";
    for server in local.gateway.snapshot().servers {
        if owner == Some(&server.id) && server.state == "disabled" {
            output::note(format!("Its server, {}, is disabled.", server.id));
        }
        if let Some(why) = local_gateway::failure(&server) {
            output::report(output::BAD, "error", &why.about(&server.id));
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
    let cause = format!("there is no {what} {name:?}");
    Err(Diagnosis::new(code, cause, hint))
}
