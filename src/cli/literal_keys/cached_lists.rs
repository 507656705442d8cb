//! A move changes a server's entry, by which its lists are cached, and not the server.

use crate::config::{self, Config, Layers, Sources, StoredValues};
use crate::downstream::Context;
use crate::files::Dirs;
use crate::probe;
use crate::redact::Redactor;

/// Gives each entry that now names one of these secrets the lists that it had with the value.
pub async fn carry_over_lists(values: &StoredValues, sources: &Sources, dirs: &Dirs) {
    if values.is_empty() {
        return;
    }
    let (now, mut before) = (config::load(sources, dirs), Config::default());
    let layers = Layers::read(&now.files);
    for entry in &now.entries {
        let mut merged = layers.get(&entry.id).unwrap_or_default();
        let fill = |name: Option<&str>, text: &str| values.put_escaped_values(name, text);
        merged.written = config::rewrite_value(&entry.written, &fill);
        if merged.written != entry.written {
            before.add_merged(&entry.id, &merged, sources.origin(&merged.file, dirs));
        }
    }
    let context = Context::new(
        sources.environment.clone(),
        dirs.clone(),
        Redactor::default(),
    );
    now.register_secrets(&context.redactor);
    before.register_secrets(&context.redactor);
    for from in before.servers() {
        let Some(to) = now.entry(&from.id).and_then(|entry| entry.server()) else {
            continue;
        };
        probe::copy_cache(&context, from, to).await;
        let at_home = |server| probe::in_folder(server, std::env::home_dir()?);
        if let Some((from, to)) = at_home(from).zip(at_home(to)) {
            probe::copy_cache(&context, &from, &to).await;
        }
    }
}
