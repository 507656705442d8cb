//! Runs a program for what it prints. It is found as a server's is, and with no terminal is stopped so too.

use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::sleep;

use crate::config::Command;
use crate::diagnose::Diagnosis;
use crate::files::Environment;
use crate::transport::{Ending, LinkEvent};

/// An agent that it started may hold stdout open for ever.
const STDOUT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// Output beyond the limit leaves no ending.
pub type Captured = (Vec<u8>, Option<Ending>);

/// Its stdin is empty, and its stderr is dropped. Dropping the future stops it, and so does output
/// beyond `limit`.
pub async fn capture(
    command: &Command,
    ours: &Environment,
    limit: usize,
) -> Result<Captured, Diagnosis> {
    #[cfg(unix)]
    if super::capture_on_terminal::has_terminal() {
        let process = super::locate(command, ours).await?;
        return super::capture_on_terminal::capture(process, limit).await;
    }
    let mut link = super::launch("a variable's program", command, ours).await?;
    drop(link.writer);
    let ending = async {
        loop {
            if let LinkEvent::Ended(how) = link.events.recv().await? {
                return Some(how);
            }
        }
    };
    let (output, ending) = read_until_ended(link.reader, ending, limit).await;
    // The channel closes when all that it started is gone.
    while ending.is_some() && link.events.recv().await.is_some() {}
    Ok((output, ending))
}

pub(super) async fn read_until_ended(
    stdout: impl AsyncRead + Unpin,
    ended: impl Future<Output = Option<Ending>>,
    limit: usize,
) -> Captured {
    let (mut stdout, mut ended) = (stdout.take(limit as u64 + 1), pin!(ended));
    let (mut output, mut ending, mut is_open) = (Vec::new(), None, true);
    while output.len() <= limit {
        tokio::select! {
            biased;
            read = stdout.read_buf(&mut output), if is_open => is_open = matches!(read, Ok(1..)),
            how = &mut ended, if ending.is_none() => ending = Some(how),
            () = sleep(STDOUT_DRAIN_TIMEOUT), if is_open && ending.is_some() => break,
            else => break,
        }
    }
    let ending = ending.flatten().filter(|_| output.len() <= limit);
    (output, ending)
}
