//! The top-level help, with the commands in groups. clap has only one heading for them all.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Setting up", &["install", "uninstall", "completions"]),
    (
        "Managing servers",
        &["add", "set", "remove", "enable", "disable", "restart"],
    ),
    ("Granting access", &["secret", "login", "logout", "approve"]),
    (
        "Trying and diagnosing",
        &["list", "call", "doctor", "status", "transcript", "bench"],
    ),
    ("Launched by a host", &["serve", "memo"]),
];

pub fn grouped(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let names = GROUPS.iter().flat_map(|(_, names)| *names);
    let width = names.map(|name| name.len()).max().unwrap_or(0);
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        let _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            let _ = writeln!(template, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let _ = write!(
        template,
        "\n{header}Options:{header:#}\n{{options}}\n\n`trunkline help COMMAND` has a command's options and examples."
    );
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_visible_command_is_in_exactly_one_group() {
        let all = crate::cli::Cli::command();
        let visible = all.get_subcommands().filter(|one| !one.is_hide_set());
        let mut visible = Vec::from_iter(visible.map(Command::get_name));
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        visible.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, visible);
    }
}
