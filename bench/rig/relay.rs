//! A proxy that understands nothing: one thread each way, one read and one write per chunk.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use crate::{BUFFER_BYTES, raw};

pub fn run(program: &str, arguments: &[&str]) -> io::Result<()> {
    let (from_server, server_output) = io::pipe()?;
    let (server_input, to_server) = io::pipe()?;
    let mut server = Command::new(program)
        .args(arguments)
        .stdin(Stdio::from(server_input))
        .stdout(Stdio::from(server_output))
        .spawn()?;
    let from_host = raw(io::stdin())?;
    std::thread::spawn(move || copy(from_host, to_server));
    copy(from_server, raw(io::stdout())?)?;
    server.wait().map(drop)
}

/// Not `io::copy`, which splices in the kernel: a gateway has to see the bytes.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}
