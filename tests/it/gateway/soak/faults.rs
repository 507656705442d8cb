//! What is done to a gateway and its servers while calls are in flight.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::driver::Driver;
use super::sharing::is_shared;
use crate::support::*;

const CALLS_PER_FAULT: usize = 2000;
const BURST: usize = 200;
const STALL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
enum Fault {
    ServerKilled,
    BrokerKilled,
    ServerPaused,
    StdoutUnread,
    StderrUnread,
    DiskFull,
    Cancellations,
}

/// Makes this many calls in rounds of one fault each. Every kind comes up, however few the calls.
pub fn run_with_faults(driver: &mut Driver, calls: usize) {
    use Fault::*;
    let mut faults = [
        ServerKilled,
        BrokerKilled,
        ServerPaused,
        StdoutUnread,
        StderrUnread,
        DiskFull,
        Cancellations,
    ];
    let cycles = (calls / CALLS_PER_FAULT / faults.len()).max(1);
    let per_round = calls.div_ceil(cycles * faults.len());
    for _ in 0..cycles {
        driver.random.shuffle(&mut faults);
        for fault in faults {
            *driver
                .counts
                .faults
                .entry(format!("{fault:?}"))
                .or_default() += 1;
            round(driver, fault, per_round);
        }
        driver.recover();
    }
}

fn round(driver: &mut Driver, fault: Fault, calls: usize) {
    let burst = BURST.min(calls);
    let (rest, sharing) = (calls - burst, Arc::clone(&driver.sharing));
    match fault {
        Fault::ServerKilled => {
            let server = driver.any_target();
            let pid = pid_of(driver, server);
            if is_shared(server) {
                kill_shared(driver, server, pid, burst);
            } else {
                driver.send(burst);
                driver.killed.insert(format!("s{server}"));
                send_signal(pid, Signal::KILL);
            }
            driver.call(rest);
            driver.recover();
        }
        Fault::BrokerKilled => {
            let server = driver.next_shared_target();
            let pid = pid_of(driver, server);
            kill_shared(driver, server, parent_of(pid).expect("its broker"), burst);
            driver.call(rest);
            wait_for("a killed broker's server to end", || !is_running(pid));
        }
        Fault::ServerPaused => {
            let server = driver.any_target();
            let pid = pid_of(driver, server);
            send_signal(pid, Signal::STOP);
            driver.send(burst);
            std::thread::sleep(STALL);
            send_signal(pid, Signal::CONT);
            driver.call(rest);
        }
        Fault::StdoutUnread => {
            driver.host.configure(|host| host.reads_stdout = false);
            driver.send(calls);
            std::thread::sleep(STALL);
            driver.host.configure(|host| host.reads_stdout = true);
        }
        Fault::StderrUnread => {
            driver.host.configure(|host| host.reads_stderr = false);
            let tool = format!("s{}_run", driver.any_target());
            let enough_to_fill_the_pipe = Step::FloodStderr("x".repeat(2000) + "\n", 100);
            driver.host.run(&tool, [enough_to_fill_the_pipe]).text();
            driver.call(calls);
            driver
                .host
                .configure(|host| (host.reads_stderr, host.stderr) = (true, String::new()));
        }
        Fault::DiskFull => {
            let _limited = sharing.file_limit.read().unwrap();
            let usual = getrlimit(Resource::Fsize);
            limit_file_size(
                driver,
                Rlimit {
                    current: Some(0),
                    ..usual
                },
            );
            driver.call(calls);
            driver.append_to_memo();
            std::thread::sleep(STALL);
            return limit_file_size(driver, usual);
        }
        Fault::Cancellations => {
            for _ in 0..burst {
                driver.call(1);
                driver.cancel_newest();
            }
            driver.call(rest);
        }
    }
    driver.append_to_memo();
}

fn kill_shared(driver: &mut Driver, server: usize, pid: u32, burst: usize) {
    let sharing = Arc::clone(&driver.sharing);
    let _unlimited = sharing.file_limit.write().unwrap();
    driver.send(burst);
    sharing.kill(&format!("s{server}"), pid);
    driver.recover();
}

/// The process id comes from a reply of this moment, so it cannot be another process's.
pub fn pid_of(driver: &mut Driver, server: usize) -> u32 {
    driver.host.pid_behind(&format!("s{server}_echo"))
}

/// A limit of 0 fails every write to a file, and needs none of the rights that filling a disk does.
fn limit_file_size(driver: &Driver, limit: Rlimit) {
    let gateway = Pid::from_raw(driver.host.pid() as i32).expect("a process id");
    prlimit(Some(gateway), Resource::Fsize, limit).expect("the gateway's limit can be set");
}
