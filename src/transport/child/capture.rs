//! Runs a program for what it prints. It is found and stopped as a server's is.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::sleep;

use crate::config::Command;
use crate::diagnose::Diagnosis;
use crate::files::Environment;
use crate::transport::{Ending, LinkEvent};

/// An agent that it started, and that has left its process group, may hold stdout open for ever.
const STDOUT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// Its stdin is empty, and its stderr is dropped. Dropping the future stops it. So does output
/// beyond `limit`, which leaves no ending.
pub async fn capture(
    command: &Command,
    ours: &Environment,
    limit: usize,
) -> Result<(Vec<u8>, Option<Ending>), Diagnosis> {
    let mut link = super::launch("a variable's program", command, ours).await?;
    drop(link.writer);
    let (mut output, mut ending) = (Vec::new(), None);
    let mut stdout = link.reader.take(limit as u64 + 1);
    let mut is_open = true;
    loop {
        tokio::select! {
            biased;
            read = stdout.read_buf(&mut output), if is_open => is_open = matches!(read, Ok(1..)),
            event = link.events.recv(), if ending.is_none() => match event {
                Some(LinkEvent::Ended(how)) => ending = Some(how),
                Some(_) => {}
                None => break,
            },
            () = sleep(STDOUT_DRAIN_TIMEOUT), if is_open && ending.is_some() => break,
            else => break,
        }
        if output.len() > limit {
            return Ok((output, None));
        }
    }
    // The channel closes when all that it started is gone.
    while link.events.recv().await.is_some() {}
    Ok((output, ending))
}
