//! Edits a request for the era of the server that it goes to.

use super::suspended_calls::unknown_state;
use crate::downstream::ClientHello;
use crate::gateway::routing::{Destination, Routable};
use crate::gateway::session::{Answer, Request};
use crate::protocol::{Era, LogLevel, translate};

pub struct RequestTranslator {
    hello: ClientHello,
    /// What a legacy host's requests to modern servers carry in `_meta`, and the log level in it.
    protocol_fields: (String, Option<LogLevel>),
}

impl RequestTranslator {
    pub fn new(hello: ClientHello) -> Self {
        Self {
            protocol_fields: (hello.protocol_fields(None), None),
            hello,
        }
    }

    #[inline]
    pub fn translate(
        &mut self,
        open: &Request,
        request: &mut Routable<'_>,
        to: &Destination,
        host_level: Option<LogLevel>,
    ) -> Result<(), Answer> {
        let (edits, request) = (&mut request.edits, request.message);
        let has_state = request.request_state.is_some_and(|state| !state.is_null());
        match (open.era, to.connection.era()) {
            (Era::Modern, Era::Modern) => {}
            (Era::Legacy, Era::Legacy) => {
                if open.has_protocol_fields {
                    translate::strip_hop_meta(request, edits);
                }
                if let Some(params) = request.params.filter(|_| open.is_task_call)
                    && !to
                        .connection
                        .declares(&["tasks", "requests", "tools", "call"])
                {
                    edits.remove(params, &["task"]);
                }
            }
            // A legacy server issues no state, so sending this on would run the call again.
            (Era::Modern, Era::Legacy) if has_state => return Err(unknown_state()),
            (Era::Modern, Era::Legacy) => {
                translate::request_to_legacy(request, edits);
                // The server has one level, which must admit what any request wants.
                if let Some(level) = open.log_level
                    && to
                        .server
                        .client_state()
                        .log_level()
                        .is_none_or(|set| level < set)
                {
                    to.server.set_log_level(level);
                }
            }
            (Era::Legacy, Era::Modern) => {
                if self.protocol_fields.1 != host_level {
                    self.protocol_fields = (self.hello.protocol_fields(host_level), host_level);
                }
                translate::request_to_modern(request, self.protocol_fields.0.clone(), edits);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::gateway::testing::{TestHost, destination};
    use crate::protocol::{MODERN, meta};

    async fn translate(host: Era, server: Era, params: Value) -> Result<Value, Answer> {
        let (mut host, (to, _open)) = (TestHost::operating(host).await, destination(server).await);
        let (key, message) = host.request("tools/call", params);
        let open = host.session.request(key).unwrap();
        let mut request = Routable::new(key, open, &message);
        RequestTranslator::new(ClientHello::new("{}")).translate(open, &mut request, &to, None)?;
        Ok(serde_json::from_str(&request.edits.to_text()).unwrap())
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn only_a_modern_server_gets_protocol_fields_or_a_request_state() {
        for host in [Era::Legacy, Era::Modern] {
            for (server, version) in [(Era::Legacy, Value::Null), (Era::Modern, MODERN.into())] {
                let sent = translate(host, server, json!({"name": "work"}))
                    .await
                    .unwrap();
                assert_eq!(sent["params"]["_meta"][meta::PROTOCOL_VERSION], version);
            }
        }
        let retry = json!({"name": "work", "requestState": "s"});
        assert!(
            translate(Era::Modern, Era::Modern, retry.clone())
                .await
                .is_ok()
        );
        assert_eq!(
            translate(Era::Modern, Era::Legacy, retry).await,
            Err(unknown_state())
        );
    }
}
