//! The command line: a file per command.

mod add;
mod approve;
mod bench;
mod call;
mod changes;
mod completions;
mod disable;
mod doctor;
mod echo;
mod enable;
mod install;
mod list;
mod local_gateway;
mod login;
mod logout;
mod lookup;
mod memo;
mod output;
mod remove;
mod run;
mod scope;
mod serve;
mod status;
mod target;
mod transcript;
mod uninstall;
mod watchdog;

use std::process::ExitCode;

use clap::Parser;

use crate::diagnose::Diagnosis;

/// `Ok(ExitCode::FAILURE)` is for a failure that the command has already reported.
type Outcome = Result<ExitCode, Diagnosis>;

/// One MCP entry that launches, merges and records all your MCP servers
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the gateway on stdio (this is what a host launches)
    Serve(serve::Args),
    /// Print the merged tools, resources and prompts
    List(list::Args),
    /// Call a tool, read a resource or get a prompt
    Call(call::Args),
    /// Put the one entry into a host, and move its servers behind it
    Install(install::Args),
    /// Put the servers back into the host and remove the entry
    Uninstall(uninstall::Args),
    /// Prove that a server works, then save it
    Add(add::Args),
    /// Take a server out of the config
    #[command(after_help = remove::EXAMPLES)]
    Remove(target::Args),
    /// Turn a disabled server back on
    #[command(after_help = enable::EXAMPLES)]
    Enable(target::Args),
    /// Turn a server off and keep its entry
    #[command(after_help = disable::EXAMPLES)]
    Disable(target::Args),
    /// Find out why a server fails
    Doctor(doctor::Args),
    /// Show the running gateways and their servers
    Status(status::Args),
    /// Sign in to a remote server
    Login(login::Args),
    /// Forget a remote server's login
    Logout(logout::Args),
    /// Review and accept a pinned server's changed tools
    Approve(approve::Args),
    /// Read, export and replay the recorded runs
    Transcript(transcript::Args),
    /// Measure per-call latency, direct and through the gateway
    Bench(bench::Args),
    /// Run geek-memo as a stand-alone stdio server
    Memo(memo::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    #[command(hide = true)]
    Watchdog,
    #[command(hide = true)]
    Echo,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::List(args) => list::run(args),
        Command::Call(args) => call::run(args),
        Command::Install(args) => install::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        Command::Add(args) => add::run(args),
        Command::Remove(args) => remove::run(args),
        Command::Enable(args) => enable::run(args),
        Command::Disable(args) => disable::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Status(args) => status::run(args),
        Command::Login(args) => login::run(args),
        Command::Logout(args) => logout::run(args),
        Command::Approve(args) => approve::run(args),
        Command::Transcript(args) => transcript::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Memo(args) => memo::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Watchdog => watchdog::run(),
        Command::Echo => echo::run(),
    };
    output::conclude(outcome)
}
