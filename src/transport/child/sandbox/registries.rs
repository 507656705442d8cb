//! The registries that `npx`, `uvx` and their kin download a server from, as the user has set them.

use std::path::{Path, PathBuf};
use std::process;

use super::rules::Rules;
use super::variable;
use crate::config::{Command, Sandbox};
use crate::diagnose::programs;

struct PackageManager {
    programs: &'static [&'static str],
    defaults: &'static [&'static str],
    variables: &'static [&'static str],
    options: &'static [&'static str],
    /// Variables that name a file of settings.
    file_variables: &'static [&'static str],
    /// From the home folder, the config folder, /etc, the program's own folder or the server's.
    files: &'static [&'static str],
    /// How a key that names a registry ends, in those files.
    keys: &'static [&'static str],
}

const MANAGERS: [PackageManager; 2] = [
    PackageManager {
        programs: &["npx", "npm", "pnpx", "pnpm", "bunx"],
        defaults: &["https://registry.npmjs.org"],
        variables: &["npm_config_registry"],
        options: &["--registry"],
        file_variables: &["npm_config_userconfig", "npm_config_globalconfig"],
        files: &[".npmrc", "npmrc", "../etc/npmrc"],
        keys: &["registry"],
    },
    PackageManager {
        programs: &["uvx", "uv"],
        defaults: &["https://pypi.org", "https://files.pythonhosted.org"],
        variables: &[
            "UV_DEFAULT_INDEX",
            "UV_INDEX",
            "UV_INDEX_URL",
            "UV_EXTRA_INDEX_URL",
        ],
        options: &[
            "--default-index",
            "--index",
            "--index-url",
            "-i",
            "--extra-index-url",
        ],
        file_variables: &["UV_CONFIG_FILE"],
        files: &["uv/uv.toml", "uv.toml"],
        keys: &["url"],
    },
];

/// As rules for `allowedDomains`.
pub fn of(
    command: &Command,
    server: &process::Command,
    rules: &Rules,
    cwd: Option<&Path>,
) -> Vec<String> {
    let home = std::env::home_dir().unwrap_or_default();
    let config = variable(server, "XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let beside = Path::new(server.get_program()).parent();
    let folders = Vec::from_iter(
        [&home, &config, Path::new("/etc")]
            .into_iter()
            .chain(beside)
            .chain(cwd),
    );
    let line = Vec::from_iter(server.get_args().map(|arg| arg.to_string_lossy())).join(" ");
    let words = Vec::from_iter(line.split([' ', '=']));

    let mut texts = Vec::new();
    let is_used =
        |it: &&PackageManager| programs(command).any(|name| it.programs.contains(&&*name));
    for manager in MANAGERS.iter().filter(is_used) {
        let values =
            |names: &'static [&str]| names.iter().filter_map(|name| variable(server, name));
        texts.extend(manager.defaults.iter().map(|url| url.to_string()));
        texts.extend(values(manager.variables).map(|it| it.to_string_lossy().into_owned()));
        let options = (0..words.len()).filter(|at| manager.options.contains(&words[*at]));
        // uv also takes NAME=URL.
        texts.extend(options.filter_map(|at| {
            let mut values = words[at + 1..].iter().take(2);
            values
                .find(|it| it.contains("://"))
                .map(|it| it.to_string())
        }));
        let usual = folders
            .iter()
            .flat_map(|it| manager.files.iter().map(|name| it.join(name)));
        let files = usual.chain(values(manager.file_variables).map(PathBuf::from));
        // In a file that it may write, a server could allow itself any domain.
        for file in files.filter(|file| !rules.may_write(file)) {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            texts.extend(settings_in(&text, manager.keys).map(str::to_owned));
        }
    }
    texts.iter().flat_map(|text| domains_in(text)).collect()
}

/// The values of these keys in an INI or TOML file. A TOML list may go on over several lines.
fn settings_in<'a>(text: &'a str, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let lines = text.lines().map(str::trim);
    let lines = lines.filter(|line| !line.starts_with(['#', ';']));
    lines.filter_map(|line| match line.split_once('=') {
        Some((key, value)) => keys
            .iter()
            .any(|it| key.trim().ends_with(it))
            .then_some(value),
        None => Some(line),
    })
}

fn domains_in(text: &str) -> impl Iterator<Item = String> {
    text.split([' ', '=', ',', '"', '\'']).filter_map(|word| {
        let url = url::Url::parse(word).ok()?;
        Sandbox::domain_rule(&format!("{}:{}", url.host()?, url.port_or_known_default()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_registries_are_taken_from_a_file_of_settings() {
        let found = |text: &str, manager: &PackageManager| {
            Vec::from_iter(settings_in(text, manager.keys).flat_map(domains_in))
        };
        let npmrc = "registry=https://a.example/npm/\n; registry=https://old.example\n\
            @acme:registry = http://u:p@b.example:8080\nproxy=http://proxy.example\n\
            //c.example/:_authToken=x";
        assert_eq!(
            found(npmrc, &MANAGERS[0]),
            ["a.example:443", "b.example:8080"]
        );
        let uv = "extra-index-url = [\n  \"https://a.example/simple\",\n]\n\
            [[index]]\nname = \"b\"\nurl = 'https://b.example'";
        assert_eq!(found(uv, &MANAGERS[1]), ["a.example:443", "b.example:443"]);
    }
}
