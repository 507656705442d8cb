//! Reads a config or env file as text, with a size limit.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::config::Problem;

pub const MAX_FILE_BYTES: usize = 4 << 20;

/// The file's text, or None if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, Problem> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(path: &Path, limit: usize) -> Result<Option<String>, Problem> {
    let mut bytes = Vec::new();
    let opened = crate::files::retry_while_in_use(|| File::open(path));
    match opened.and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            let hint = match path.is_dir() {
                true => "name a file, not a folder",
                false => "check the file's owner and permissions",
            };
            let cause = format!("cannot read {}: {error}", path.display());
            Err(Problem::new("config-unreadable", cause, hint))
        }
        Ok(length) if length > limit => Err(too_large(path, limit)),
        Ok(_) => match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => Ok(Some(text)),
            _ => Err(Problem::new(
                "config-encoding",
                format!("{} is not UTF-8 text", path.display()),
                "save it again as UTF-8 (Windows PowerShell's `>` writes UTF-16, and Notepad's \"ANSI\" is a local code page such as GBK)",
            )),
        },
    }
}

pub fn too_large(path: &Path, limit: usize) -> Problem {
    Problem::new(
        "config-too-large",
        format!(
            "{} is over the limit of {} MiB",
            path.display(),
            limit >> 20
        ),
        "check that this is the right file, or split it and repeat --config",
    )
}

/// The text after the byte order mark that Windows editors put first.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}
