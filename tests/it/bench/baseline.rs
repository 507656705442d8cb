//! `--baseline` and `--threshold`.

use super::*;

#[test]
fn the_threshold_sets_the_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.add("a", read_only_server([Step::Sleep(2)]));
    let mut saved = bench(&sandbox, &["a_look", "--json"]).exits(0).json();
    saved["results"][0]["gateway"]["p50Us"] = json!(1000);
    sandbox.write("work/before.json", format!("\u{feff}{saved}\r\n"));
    let compare = |more: &[&str]| {
        bench(
            &sandbox,
            &[&["a_look", "--baseline", "before.json"], more].concat(),
        )
    };

    let slower = compare(&[]).exits(1).stdout;
    assert!(
        slower.contains("baseline's 1.00 ms") && slower.contains("over the 25% threshold"),
        "{slower}"
    );
    let tolerated = compare(&["--threshold", "10000000%", "--json"])
        .exits(0)
        .json();
    assert!(number(&tolerated["comparisons"][0]["changePercent"]) >= 100.0);
}

#[test]
fn a_baseline_that_cannot_be_compared_never_passes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "work/echo.json",
        bench(&sandbox, &["--json"]).exits(0).stdout,
    );
    sandbox.write("work/text.json", "SERVER  ROUTE");
    sandbox.write("work/utf16.json", b"\xff\xfe{\0}\0");
    let server = sandbox.add("a", Spec::default());
    for (file, code, cause) in [
        ("echo.json", 1, "the baseline has no figures"),
        ("text.json", 2, "line 1"),
        ("utf16.json", 2, "UTF-8"),
        ("missing.json", 2, "missing.json"),
    ] {
        let ran = bench(&sandbox, &["--baseline", file]).exits(code);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
    assert!(server.launches().is_empty());
}
