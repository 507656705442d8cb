//! Windows has no signals, and a server's job also catches the browser that it opens.

use std::path::PathBuf;

use super::*;

/// The test server as a desktop program, which differs from a console program in one field.
fn browser(sandbox: &Sandbox) -> PathBuf {
    let mut image = std::fs::read(test_server_program()).unwrap();
    let header = u32::from_le_bytes(image[0x3c..0x40].try_into().unwrap()) as usize;
    let subsystem = &mut image[header + 92];
    assert_eq!(*subsystem, 3, "a console program");
    *subsystem = 2;
    sandbox.write("home/browser.exe", image)
}

fn watchdogs(host: &Host) -> Vec<u32> {
    children_named(host.pid(), "trunkline.exe")
}

/// A call of `a_run` opens a browser, which starts a console program of its own.
fn assert_browser_outlives_server(end: Ending) {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", unstoppable());
    let helper = sandbox.server("helper", Spec::default().on_start([Step::Hang]));
    let steps = [Step::Start(helper.command_line()), Step::Hang];
    let opened = sandbox.server("browser", Spec::default().on_start(steps));
    let [_, spec] = opened.command_line();
    let mut host = sandbox.host();
    let open = Step::Start([browser(&sandbox).display().to_string(), spec]);
    host.run("a_run", [open]).text();
    let desktop = [opened.pid(), helper.pid()];
    let of_server = [&server_and_grandchild(&server)[..], &watchdogs(&host)].concat();

    end(&mut host);
    wait_until_gone(&of_server);
    allow_time_for_unwanted_events();
    assert_eq!(desktop.map(is_running), [true, true]);
    desktop.into_iter().for_each(kill);
}

#[test]
fn a_browser_outlives_a_server_that_crashes() {
    assert_browser_outlives_server(|host| drop(host.run("a_run", [Step::Exit(1)]).failure()));
}

/// `finish` also waits for the end of the gateway's output, which the browser must not hold open.
#[test]
fn a_browser_outlives_a_gateway_that_ends() {
    assert_browser_outlives_server(Host::finish);
}

#[test]
fn a_browser_outlives_a_gateway_that_is_killed() {
    assert_browser_outlives_server(|host| kill(host.pid()));
}

#[test]
fn a_server_that_is_itself_a_desktop_program_is_stopped() {
    let sandbox = Sandbox::new();
    let keys = serde_json::json!({"command": browser(&sandbox)});
    let server = sandbox.add_with("a", Spec::default().on_end([Step::Hang]), keys);
    let mut host = sandbox.host();
    let child = sandbox.server("child", Spec::default().on_start([Step::Hang]));
    host.run("a_run", [Step::Start(child.command_line())])
        .text();
    let pids = [server.pid(), child.pid()];
    host.finish();
    wait_until_gone(&pids);
}

#[test]
fn no_process_is_left_however_the_gateway_ends() {
    let endings: [Ending; 3] = [
        Host::finish,
        |host| kill(host.pid()),
        |host| {
            let [watchdog] = watchdogs(host)[..] else {
                panic!("not one watchdog")
            };
            kill(watchdog);
            kill(host.pid());
        },
    ];
    for end in endings {
        let sandbox = Sandbox::new();
        end_with_unstoppable_servers(&sandbox, &mut sandbox.trunkline(&["serve"]), end);
    }
}

#[test]
fn a_server_has_time_to_save_after_the_gateway_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default().on_end([Step::open("saved")]));
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    kill(host.pid());
    sandbox.wait_for_gate("saved");
}

/// A server is created suspended, and so would never get as far as its journal.
#[test]
fn no_suspended_process_is_left_after_a_kill_in_the_middle_of_launching() {
    for _ in 0..10 {
        let sandbox = Sandbox::new();
        for number in 0..20 {
            sandbox.add(&format!("s{number}"), Spec::default());
        }
        let mut host = sandbox.serve(Era::Legacy);
        host.send("tools/list", serde_json::json!({}));
        let gateway = host.pid();
        let servers = || children_named(gateway, "test-server.exe");
        wait_for("a launch", || !servers().is_empty());
        kill(gateway);
        host.wait_for_exit();
        wait_for("every process to end", || {
            watchdogs(&host).is_empty() && servers().is_empty()
        });
    }
}

#[test]
fn a_killed_watchdog_is_replaced_and_the_last_goes_with_the_servers() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    kill(watchdogs(&host)[0]);
    wait_for("the watchdog to die", || watchdogs(&host).is_empty());

    sandbox.add("b", Spec::default());
    host.wait_for_tool("b_echo");
    assert_eq!(watchdogs(&host).len(), 1);
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");

    sandbox.remove_entry("a");
    sandbox.remove_entry("b");
    wait_for("the watchdog to go", || watchdogs(&host).is_empty());
}
