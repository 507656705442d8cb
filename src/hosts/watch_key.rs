//! `watch` to and from VS Code's `dev.watch`, whose globs start at the project and not at `cwd`.

use std::path::Path;

use serde_json::Value;

use super::host_file::HostFile;
use super::key_path::{self, is_set};
use crate::config;

const PROJECT: &str = "${workspaceFolder}/";

pub fn import(file: &HostFile, entry: &mut Value) {
    if entry.get("watch").is_some() {
        return;
    }
    let Some(mut globs) = key_path::take(entry, "dev/watch") else {
        return;
    };
    if file.project.is_some() && file.host.format.key("watch").is_some() {
        rewrite(&mut globs, |glob| match config::is_relative(glob) {
            true => format!("{PROJECT}{glob}"),
            false => glob.to_owned(),
        });
    }
    entry["watch"] = globs;
}

/// `ours` is normalised, and `folder` is its config file's. Returns what the host cannot keep.
pub fn export(file: &HostFile, ours: &Value, folder: &Path, entry: &mut Value) -> Option<String> {
    let (mut globs, title) = (Some(ours["watch"].clone()).filter(is_set)?, file.host.title);
    let Some(key) = file.host.format.key("watch") else {
        return Some(format!(
            "{title} cannot keep \"watch\": an edit will not restart this server"
        ));
    };
    let cwd = ours["cwd"].as_str().filter(|cwd| !cwd.is_empty());
    let cwd = cwd.map(|cwd| match config::is_relative(cwd) {
        true => folder.join(cwd).to_string_lossy().into_owned(),
        false => cwd.to_owned(),
    });
    let mut is_kept = file.project.is_some();
    rewrite(&mut globs, |glob| {
        let whole = match &cwd {
            Some(cwd) if config::is_relative(glob) => Path::new(cwd).join(glob),
            _ => glob.into(),
        };
        let mut starts = file
            .project
            .as_deref()
            .into_iter()
            .chain([PROJECT.as_ref()]);
        match starts.find_map(|start| whole.strip_prefix(start).ok()) {
            Some(inside) => inside.to_string_lossy().replace('\\', "/"),
            None => {
                is_kept &= config::is_relative(&whole.to_string_lossy());
                glob.to_owned()
            }
        }
    });
    key_path::put(entry, key, globs);
    (!is_kept).then(|| {
        format!("{title} watches only inside a project, from its own file; check \"dev.watch\"")
    })
}

/// Leaves the `!` of an exclusion in front.
fn rewrite(globs: &mut Value, mut change: impl FnMut(&str) -> String) {
    config::visit_strings(globs, &mut |text| {
        *text = match text.strip_prefix('!') {
            Some(glob) => format!("!{}", change(glob)),
            None => change(text),
        }
    });
}
