//! Sends a script's requests to a live server and compares what comes back.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::timeout;

use super::compare::{Comparer, Live};
use super::policy::Permits;
use super::recorded::{Scene, Script, Step};
use crate::config::{Entry, Server};
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Context, Offer};
use crate::protocol::meta;
use crate::redact::placeholders;
use crate::report::home::Home;
use crate::report::show::describe::count;

/// How long a server that died right after a reply gets to do so again.
const DYING_TIME: Duration = Duration::from_secs(1);

pub struct Replay<'a> {
    pub context: &'a Context,
    pub entry: &'a Entry,
    pub server: &'a Server,
    pub allow_writes: bool,
    pub patience: Duration,
}

#[derive(Serialize)]
pub struct Verdict {
    pub server: String,
    pub method: String,
    pub name: Option<String>,
    pub result: Likeness,
    /// Why it was skipped, what both did, and what was cut or masked.
    pub notes: Vec<String>,
    /// A unified diff from the recorded reply to the live one.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Likeness {
    Same,
    Different,
    Skipped,
}

impl Replay<'_> {
    /// Requests go one at a time, in the recorded order. A server that dies is started again.
    pub async fn run(
        &self,
        script: &Script,
        tell: &mut impl FnMut(Verdict),
    ) -> Result<(), Diagnosis> {
        let offer = recorded_offer(script);
        let open = async || Connection::open(self.context, self.server, &offer, &|_| {}).await;
        let mut connection = match (open().await, script.was_ready) {
            (Ok(connection), true) => connection,
            (Err(why), true) => return Err(why),
            (Err(why), false) => {
                tell(self.verdict(
                    "start",
                    Likeness::Same,
                    format!("it fails, as recorded: {}", why.cause),
                ));
                return Ok(());
            }
            (Ok(connection), false) => {
                tell(self.verdict(
                    "start",
                    Likeness::Different,
                    "it starts now, and did not then".into(),
                ));
                connection.close().await;
                return Ok(());
            }
        };
        let listing = timeout(self.patience, connection.list_all())
            .await
            .ok()
            .and_then(Result::ok);
        let permits = Permits::new(self.entry, listing.unwrap_or_default(), self.allow_writes);
        let (home, mut noise_lines) = (Home::of_user(), 0);
        let comparer = Comparer {
            redactor: &self.context.redactor,
            home: &home,
        };
        for scene in worth_sending(script) {
            let mut verdict = Verdict {
                name: scene.target(),
                notes: Vec::new(),
                ..self.verdict(&scene.method, Likeness::Skipped, String::new())
            };
            if let Some(reason) = permits.refusal(scene) {
                verdict.notes.push(reason.into());
                tell(verdict);
                continue;
            }
            if !connection.is_open() {
                noise_lines += connection.output().noise_lines;
                connection.close().await;
                connection = open().await?;
            }
            if placeholders(&scene.params).next().is_some() {
                verdict
                    .notes
                    .push("the request was masked, and was sent with its placeholders".into());
            }
            let live = self
                .send(&connection, scene, &home, &mut verdict.notes)
                .await;
            comparer.judge(scene, &live, &mut verdict);
            tell(verdict);
        }
        noise_lines += connection.output().noise_lines;
        connection.close().await;
        if script.noise_lines + noise_lines > 0 {
            // Skipped requests make no noise, so silence alone shows no difference.
            let likeness = match (script.noise_lines, noise_lines) {
                (0, _) => Likeness::Different,
                (_, 0) => Likeness::Skipped,
                _ => Likeness::Same,
            };
            let note = format!(
                "{} on stdout then, and {noise_lines} now",
                count(script.noise_lines, "stray line")
            );
            tell(self.verdict("noise", likeness, note));
        }
        Ok(())
    }

    async fn send(
        &self,
        connection: &Rc<Connection>,
        scene: &Scene,
        home: &Home,
        notes: &mut Vec<String>,
    ) -> Live {
        let request = connection.request(&scene.method, &home.restore(&scene.params));
        let live = match timeout(self.patience, request).await {
            Ok(Ok(reply)) => Live::Replied(reply),
            Ok(Err(why)) if why.code == "invalid-reply" => Live::Invalid(why.cause),
            Ok(Err(why)) if connection.is_open() => Live::Silent(why.cause),
            Ok(Err(why)) => Live::Died(why.cause),
            Err(_) => Live::Silent(format!(
                "no reply within {}",
                humantime::format_duration(self.patience)
            )),
        };
        if scene.reply().is_some() && scene.steps.iter().any(|step| matches!(step, Step::Exit(_))) {
            notes.push(match timeout(DYING_TIME, connection.ended()).await {
                Ok(why) => format!("the server died afterwards, as recorded: {}", why.cause),
                Err(_) => "the recorded server died afterwards, and this one did not".into(),
            });
        }
        live
    }

    fn verdict(&self, method: &str, result: Likeness, note: String) -> Verdict {
        Verdict {
            server: self.entry.id.clone(),
            method: method.into(),
            name: None,
            result,
            notes: vec![note],
            diff: None,
        }
    }
}

/// Servers list other tools for other hosts, so this one is offered what the recorded one was.
fn recorded_offer(script: &Script) -> Offer {
    let capabilities = script.scenes.iter().find_map(|scene| {
        let request = scene.request.message()?;
        request.param("capabilities").or(request
            .meta
            .and_then(|meta| meta.get(meta::CLIENT_CAPABILITIES)))
    });
    Offer::new(capabilities.map_or("{}", |capabilities| capabilities.raw()))
}

/// Not the handshake or streams, which the connection sees to, and each list only once.
fn worth_sending(script: &Script) -> impl Iterator<Item = &Scene> {
    let mut listed = std::collections::HashSet::new();
    script
        .scenes
        .iter()
        .filter(move |scene| match &*scene.method {
            "initialize" | "server/discover" | "subscriptions/listen" | "ping" => false,
            method => !method.ends_with("/list") || listed.insert((method, &scene.params)),
        })
}
