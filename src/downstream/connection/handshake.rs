//! The first exchange with a server: `initialize`, or `server/discover` for a modern one.

use std::rc::Rc;

use super::pending::Reply;
use super::state::{Connection, InitializeResult};
use crate::diagnose::{self, Diagnosis, Retry};
use crate::downstream::ClientHello;
use crate::protocol::{Era, MODERN, compose, meta};
use crate::wire::Json;

pub(super) enum HandshakeError {
    /// The server answered, but not as one of that era would.
    Refused(Diagnosis),
    Silent(Diagnosis),
    Unreachable(Diagnosis),
}

impl From<HandshakeError> for Diagnosis {
    fn from(error: HandshakeError) -> Self {
        use HandshakeError::{Refused, Silent, Unreachable};
        let (Refused(why) | Silent(why) | Unreachable(why)) = error;
        why
    }
}

pub(super) async fn initialize(
    connection: &Rc<Connection>,
    hello: &ClientHello,
) -> Result<(), HandshakeError> {
    let era = connection.era();
    let (method, params) = match era {
        Era::Legacy => ("initialize", hello.initialize_params()),
        Era::Modern => ("server/discover", "{}".to_owned()),
    };
    let mut outcome = connection.request(method, &params).await;
    // The specification has a client retry with a version that the refusal lists.
    if era == Era::Modern
        && matches!(&outcome, Ok(Reply::Error(error)) if lists_modern(error, &["data", "supported"]))
    {
        outcome = connection.request(method, &params).await;
    }
    let reply = outcome.map_err(|why| {
        match matches!(&*why.code, "connection" | "tls") || why.retry == Retry::AfterLogin {
            true => HandshakeError::Unreachable(why),
            false => HandshakeError::Silent(why),
        }
    })?;
    let text = reply.into_result(method).map_err(HandshakeError::Refused)?;
    let result = Json::parse(&text).unwrap_or(Json::EMPTY_OBJECT);
    let (version, info) = match era {
        Era::Legacy => {
            connection.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
            let version = result.text("protocolVersion");
            (
                version.unwrap_or(hello.legacy_version().into()),
                result.get("serverInfo"),
            )
        }
        Era::Modern if lists_modern(&text, &["supportedVersions"]) => {
            (MODERN.into(), result.at(&["_meta", meta::SERVER_INFO]))
        }
        Era::Modern => {
            let error = compose::error_object(0, &format!("{MODERN} is not among its versions"));
            return Err(HandshakeError::Refused(diagnose::refused(method, &error)));
        }
    };
    let object = |value: Option<Json<'_>>| {
        let value = value.filter(|value| value.is_object());
        value.unwrap_or(Json::EMPTY_OBJECT).to_string()
    };
    connection.set_initialized(InitializeResult {
        version: version.into_owned(),
        capabilities: object(result.get("capabilities")),
        server_info: object(info),
        instructions: result.text("instructions").map(String::from),
        text: text.clone(),
    });
    Ok(())
}

fn lists_modern(json: &str, path: &[&str]) -> bool {
    let versions = Json::parse(json).and_then(|value| value.at(path));
    versions.is_some_and(|versions| versions.items().any(|version| version.is(MODERN)))
}
