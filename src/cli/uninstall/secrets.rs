//! A host cannot read the secret store, so its file gets the values.

use serde_json::Value;

use crate::cli::install::Installation;
use crate::cli::{Outcome, output};
use crate::config::{self, Document, Problem, SecretStore, StoredValues};
use crate::hosts::{InstallRecord, Move};

/// The secrets that the configs and the record name. From now on they are masked.
pub struct Secrets(StoredValues);

impl Secrets {
    /// A store that cannot be read stops the command, or the host would lose those servers.
    pub fn read(install: &Installation, record: &InstallRecord) -> Outcome<Self> {
        let configs = (install.sources.files.iter()).filter_map(|file| Document::open(file).ok());
        let imported = record.moves().iter().map(|server| server.to.clone());
        let written = configs.map(|ours| ours.value()).chain(imported);
        let store = SecretStore::new(&install.dirs, &install.sources.environment);
        let values = StoredValues::read(&store, written.flat_map(|it| config::secret_names(&it)))?;
        values.iter().for_each(|(_, value)| output::mask(value));
        Ok(Self(values))
    }

    pub fn fill_config(&self, written: &Document) -> Result<Document, Problem> {
        let mut filled = written.clone();
        filled.rewrite_strings(&|name, text| self.0.put_escaped_values(name, text))?;
        Ok(filled)
    }

    pub fn fill_record(&self, record: &mut InstallRecord) {
        record.put_values(&self.0);
    }

    pub fn warn_of_plain_text<'a>(
        &self,
        install: &Installation,
        moves: impl Iterator<Item = &'a Move>,
    ) {
        let (mut entries, mut texts) =
            (Value::from_iter(moves.map(|it| it.to.clone())), Vec::new());
        config::visit_strings(&mut entries, &mut |text| texts.push(text.clone()));
        let written =
            (self.0.iter()).filter(|(_, value)| texts.iter().any(|it| it.contains(value)));
        let names = Vec::from_iter(written.map(|(name, _)| name)).join(", ");
        if !names.is_empty() {
            output::warn(format_args!(
                "{} cannot read the secret store, so its file gets the values of {names} in plain text; the store keeps them too",
                install.file.host.title
            ));
        }
    }
}
