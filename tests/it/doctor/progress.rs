//! `doctor` while a server is slow: on a terminal, and when it is interrupted.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc;

use rustix::process::Signal;

use crate::support::*;

fn downloading() -> Spec {
    let say = Step::stderr("Downloading lxml \x1b]0;title\x07");
    Spec::default().on_start([say, Step::wait_for("downloaded")])
}

#[test]
fn a_terminal_shows_what_is_awaited_and_then_the_results() {
    let sandbox = Sandbox::new();
    sandbox.add("slow", downloading());
    let (mut screen, output) = terminal();
    let mut doctor = (sandbox.trunkline(&["doctor"]))
        .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
        .stdout(output.try_clone().unwrap())
        .stderr(output)
        .spawn()
        .unwrap();
    let (sender, written) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(String::from_utf8_lossy(&buffer[..length]).into_owned());
        }
    });
    let mut shown = String::new();
    let mut wait_to_see = |text: &str| {
        wait_for(text, || {
            shown.extend(written.try_iter());
            shown.contains(text)
        });
        shown.clone()
    };
    wait_to_see("Trying 2 servers: 1 done");
    assert!(!wait_to_see("starting: Downloading lxml").contains("geek-memo: ok"));
    sandbox.open_gate("downloaded");
    let shown = wait_to_see("2 servers: 2 ok");
    assert!(doctor.wait().unwrap().success());
    let (live, results) = shown.split_once("geek-memo: ok").unwrap();
    assert!(live.ends_with(['K', 'A']), "not erased: {live:?}");
    assert!(
        !results.contains('\x1b') && !live.contains('\x07'),
        "{shown:?}"
    );
}

#[test]
fn an_interrupt_gives_the_results_so_far_and_leaves_no_server() {
    let sandbox = Sandbox::new();
    let slow = sandbox.add("slow", downloading());
    let quick = sandbox.add("quick", Spec::default().on_end([Step::open("checked")]));
    let mut doctor = sandbox.trunkline(&["doctor"]);
    let doctor = doctor.stdout(Stdio::piped()).stderr(Stdio::piped());
    let doctor = doctor.spawn().unwrap();
    sandbox.wait_for_gate("checked");
    wait_for("one to end and one to start", || {
        !is_running(quick.pid()) && !slow.launches().is_empty()
    });
    send_signal(doctor.id(), Signal::INT);
    let ran = doctor.wait_with_output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert_mentions(&printed, &["geek-memo: ok", "slow: failed", "interrupted"]);
    assert_eq!((ran.status.code(), ran.stderr), (Some(1), Vec::new()));
    wait_for("the server's end", || !is_running(slow.pid()));
}
