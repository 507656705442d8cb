//! `trunkline completions`.

use clap::CommandFactory;

use super::{Cli, Outcome, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline completions bash > ~/.local/share/bash-completion/completions/trunkline
  trunkline completions fish > ~/.config/fish/completions/trunkline.fish
  echo 'source <(trunkline completions zsh)' >> ~/.zshrc
  trunkline completions powershell | Out-String | Invoke-Expression")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Outcome<()> {
    // The generator would include the hidden commands too.
    let all = Cli::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("trunkline")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "trunkline", &mut script);
    output::bytes(&script);
    Ok(())
}
