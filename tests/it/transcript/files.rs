//! Rotation, the size cap, a full disk, and several gateways in one home.

use serde_json::json;

use super::*;

const TOTAL_BYTES: u64 = 1 << 20;

fn with_a_server() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add(
        "a",
        Spec {
            journal_lines: false,
            ..Spec::default()
        },
    );
    sandbox
}

fn with_small_files() -> Sandbox {
    let sandbox = with_a_server();
    sandbox.set_setting(
        "transcript",
        json!({"maxFileBytes": 65_536, "maxTotalBytes": TOTAL_BYTES}),
    );
    sandbox
}

/// Each call leaves about 12 kB of records.
fn make_calls(host: &mut Host, count: usize) {
    let text = "x".repeat(2000);
    (0..count).for_each(|_| assert_eq!(host.echo("a_echo", &text).text(), text));
}

fn runs(sandbox: &Sandbox) -> Vec<Value> {
    transcript(sandbox, &["list", "--json"]).exits(0).json()["runs"]
        .as_array()
        .unwrap()
        .clone()
}

fn calls_counted(sandbox: &Sandbox, run: &Value) -> Value {
    let stats = transcript(sandbox, &["stats", "--json", run["run"].as_str().unwrap()])
        .exits(0)
        .json();
    json!([stats["tools"][0]["calls"], stats["gaps"]])
}

fn total_bytes(sandbox: &Sandbox) -> u64 {
    transcript_files(sandbox)
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum()
}

#[test]
fn gateways_that_share_a_home_each_keep_a_whole_transcript() {
    let sandbox = with_small_files();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let mut host = sandbox.host();
                make_calls(&mut host, 12);
                host.finish();
            });
        }
    });
    let runs = runs(&sandbox);
    assert_eq!(runs.len(), 4);
    for run in &runs {
        assert!(
            run["files"].as_array().unwrap().len() > 1,
            "it never rotated: {run}"
        );
        assert_eq!(calls_counted(&sandbox, run), json!([12, 0]));
    }
}

#[test]
fn the_cap_removes_finished_runs_and_spares_a_live_one() {
    let sandbox = with_small_files();
    let mut oldest = sandbox.host();
    make_calls(&mut oldest, 12);
    oldest.echo("a_echo", "the last");
    wait_for_record(&sandbox, "the last");
    let mut finished = Vec::new();
    for _ in 0..3 {
        let mut host = sandbox.host();
        make_calls(&mut host, 54);
        // The gateway waits only a second for its transcript when it exits.
        let last = format!("the end of run {}", finished.len());
        host.echo("a_echo", &last);
        wait_for_record(&sandbox, &last);
        host.finish();
        finished.push(runs(&sandbox)[0]["run"].clone());
    }
    let left = runs(&sandbox);
    assert!(
        left.iter().all(|run| run["run"] != finished[0]),
        "{left:#?}"
    );
    assert_eq!(calls_counted(&sandbox, &left[0]), json!([55, 0]));
    let live = left.last().unwrap();
    assert_eq!(live["live"], true);
    assert_eq!(calls_counted(&sandbox, live), json!([13, 0]));
    assert!(total_bytes(&sandbox) <= TOTAL_BYTES + 8192);
}

#[test]
fn a_run_larger_than_the_cap_keeps_its_beginning_and_its_end() {
    let sandbox = with_small_files();
    let mut host = sandbox.host();
    make_calls(&mut host, 120);
    host.echo("a_echo", "the last");
    wait_for_record(&sandbox, "the last");
    host.finish();
    assert!(total_bytes(&sandbox) <= TOTAL_BYTES + 8192);
    let shown = transcript(&sandbox, &["show"]).exits(0).stdout;
    for text in ["initialize", "files of this run were removed", "the last"] {
        assert!(shown.contains(text), "no {text} in {shown}");
    }
}

#[test]
fn a_folder_that_cannot_be_written_costs_a_gap_and_no_call() {
    let sandbox = with_small_files();
    let obstacle = sandbox.write("trunkline/transcripts", "a file in the folder's place");
    let mut host = sandbox.host();
    make_calls(&mut host, 40);
    host.wait_for_stderr("cannot write the transcript");
    std::fs::remove_file(obstacle).unwrap();
    host.echo("a_echo", "the last");
    host.finish();
    let all = records(&sandbox);
    assert_eq!(all[0]["type"], "run");
    assert!(json!(all).to_string().contains("the last"));
}

/// A limit on file size fails writes half-way, as a full disk does, and needs no privileges.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_leaves_whole_lines_and_a_gap_that_counts_the_rest() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    let sandbox = with_a_server();
    let mut shell = sandbox.command("sh");
    shell.args([
        "-c",
        "trap '' XFSZ; ulimit -S -f 100; exec \"$0\" serve",
        TRUNKLINE,
    ]);
    let mut host = Host::spawn(&mut shell, Era::Legacy).initialized();
    host.echo("a_echo", "the first");
    host.list("tools");
    wait_for_record(&sandbox, "trunkline_status");
    make_calls(&mut host, 30);
    host.wait_for_stderr("cannot write the transcript");
    let gateway = Pid::from_raw(host.pid() as i32);
    prlimit(gateway, Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
    make_calls(&mut host, 1);
    host.finish();

    let all = records(&sandbox);
    let gaps = all.iter().filter(|record| record["type"] == "gap");
    let lost: u64 = gaps.map(|gap| gap["records"].as_u64().unwrap()).sum();
    let kept = all
        .iter()
        .filter(|record| record["msg"].to_string().contains("xxxx"))
        .count() as u64;
    assert!(lost > 0);
    assert_eq!(kept + lost, 4 * 31);
    assert!(
        transcript(&sandbox, &["stats"])
            .exits(0)
            .stderr
            .contains("has gaps")
    );
}

#[test]
#[cfg(unix)]
fn a_gateway_whose_folders_are_deleted_records_and_shows_itself_again() {
    let sandbox = with_small_files();
    let mut host = sandbox.host();
    make_calls(&mut host, 10);
    wait_for("a second file", || transcript_files(&sandbox).len() > 1);
    let gateways = || sandbox.run(&["status", "--json"]).json()["gateways"].clone();
    wait_for("its status", || gateways()[0]["servers"][1]["calls"] == 10);
    for folder in ["transcripts", "run", "locks"] {
        std::fs::remove_dir_all(sandbox.path(&format!("trunkline/{folder}"))).unwrap();
    }
    host.echo("a_echo", "LATER");
    wait_for_record(&sandbox, "LATER");
    wait_for("its status", || gateways()[0]["servers"][1]["calls"] == 11);
    assert_eq!(
        json!(transcript_files(&sandbox)[0]),
        gateways()[0]["transcript"]
    );
    assert_eq!(runs(&sandbox)[0]["live"], true);
    assert_mentions(
        &transcript(&sandbox, &["show"]).stdout,
        &["was deleted", "LATER"],
    );
}
