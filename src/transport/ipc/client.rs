//! What a window or a command asks of brokers.

use std::io;
use std::time::Duration;

use futures::future::join_all;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::control::{self, Attach, Description, Hello, Receiver, Spec};
use super::{Carries, Endpoint, Stream};
use crate::files::{Dirs, Environment};
use crate::transport::child::detached;

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A little more than the two steps of stopping a child.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The streams for JSON-RPC and for control. `None` if no broker listens, or it is just leaving.
pub async fn open(endpoint: &Endpoint, attach: &Attach) -> io::Result<Option<[Stream; 2]>> {
    let (Some(data), Some((reader, mut writer))) = (
        endpoint.connect(Carries::JsonRpc).await?,
        endpoint.connect(Carries::Control).await?,
    ) else {
        return Ok(None);
    };
    let Some((number, data)) = control::ask(data, &Hello::Data).await else {
        return Ok(None);
    };
    let sent = control::send(&mut writer, &Hello::Attach(number, attach.clone())).await;
    Ok(sent.ok().map(|()| [data, (reader, writer)]))
}

/// Returns when a broker listens at the spec's endpoint: this one, or one that was quicker.
pub async fn start_broker(spec: &Spec, environment: &Environment) -> io::Result<()> {
    let name = spec.endpoint.name();
    let (reader, mut writer) = detached::start(&["broker"], &name, environment).await?;
    control::send(&mut writer, spec).await?;
    drop(writer);
    let outcome: Option<Result<(), String>> = Receiver::new(reader).next().await;
    let outcome = outcome.unwrap_or_else(|| Err("its broker ended at once".into()));
    outcome.map_err(io::Error::other)
}

/// `None` stands for a broker that runs, but has not answered in time.
pub async fn describe_all(dirs: &Dirs) -> Vec<Option<Description>> {
    ask_all(dirs, &Hello::Describe, DESCRIBE_TIMEOUT).await
}

/// Stops the copies of a server that no window uses, and returns whether there was one.
pub async fn stop_lingering(dirs: &Dirs, id: &str) -> bool {
    let hello = Hello::StopLingering(id.to_owned());
    let answers = ask_all(dirs, &hello, STOP_TIMEOUT).await;
    answers.contains(&Some(true))
}

/// Leaves out a broker that has gone, or is just leaving.
async fn ask_all<T: DeserializeOwned>(
    dirs: &Dirs,
    hello: &Hello,
    limit: Duration,
) -> Vec<Option<T>> {
    let ask = async |endpoint: Endpoint| {
        let asking =
            async { control::ask(endpoint.connect(Carries::Control).await.ok()??, hello).await };
        match timeout(limit, asking).await {
            Ok(answer) => answer.map(|(answer, _)| Some(answer)),
            Err(_) => Some(None),
        }
    };
    let endpoints = Endpoint::all(dirs.brokers(), String::new()).await;
    let answers = join_all(endpoints.into_iter().map(ask)).await;
    answers.into_iter().flatten().collect()
}
