//! The config in use, and whether a reloaded one may replace it.

use std::path::{Path, PathBuf};

use crate::catalog::Pins;
use crate::config::{Config, Entry};
use crate::diagnose::Diagnosis;
use crate::downstream::Context;
use crate::files::Dirs;
use crate::transcript::{Event, Peer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// Catches an edit made before the watch began, or one that a command cannot wait for.
    Check,
    /// Counts even if nothing changed, since it retries failed servers.
    Saved,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reload {
    Applied,
    Unchanged,
    Rejected,
}

pub struct ActiveConfig {
    config: Config,
    /// Why the config files, as they are now, are not the ones in use.
    problems: Vec<Diagnosis>,
}

impl ActiveConfig {
    pub fn new(config: Config) -> Self {
        Self {
            problems: problems_of(&config),
            config,
        }
    }

    pub fn get(&self) -> &Config {
        &self.config
    }

    pub fn problems(&self) -> &[Diagnosis] {
        &self.problems
    }

    /// Logs what is wrong with the config that the run began with.
    pub fn report(&self, context: &Context) {
        let problems = self.problems.iter().map(Diagnosis::to_string);
        problems
            .chain(self.config.warnings.clone())
            .for_each(|text| warn(context, text));
    }

    pub fn update(&mut self, config: Config, trigger: Trigger, context: &Context) -> Reload {
        config.register_secrets(&context.redactor);
        // A file that has never had a server in it may as well be missing.
        let entries = &self.config.entries;
        let is_in_use = |file: &&PathBuf| self.config.filled.contains(file);
        let absent = config.absent.iter().filter(is_in_use);
        let lost: Vec<Diagnosis> = absent.map(|file| lost_file(file)).collect();
        let mut problems = problems_of(&config);
        let is_missing = |problem: &Diagnosis| problem.code == "config-missing";
        // A broken file of a new project must not keep the last project's servers.
        let is_new = |file: &PathBuf| !self.config.files.contains(file);
        // Nor may a mistake beside a new guard keep the servers that lack it.
        let adds_guard = config.guard_keys > self.config.guard_keys;
        let must_apply =
            !config.unreadable.is_empty() && (adds_guard || config.unreadable.iter().all(is_new));
        let is_usable = lost.is_empty() && (must_apply || problems.iter().all(is_missing));
        if problems.is_empty() {
            problems = lost;
        }
        for new in problems.iter().filter(|it| !self.problems.contains(it)) {
            match must_apply {
                true => warn(context, new.to_string()),
                false => warn(
                    context,
                    format!("the running servers are left as they are: {new}"),
                ),
            }
        }
        self.problems = problems;
        let compared = |it: &Entry| (it.id.clone(), it.written.clone(), it.state.clone());
        let (old, new) = (entries.iter().map(compared), config.entries.iter());
        if !is_usable {
            return Reload::Rejected;
        } else if trigger == Trigger::Check
            && old.eq(new.map(compared))
            && (&self.config.files, &self.config.settings) == (&config.files, &config.settings)
        {
            return Reload::Unchanged;
        }
        let is_new = |text: &&String| !self.config.warnings.contains(text);
        for text in config.warnings.iter().filter(is_new) {
            warn(context, text.clone());
        }
        self.config = config;
        Reload::Applied
    }

    pub fn pin_files(&self, dirs: &Dirs) -> Vec<PathBuf> {
        let pinned = self.config.servers().filter(|server| server.exposure.pin);
        pinned.map(|server| Pins::path(dirs, &server.id)).collect()
    }
}

fn problems_of(config: &Config) -> Vec<Diagnosis> {
    config.problems.iter().map(|it| it.clone().into()).collect()
}

fn lost_file(file: &Path) -> Diagnosis {
    let cause = format!("the config file {} is now empty or missing", file.display());
    let hint = r#"put it back, or write {"mcpServers": {}} to stop every server"#;
    Diagnosis::new("config-missing", cause, hint)
}

fn warn(context: &Context, text: String) {
    tracing::warn!("{text}");
    context.recorder.event(Peer::HOST, Event::Warning(text));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Problem;
    use crate::downstream::testing::context;

    #[test]
    fn a_broken_file_is_rejected_and_a_save_counts_even_with_no_change() {
        let (mut active, context) = (ActiveConfig::new(Config::default()), context());
        let broken = Config {
            problems: vec![Problem::new("config-syntax", "broken", "")],
            ..Config::default()
        };
        assert_eq!(
            active.update(broken, Trigger::Saved, &context),
            Reload::Rejected
        );
        assert_eq!(active.problems().len(), 1);
        assert_eq!(
            active.update(Config::default(), Trigger::Check, &context),
            Reload::Unchanged
        );
        assert_eq!(
            active.update(Config::default(), Trigger::Saved, &context),
            Reload::Applied
        );
        assert_eq!(active.problems(), []);
    }
}
