//! The daily log file: owner-only, of bounded size, and not created until it is written.

use std::io::{self, Write};
use std::path::PathBuf;

use tracing_appender::rolling::{RollingFileAppender, Rotation};

use crate::files::open_private;

const DAYS_KEPT: usize = 7;
const MAX_DAILY_BYTES: u64 = 16 * 1024 * 1024;

pub struct DailyFile(PathBuf, Option<RollingFileAppender>);

impl DailyFile {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder, None)
    }
}

impl Write for DailyFile {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let Self(folder, appender) = self;
        // The appender would make the file readable by all, and has no size limit.
        let name = format!("trunkline.{}.log", chrono::Utc::now().date_naive());
        if open_private(&folder.join(name))?.metadata()?.len() >= MAX_DAILY_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if let Some(appender) = appender {
            return appender.write(lines);
        }
        let daily = RollingFileAppender::builder().rotation(Rotation::DAILY);
        let named = daily.filename_prefix("trunkline").filename_suffix("log");
        let built = named.max_log_files(DAYS_KEPT).build(folder);
        let appender = appender.insert(built.map_err(io::Error::other)?);
        appender.write(lines)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
