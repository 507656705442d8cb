//! The host's side may be pipes, sockets or files.

use std::fs::File;

use serde_json::json;

use crate::support::*;

const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

#[test]
fn files_serve_as_stdin_and_stdout() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let text = "é".repeat(400_000);
    let params = json!({"name": "a_echo", "arguments": {"text": text}});
    let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params});
    let input = File::open(sandbox.write("in", format!("{PING}{call}\n"))).unwrap();
    let output = File::create(sandbox.path("out")).unwrap();
    let mut gateway = sandbox.trunkline(&["serve"]);
    let mut gateway = Running(gateway.stdin(input).stdout(output).spawn().unwrap());
    assert!(wait_for_some("the exit", || gateway.0.try_wait().unwrap()).success());

    let written = std::fs::read_to_string(sandbox.path("out")).unwrap();
    let replies: Vec<_> = written
        .lines()
        .map(|line| Message::new(line.into()))
        .collect();
    assert_eq!(replies.len(), 2);
    assert!(replies[1].text() == text);
}

#[cfg(unix)]
mod unix {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::process::Stdio;

    use rustix::fs::{OFlags, fcntl_getfl};

    use super::*;

    fn blocks(fd: impl AsFd) -> bool {
        !fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
    }

    /// A gateway that has answered a ping on one socket, with the host's and its own end of that.
    fn on_one_socket(sandbox: &Sandbox, stderr_too: bool) -> (Running, UnixStream, UnixStream) {
        let (mut host, shared) = UnixStream::pair().unwrap();
        let end = || Stdio::from(OwnedFd::from(shared.try_clone().unwrap()));
        let stderr = if stderr_too { end() } else { Stdio::null() };
        let mut gateway = sandbox.trunkline(&["serve"]);
        let gateway = Running(
            gateway
                .stdin(end())
                .stdout(end())
                .stderr(stderr)
                .spawn()
                .unwrap(),
        );
        host.set_read_timeout(Some(TIMEOUT)).unwrap();
        host.write_all(PING.as_bytes()).unwrap();
        let reply = BufReader::new(&host).lines().next().unwrap().unwrap();
        assert_eq!(Message::new(reply)["id"], 1);
        (gateway, host, shared)
    }

    #[test]
    fn sockets_carry_small_and_large_messages() {
        let sandbox = Sandbox::new();
        sandbox.add("a", Spec::default());
        let mut host =
            Host::spawn_on_sockets(sandbox.trunkline(&["serve"]), Era::Legacy).initialized();
        for size in [1, 2_000_000, 1] {
            let text = "x".repeat(size);
            assert!(host.echo("a_echo", &text).text() == text);
        }
        host.finish();
    }

    #[test]
    fn a_shared_descriptor_blocks_again_after_the_exit() {
        let sandbox = Sandbox::new();
        let (mut gateway, host, shared) = on_one_socket(&sandbox, false);
        assert!(!blocks(&shared));
        drop(host);
        wait_for_some("the exit", || gateway.0.try_wait().unwrap());
        assert!(blocks(&shared));
    }

    #[test]
    fn stderr_keeps_blocking_and_a_pending_read_does_not_hang_the_exit() {
        let sandbox = Sandbox::new();
        let (mut gateway, _host, shared) = on_one_socket(&sandbox, true);
        assert!(blocks(&shared));
        send_signal(gateway.0.id(), Signal::TERM);
        assert!(wait_for_some("the exit", || gateway.0.try_wait().unwrap()).success());
    }
}
