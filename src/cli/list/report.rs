//! What `list` has found; with `--json`, its output.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::catalog::{Kind, Shown, estimated_tokens};
use crate::cli::local_gateway::{LocalGateway, failure};
use crate::diagnose::Diagnosis;
use crate::wire::Json;

/// What the gateway's own tools are listed under.
const OWN: &str = "trunkline";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub config_files: Vec<String>,
    pub servers: Vec<Server>,
    pub tools: Vec<Item>,
    pub prompts: Vec<Item>,
    pub resources: Vec<Item>,
    pub resource_templates: Vec<Item>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub id: String,
    pub state: String,
    pub tools: usize,
    /// Of its listed tools' definitions and its instructions, which a model is sent every time.
    pub bytes: usize,
    pub estimated_tokens: usize,
    pub failure: Option<Diagnosis>,
    pub warnings: Vec<Diagnosis>,
}

#[derive(Serialize)]
pub struct Item {
    pub server: String,
    /// What `call` takes: the exposed name, or the URI.
    pub name: String,
    pub original: String,
    pub listed: bool,
    /// Whether the user is asked before each call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub confirm: bool,
    pub definition: Box<RawValue>,
}

impl Report {
    pub fn of(local: &LocalGateway, only: Option<&str>) -> Self {
        let (snapshot, catalog) = (local.gateway.snapshot(), local.gateway.catalog());
        let mut report = Self {
            config_files: snapshot.config_files,
            ..Self::default()
        };
        let is_wanted = |id: &str| only.is_none_or(|only| only == id);
        for (key, id) in catalog.members().filter(|(_, id)| is_wanted(id)) {
            let mut server = Server::new(id, "");
            if let Some(seen) = snapshot.servers.iter().find(|seen| seen.id == id) {
                (server.state, server.failure, server.warnings) =
                    (seen.state.clone(), failure(seen), seen.warnings.clone());
            }
            server.add_cost(
                &catalog
                    .instructions_of(key)
                    .map(|own| own.whole())
                    .unwrap_or_default(),
            );
            for kind in Kind::ALL {
                for shown in catalog.shown(key, kind) {
                    report.add(&mut server, kind, shown);
                }
            }
            report.servers.push(server);
        }
        if only.is_none() {
            let mut own = Server::new(OWN, "ready");
            for (name, definition) in local.own_tools() {
                let shown = Shown {
                    original: &name,
                    definition,
                    listed: true,
                    needs_confirmation: false,
                };
                report.add(&mut own, Kind::Tools, shown);
            }
            report.servers.push(own);
        }
        report
    }

    fn add(&mut self, server: &mut Server, kind: Kind, shown: Shown<'_>) {
        if kind == Kind::Tools {
            server.tools += 1;
            server.add_cost(if shown.listed { &shown.definition } else { "" });
        }
        let list = match kind {
            Kind::Tools => &mut self.tools,
            Kind::Prompts => &mut self.prompts,
            Kind::Resources => &mut self.resources,
            Kind::Templates => &mut self.resource_templates,
        };
        let name = Json::parse(&shown.definition).and_then(|item| item.text(kind.identity()));
        if let Some(name) = name.map(String::from)
            && let Ok(definition) = RawValue::from_string(shown.definition)
        {
            list.push(Item {
                server: server.id.clone(),
                name,
                original: shown.original.to_owned(),
                listed: shown.listed,
                confirm: shown.needs_confirmation,
                definition,
            });
        }
    }
}

impl Server {
    fn new(id: &str, state: &str) -> Self {
        Self {
            id: id.to_owned(),
            state: state.to_owned(),
            ..Self::default()
        }
    }

    fn add_cost(&mut self, text: &str) {
        self.bytes += text.len();
        self.estimated_tokens += estimated_tokens(text);
    }
}
