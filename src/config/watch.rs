//! Watches the config files, and the env files and secrets that they name.

use super::load::variable_files;
use super::{Problem, Project, Sources};
use crate::files::{Dirs, Interest, Watch};

/// Blocks. Call it before each load.
pub fn watch(watch: &Watch, sources: &Sources, dirs: &Dirs) -> Result<(), Problem> {
    let survey = || {
        let mut files = [sources.files.clone(), variable_files(sources, dirs)].concat();
        // A project's file may be made later, for the workspace or for a folder above it.
        if let Some(workspace) = &sources.workspace
            && sources.takes_projects(dirs)
        {
            let projects = Project::around(workspace, dirs).into_iter();
            files.extend(projects.map(|project| project.file));
        }
        Interest::in_files(files)
    };
    watch.follow(survey).map_err(|error| {
        Problem::new(
            "config-unwatched",
            format!("changes to the config will not be noticed: {error}"),
            "restart the host after an edit; on Linux, raise fs.inotify.max_user_instances",
        )
    })
}
