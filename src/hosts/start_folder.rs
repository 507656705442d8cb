//! Whether a command means something else when it starts somewhere else.

use std::path::Path;

use serde_json::Value;

/// True if the entry names a path relative to `folder`, as `python3 server.py` does.
pub fn depends_on_folder(entry: &Value, folder: &Path) -> bool {
    let Some(command) = entry["command"].as_str() else {
        return false;
    };
    let listed = entry["args"].as_array().into_iter().flatten();
    let mut args: Vec<&str> = listed.filter_map(Value::as_str).collect();
    let mut program = command;
    if args.is_empty() && !Path::new(command).exists() {
        let mut words = command.split_whitespace();
        program = words.next().unwrap_or_default();
        args.extend(words);
    }
    let variables = entry["env"]
        .as_object()
        .into_iter()
        .flat_map(|env| env.values());
    let options = args.iter().filter_map(|arg| Some(arg.split_once('=')?.1));
    let mut paths =
        (args.iter().copied().chain(options)).chain(variables.filter_map(Value::as_str));
    let is_path_here = |word: &str| {
        let is_explicit = ["./", "../", ".\\", "..\\"]
            .iter()
            .any(|start| word.starts_with(start));
        is_explicit
            || !word.is_empty() && Path::new(word).is_relative() && folder.join(word).exists()
    };
    let is_module_here = |pair: &[&str]| {
        let package = pair[1].split('.').next().unwrap_or_default();
        pair[0] == "-m" && (is_path_here(package) || is_path_here(&format!("{package}.py")))
    };
    program.contains(['/', '\\']) && is_path_here(program)
        || paths.any(is_path_here)
        || args.windows(2).any(is_module_here)
}
