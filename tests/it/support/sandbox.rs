//! A scratch folder that simulates a user's machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{CommandOutput, Era, Host, Spec, TestServer, run_to_end, wait_for};

pub const TRUNKLINE: &str = env!("CARGO_BIN_EXE_trunkline");

/// The gateway under test: the one that Cargo built, unless `TRUNKLINE_BIN` names another.
pub fn trunkline_program() -> PathBuf {
    let named = std::env::var_os("TRUNKLINE_BIN");
    named.map_or(TRUNKLINE.into(), |path| std::path::absolute(path).unwrap())
}

/// All that a program under test inherits, so that the developer's own settings change nothing.
/// Like the official SDK, it leaves PATHEXT out.
const INHERITED: [&str; 7] = [
    "PATH",
    "SystemRoot",
    "ComSpec",
    "TEMP",
    "TMP",
    "TMPDIR",
    "LLVM_PROFILE_FILE",
];

/// Declare it before any `Host`, so that it is dropped last.
pub struct Sandbox {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        #[cfg(windows)]
        super::job::allow_breakaway();
        let folder = tempfile::Builder::new()
            .prefix("trunkline-")
            .tempdir()
            .unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        for name in ["home", "trunkline", "servers", "work"] {
            std::fs::create_dir(root.join(name)).unwrap();
        }
        Self {
            root,
            _folder: folder,
        }
    }

    /// A path in the sandbox. `home` is HOME, `trunkline` is TRUNKLINE_HOME, `work` is the working
    /// directory, and `servers` holds the specs and journals.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative).components().collect()
    }

    pub fn config_file(&self) -> PathBuf {
        self.path("trunkline/config.json")
    }

    /// Writes a file in place, with its folders.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Every file below a folder, sorted. None if it does not exist.
    pub fn files(&self, relative: &str) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path(relative)]);
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let list = if entry.path().is_dir() {
                    &mut folders
                } else {
                    &mut files
                };
                list.push(entry.path());
            }
        }
        files.sort();
        files
    }

    /// A test server that is not in the config. Its replies name it `name`.
    pub fn server(&self, name: &str, spec: Spec) -> TestServer {
        let spec_file = self.path(&format!("servers/{name}.json"));
        #[cfg(windows)]
        save_by_rename(
            &spec_file.with_extension(super::TEST_PID_ENDING),
            std::process::id().to_string(),
        );
        let server = TestServer { spec_file };
        server.set(spec);
        server
    }

    /// A test server, added to the config as `id`.
    pub fn add(&self, id: &str, spec: Spec) -> TestServer {
        self.add_with(id, spec, json!({}))
    }

    /// The same, with more keys in its entry.
    pub fn add_with(&self, id: &str, spec: Spec, keys: Value) -> TestServer {
        let server = self.server(id, spec);
        self.set_entry(id, server.entry_with(keys));
        server
    }

    pub fn set_entry(&self, id: &str, entry: Value) {
        self.edit_config(|config| config["mcpServers"][id] = entry);
    }

    pub fn remove_entry(&self, id: &str) {
        self.edit_config(|config| {
            config["mcpServers"]
                .as_object_mut()
                .unwrap()
                .shift_remove(id);
        });
    }

    /// Sets a key of the config's `trunkline` object.
    pub fn set_setting(&self, key: &str, value: impl Into<Value>) {
        self.edit_config(|config| config["trunkline"][key] = value.into());
    }

    /// Changes the config in one step. A new one waits long for servers, as a loaded machine needs.
    pub fn edit_config(&self, edit: impl FnOnce(&mut Value)) {
        let mut config = match std::fs::read_to_string(self.config_file()) {
            Ok(text) => text.parse().expect("the config is plain JSON"),
            Err(_) => json!({"mcpServers": {}, "trunkline": {"startupWaitMs": 25_000}}),
        };
        edit(&mut config);
        save_by_rename(&self.config_file(), format!("{config:#}\n"));
    }

    /// Lets the steps go on that wait for this gate.
    pub fn open_gate(&self, name: &str) {
        self.write(&format!("servers/{name}.gate"), "");
    }

    pub fn is_open(&self, gate: &str) -> bool {
        self.path(&format!("servers/{gate}.gate")).exists()
    }

    /// Waits until a server has come to `Step::Open`.
    #[track_caller]
    pub fn wait_for_gate(&self, name: &str) {
        wait_for(&format!("the gate {name}"), || self.is_open(name));
    }

    /// Any program, in the sandbox's environment and working directory.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let inherited = INHERITED.map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .env("HOME", self.path("home"))
            .env("USERPROFILE", self.path("home"))
            .env("APPDATA", self.path("home/AppData/Roaming"))
            .env("LOCALAPPDATA", self.path("home/AppData/Local"))
            .env("TRUNKLINE_HOME", self.path("trunkline"))
            .env("TRUNKLINE_KEYCHAIN", "off")
            .env("SHELL", "/bin/sh")
            .current_dir(self.path("work"));
        command
    }

    /// The real binary with these arguments.
    pub fn trunkline(&self, args: &[&str]) -> Command {
        let mut command = self.command(trunkline_program());
        command.args(args);
        command
    }

    /// `trunkline serve`, after a line of shell that sets limits or traps for it.
    pub fn serve_after(&self, setup: &str) -> Command {
        let mut shell = self.command("sh");
        shell
            .arg("-c")
            .arg(format!("{setup} && exec \"$0\" serve"))
            .arg(trunkline_program());
        shell
    }

    /// Runs the real binary to its end, with no input.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> CommandOutput {
        run_to_end(&mut self.trunkline(args), "")
    }

    /// A gateway that has not been sent anything yet.
    pub fn serve(&self, era: Era) -> Host {
        Host::spawn(&mut self.trunkline(&["serve"]), era)
    }

    /// A gateway with a host of this era, after the handshake if there is one.
    #[track_caller]
    pub fn host_of(&self, era: Era) -> Host {
        self.serve(era).initialized()
    }

    /// A gateway with a legacy host, after the handshake.
    #[track_caller]
    pub fn host(&self) -> Host {
        self.host_of(Era::Legacy)
    }
}

/// Replaces a file so that no reader sees half of it.
pub fn save_by_rename(path: &Path, contents: impl AsRef<[u8]>) {
    let draft = path.with_extension("draft");
    std::fs::write(&draft, contents).unwrap();
    // Windows refuses while someone is reading the file.
    wait_for("the rename", || match std::fs::rename(&draft, path) {
        Err(_) if cfg!(windows) => false,
        renamed => renamed.map(|()| true).unwrap(),
    });
}

/// `base` with the members of `extra`.
pub fn merged(mut base: Value, extra: Value) -> Value {
    for (key, value) in extra.as_object().expect("an object") {
        base[key] = value.clone();
    }
    base
}

/// The most common setup: one test server, `a`, behind a gateway, after the handshake.
#[track_caller]
pub fn one_server(host: Era, spec: Spec) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", spec);
    let host = sandbox.host_of(host);
    (sandbox, server, host)
}
