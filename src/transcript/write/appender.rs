//! Appends lines to one file. During a burst it reserves disk space ahead, and ends each write at a
//! round offset. On Linux with ext4, that nearly halves what the kernel spends on each byte.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Write};

const ALIGNMENT: u64 = 64 * 1024;
const RESERVED_BYTES: u64 = 4 * 1024 * 1024;

pub struct Appender {
    file: File,
    written: u64,
    /// Where the reserved space ends, or zero.
    reserved: u64,
    /// What the last write has left for the next.
    held: Vec<u8>,
}

impl Appender {
    /// The file must be empty.
    pub fn new(file: File) -> Self {
        Self {
            file,
            written: 0,
            reserved: 0,
            held: Vec::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.written + self.held.len() as u64
    }

    /// Whether another call is due, to write what is held and release what is reserved.
    pub fn awaits_more(&self) -> bool {
        self.reserved > 0 || !self.held.is_empty()
    }

    /// Both texts are whole lines. If `more_follows`, the end of `lines` may wait for the next call.
    pub fn append(&mut self, prefix: &[u8], lines: &[u8], more_follows: bool) -> io::Result<()> {
        let start = self.len() + prefix.len() as u64;
        let excess = (start + lines.len() as u64) % ALIGNMENT;
        let later = if more_follows { excess as usize } else { 0 };
        let (now, later) = lines.split_at(lines.len().saturating_sub(later));
        if more_follows && start + now.len() as u64 > self.reserved {
            self.reserved = self.written + RESERVED_BYTES;
            reserve(&self.file, self.written);
        }
        write_all(
            &mut self.file,
            &mut [&self.held, prefix, now].map(IoSlice::new),
        )?;
        self.written = start + now.len() as u64;
        self.held.clear();
        self.held.extend_from_slice(later);
        if !more_follows {
            self.held.shrink_to_fit();
            if std::mem::take(&mut self.reserved) > 0 {
                release(&self.file);
            }
        }
        Ok(())
    }

    /// After a failure. Returns the length to cut the file to, and how many held lines are lost. The
    /// first one stays for the next write, since a reader may have its beginning already.
    pub fn roll_back(&mut self) -> (u64, usize) {
        let first_end = memchr::memchr(b'\n', &self.held).map_or(0, |at| at + 1);
        self.reserved = 0;
        (self.written, line_count(&self.held.split_off(first_end)))
    }
}

pub fn line_count(lines: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', lines).count()
}

fn write_all(file: &mut File, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match file.write_vectored(parts) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            written => IoSlice::advance_slices(&mut parts, written?),
        }
    }
    Ok(())
}

/// The file's length stays. Where this fails, writing is only slower.
#[cfg(target_os = "linux")]
fn reserve(file: &File, from: u64) {
    let _ = rustix::fs::fallocate(
        file,
        rustix::fs::FallocateFlags::KEEP_SIZE,
        from,
        RESERVED_BYTES,
    );
}

#[cfg(target_os = "linux")]
fn release(file: &File) {
    let _ = (file.metadata()).and_then(|metadata| file.set_len(metadata.len()));
}

#[cfg(not(target_os = "linux"))]
fn reserve(_file: &File, _from: u64) {}

#[cfg(not(target_os = "linux"))]
fn release(_file: &File) {}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    fn lines(count: usize) -> Vec<u8> {
        b"a line\n".repeat(count)
    }

    #[test]
    fn what_is_held_back_comes_first_in_the_next_write_and_no_space_stays_reserved() {
        let file = NamedTempFile::new().unwrap();
        let (mut appender, mut all) = (Appender::new(file.reopen().unwrap()), Vec::new());
        for (count, more_follows) in [(10_000, true), (30_000, true), (1, true), (0, false)] {
            appender
                .append(b"prefix\n", &lines(count), more_follows)
                .unwrap();
            all.extend([b"prefix\n".to_vec(), lines(count)].concat());
            let written = std::fs::read(&file).unwrap();
            assert!(all.starts_with(&written) && appender.len() == all.len() as u64);
            assert_eq!(
                (written != all, appender.awaits_more()),
                (more_follows, more_follows)
            );
            assert!(count < 10_000 || (written.len() as u64).is_multiple_of(ALIGNMENT));
        }
        #[cfg(unix)]
        assert!(
            std::os::unix::fs::MetadataExt::blocks(&file.as_file().metadata().unwrap()) * 512
                < RESERVED_BYTES
        );
    }

    #[test]
    fn a_failed_write_loses_whole_lines_and_counts_them() {
        let file = NamedTempFile::new().unwrap();
        let mut appender = Appender::new(file.reopen().unwrap());
        appender.append(b"", &lines(10_000), true).unwrap();
        appender.file = File::open(&file).unwrap();
        appender.append(b"", &lines(5), false).unwrap_err();
        let (length, lost) = appender.roll_back();
        assert!(lost > 0 && length == ALIGNMENT);
        appender.file = File::options().append(true).open(&file).unwrap();
        appender.append(b"", &lines(1), false).unwrap();
        assert!(std::fs::read(&file).unwrap() == lines(10_001 - lost));
    }
}
