//! A changed entry: the new server starts beside the old one, and takes over only when ready.

use std::rc::Rc;
use std::sync::Arc;

use tokio::time::sleep;

use super::serve::SERVERS_GONE;
use super::{Gateway, Handle};
use crate::catalog::ServerKey;
use crate::config;
use crate::diagnose::{Diagnosis, Retry};
use crate::downstream::{Server, Task};

/// Dropping it calls the replacement off.
pub struct Replacement {
    pub config: Arc<config::Server>,
    _work: Task,
}

/// Stops a candidate that does not take over.
struct Candidate(Option<Rc<Server>>);

impl Drop for Candidate {
    fn drop(&mut self) {
        self.0.take().inspect(|server| server.stop());
    }
}

impl Gateway {
    pub(super) fn begin_replacement(&mut self, key: ServerKey, config: Arc<config::Server>) {
        let (Some(handle), Some(old)) =
            (self.handle.upgrade(), self.roster.slot(key).server.clone())
        else {
            return;
        };
        let work = self.when(
            prove(handle, Rc::clone(&old), Arc::clone(&config)),
            move |gateway, outcome| {
                gateway.roster.slot_mut(key).replacement = None;
                match outcome {
                    Ok(mut candidate) => gateway.put_server(key, candidate.0.take()),
                    Err(mut why) => {
                        if old.is_retired() {
                            let way_back = gateway.start_server(old.config(), gateway.start);
                            gateway.put_server(key, way_back);
                        }
                        why.cause = format!("its changed entry does not work: {}", why.cause);
                        gateway.note_problem(key, why);
                    }
                }
                gateway.server_changed(&old);
            },
        );
        self.roster.slot_mut(key).replacement = Some(Replacement {
            config,
            _work: work,
        });
    }
}

async fn prove(
    handle: Rc<Handle>,
    old: Rc<Server>,
    config: Arc<config::Server>,
) -> Result<Candidate, Diagnosis> {
    let start = async || {
        let candidate = Candidate(
            handle.step(|gateway| gateway.start_server(Arc::clone(&config), gateway.start.live())),
        );
        if let Some(server) = &candidate.0 {
            server.started().await?;
        }
        Ok(candidate)
    };
    let is_blocked = |outcome: &Result<Candidate, Diagnosis>| matches!(outcome, Err(why) if why.retry == Retry::WhenReleased);
    let follows_an_edit = old.is_retired();
    if !follows_an_edit {
        let outcome = start().await;
        if !is_blocked(&outcome) || old.connection().is_none() {
            return outcome;
        }
    }
    // The two cannot run together. New calls wait while the old one finishes its own.
    let retiring = tokio::task::spawn_local(old.retire());
    handle.step(Gateway::status_changed);
    let _ = retiring.await;
    let outcome = start().await;
    if !(follows_an_edit && is_blocked(&outcome)) {
        return outcome;
    }
    drop(outcome);
    // The candidate of the earlier edit may keep its port while it is being stopped.
    sleep(SERVERS_GONE).await;
    start().await
}
