use crate::support::*;

#[test]
fn every_shell_gets_the_visible_commands_and_their_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = sandbox.run(&["completions", shell]).exits(0).stdout;
        assert!(
            script.contains("doctor") && script.contains("workspace"),
            "{shell}"
        );
        assert!(!script.contains("watchdog"), "{shell}");
    }
    sandbox.run(&["completions", "cobol"]).exits(2);
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_a_command() {
    let sandbox = Sandbox::new();
    let script = sandbox.run(&["completions", "bash"]).exits(0).stdout
        + "\nCOMP_WORDS=(trunkline doc); COMP_CWORD=1; _trunkline trunkline doc trunkline; echo ${COMPREPLY[@]}";
    let ran = run_to_end(&mut sandbox.command("bash"), &script);
    assert_eq!(ran.exits(0).stdout, "doctor\n");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure_unless_the_reader_left() {
    let sandbox = Sandbox::new();
    let run = |stdout: std::process::Stdio| {
        sandbox
            .trunkline(&["completions", "bash"])
            .stdout(stdout)
            .output()
            .unwrap()
    };
    let full = run(std::fs::File::create("/dev/full").unwrap().into());
    assert_eq!(full.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&full.stderr).contains("cannot write the output"));

    let closed = run(std::io::pipe().unwrap().1.into());
    assert_eq!((closed.status.code(), closed.stderr), (Some(0), Vec::new()));
}
