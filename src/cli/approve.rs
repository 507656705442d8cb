//! `trunkline approve`: shows how a pinned server's tools have changed, and accepts that.

use std::process::ExitCode;

use super::lookup::usable;
use super::output::{self, BOLD, DIM, PLAIN, Text};
use super::run::{Run, with_run};
use super::scope::Scope;
use super::{Outcome, changes};
use crate::catalog::{Difference, Listing, Pins};
use crate::config::Server;
use crate::diagnose::Diagnosis;
use crate::downstream::{self, CachedState, ClientHello, Context};
use crate::probe::counted;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trunkline approve gitlab\n  trunkline approve gitlab --yes")]
pub struct Args {
    /// The id of a server with "pin": true
    id: String,
    /// Accept without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    let (context, listing) = with_run(&args.scope, "approve", false, async |run| {
        let listing = live_listing(&run.context, pinned(run, &args.id)?).await;
        let listing = listing.map_err(|why| why.about(&args.id))?;
        Ok((run.context.clone(), listing))
    })?;
    let (id, Context { dirs, redactor, .. }) = (&args.id, &context);
    let recorded = Pins::load(dirs, id).unwrap_or_else(|damage| {
        output::warn(format!(
            "{id}: its pins cannot be read, so every tool counts as new ({})",
            damage.evidence.join("; ")
        ));
        None
    });
    let differences = recorded
        .as_ref()
        .unwrap_or(&Pins::none(id))
        .differences(&listing, redactor);
    if differences.is_empty() && recorded.is_some() {
        output::note(format!("{id}: every tool is as it was approved."));
        return Ok(ExitCode::SUCCESS);
    }
    differences.iter().for_each(show);
    let count = counted(differences.len(), "tool");
    if !output::confirm(format!("Approve {count} of {id}?"), args.yes)? {
        output::note("Nothing was approved.");
        return Ok(ExitCode::FAILURE);
    }
    // What was shown is what is saved, even if the server lists something else by now.
    Pins::approve(dirs, id, &listing, redactor).map_err(|why| why.about(id))?;
    output::note(format!(
        "Approved {count} of {id}. Running gateways pick this up by themselves."
    ));
    Ok(ExitCode::SUCCESS)
}

fn pinned<'a>(run: &'a Run, id: &str) -> Result<&'a Server, Diagnosis> {
    let server = usable(&run.config, id)?;
    let hint = r#"set "pin": true in its entry to have changes to its tools held for approval"#;
    if !server.exposure.pin {
        return Err(Diagnosis::usage(format!("{id} is not pinned"), hint));
    }
    Ok(server)
}

/// Servers list different tools to different hosts, so this sends the last host's capabilities.
async fn live_listing(context: &Context, server: &Server) -> Result<Listing, Diagnosis> {
    let hello = ClientHello::last_used(&context.dirs).await;
    let connection = downstream::connect(context, server, &hello, &|_| {}).await?;
    let listing =
        tokio::time::timeout(server.start_timeout, downstream::list_all(&connection)).await;
    let no_list = crate::diagnose::no_list(server.start_timeout, &connection.output());
    connection.close().await;
    let listing = listing.unwrap_or(Err(no_list))?;
    CachedState::store(context, server, &hello, (connection.era(), &listing)).await;
    Ok(listing)
}

fn show(difference: &Difference) {
    let (heading, approved) = match &difference.approved {
        Some(approved) => ("changed", approved.as_str()),
        None => ("new", ""),
    };
    let tool = escape_invisible(&difference.tool);
    let mut text = Text::new(BOLD, format!("{heading}: {tool}\n"));
    let hunks = changes::hunks(approved, &difference.current, 3);
    if hunks.is_empty() {
        text.push(PLAIN, "  The difference is inside a masked secret.\n");
    }
    for (at, hunk) in hunks.into_iter().enumerate() {
        text.push(DIM, if at > 0 { "  ...\n" } else { "" });
        for (style, mark, line) in hunk {
            let line = escape_invisible(line.trim_end_matches('\n'));
            text.push(style, format!("{mark} {line}\n"));
        }
    }
    text.data();
}

/// Spells out the characters that a terminal does not show but a model reads.
fn escape_invisible(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_ascii_graphic() {
            c.to_string()
        } else {
            c.escape_debug().to_string()
        }
    };
    text.chars().map(escaped).collect()
}
