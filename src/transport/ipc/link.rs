//! Makes a `Link` of a window's two streams to a broker.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::Stream;
use super::control::{self, Event, Notice, Receiver, exit_status};
use crate::diagnose::Diagnosis;
use crate::protocol::ids::OutgoingId;
use crate::transport::{Ending, Link, LinkEvent, Writer};

/// As long as another window may drain, in case the broker never answers.
const MAX_DRAINED_WAIT: Duration = Duration::from_secs(610);

/// Waits until the server's process runs. `None` if the broker has gone first.
pub async fn link([data, control]: [Stream; 2]) -> Result<Option<Link>, Diagnosis> {
    let (mut from_broker, mut to_broker) = (Receiver::new(control.0), control.1);
    let pid = match from_broker.next().await {
        Some(Event::Started(pid)) => pid,
        Some(Event::Lost(why, retry)) => return Err(why.with_retry(retry)),
        _ => return Ok(None),
    };
    let (mut link, events, stopped) = Link::over(data.0, data.1, pid);
    let (on_drain, draining) = oneshot::channel();
    link.on_drain = Some(on_drain);
    let mut is_drained = false;
    tokio::task::spawn_local(async move {
        let ending = tokio::select! {
            biased;
            () = leave(&mut to_broker, draining, stopped, &mut is_drained) => return,
            ending = relay(&mut from_broker, &events) => ending,
        };
        if !is_drained {
            let _ = events.send(LinkEvent::Ended(ending)).await;
        }
    });
    Ok(Some(link))
}

/// A window that just closes does not wait for the server, which stays for the others.
async fn leave(
    to_broker: &mut Writer,
    draining: oneshot::Receiver<()>,
    stopped: oneshot::Receiver<()>,
    is_drained: &mut bool,
) {
    if draining.await.is_ok() {
        let _ = control::send(to_broker, &Notice::Draining).await;
        let _ = stopped.await;
        *is_drained = true;
        let _ = control::send(to_broker, &Notice::Drained).await;
        sleep(MAX_DRAINED_WAIT).await;
    }
}

async fn relay(from_broker: &mut Receiver, events: &mpsc::Sender<LinkEvent>) -> Ending {
    loop {
        let event = match from_broker.next().await {
            Some(Event::Started(pid)) => LinkEvent::Relaunched(pid),
            Some(Event::Stderr(lines)) => LinkEvent::Stderr(lines),
            Some(Event::Noise(lines)) => LinkEvent::Noise(lines),
            Some(Event::Recovered(placement)) => LinkEvent::Recovered(placement),
            Some(Event::Replaced(how)) => LinkEvent::Replaced(how),
            Some(Event::Failed(id, why)) => LinkEvent::Failed {
                id: OutgoingId(id),
                why,
            },
            Some(Event::Exited(raw)) => return Ending::Exited(exit_status(raw)),
            Some(Event::Lost(why, retry)) => return Ending::Lost(why.with_retry(retry)),
            None => {
                return Ending::Lost(Diagnosis::new(
                    "broker-lost",
                    "the broker that shares it between windows has ended; an open call may have run",
                    "a new one starts by itself; check whether the call took effect before you try again",
                ));
            }
        };
        let _ = events.send(event).await;
    }
}
