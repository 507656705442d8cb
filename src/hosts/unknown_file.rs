//! Whether the file of a host that has no row is in the usual format.

use serde_json::Value;

use super::host_file::HostFile;
use crate::diagnose::Diagnosis;
use crate::known_hosts::{Host, Syntax};

/// Fails if its host would not find our entry there, or would lose the servers that move.
pub fn check_format(file: &HostFile) -> Result<(), Diagnosis> {
    if file.host != Host::other() {
        return Ok(());
    }
    let (path, usual) = (&file.path, file.host.files.section);
    let mut others = Host::all()
        .iter()
        .filter(|host| host.files.section != usual);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let likely = match extension.to_str() {
        Some("toml") => others.find(|host| host.files.syntax == Syntax::Toml),
        Some("yaml" | "yml") => None,
        _ => {
            let document = file.open()?;
            let root = document.value();
            let has_its_name =
                |host: &&Host| (host.files.project.iter()).any(|name| path.ends_with(name));
            let named = others.clone().find(has_its_name);
            let is_section = |key: &String| key == "mcp" || key.to_lowercase().ends_with("servers");
            let has_other_section = root.get(usual).is_none()
                && root
                    .as_object()
                    .is_some_and(|root| root.keys().any(is_section));
            let is_stray = |(id, _): &(String, Value)| root[usual].get(id).is_none();
            if named.is_none() && !has_other_section && !document.entries().iter().any(is_stray) {
                return Ok(());
            }
            // VS Code's settings.json has `mcp.servers`, which is not opencode's `mcp`.
            let has_its_section = |host: &&Host| {
                (root.get(host.files.section))
                    .is_some_and(|section| section.get("servers").is_none())
            };
            named.or_else(|| others.find(has_its_section))
        }
    };
    let cause = format!(
        "{} is not a JSON file that keeps its servers in \"{usual}\"",
        path.display()
    );
    let hint = format!(
        "name its host, as in `trunkline install {} --file {}`; for any other host, --print gives the entry to paste",
        likely.map_or("HOST", |host| host.name),
        shell_words::quote(&path.to_string_lossy())
    );
    Err(Diagnosis::usage(cause, hint))
}
