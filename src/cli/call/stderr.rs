//! What the server wrote to stderr during a call that failed. Many say why only there.

use std::rc::Rc;
use std::time::Duration;

use crate::cli::local_gateway::LocalGateway;
use crate::cli::output::{self, DIM, PLAIN, Text};
use crate::downstream::Connection;

/// A server may log the failure after its reply, and exit as soon as its input ends.
const AFTER_REPLY: Duration = Duration::from_millis(250);

/// None for a server with no process.
pub struct CallStderr(Option<Rc<Connection>>);

impl CallStderr {
    pub fn capture(local: &LocalGateway, server: &str) -> Self {
        let connection = (local.gateway.connection(server)).filter(|found| found.pid().is_some());
        connection.iter().for_each(|found| found.capture_stderr());
        Self(connection)
    }

    /// Stops the gateway, so that all of it has been read.
    pub async fn show(self, local: &LocalGateway) {
        // The gateway's answer for a server that died has its last output already.
        let Some(connection) = self.0.filter(|connection| connection.is_open()) else {
            return;
        };
        tokio::time::sleep(AFTER_REPLY).await;
        local.connection.close().await;
        let lines = output::redacted(&connection.captured_stderr().join("\n"));
        if lines.is_empty() {
            return;
        }
        let mut text = Text::new(
            PLAIN,
            format!("{} wrote to stderr:", connection.server_id()),
        );
        for line in lines.lines() {
            text.push(DIM, "\n  | ").push(PLAIN, line);
        }
        text.note();
    }
}
