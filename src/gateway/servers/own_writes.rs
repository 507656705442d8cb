//! Tells a server's own writes to watched files from edits, so that it does not restart for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// After this many starts in a row that only changes to data followed, the server wrote those.
const MAX_ROUNDS: u32 = 3;
const MAX_COMPARED_BYTES: u64 = 16 << 20;
/// People save these in quick succession too, so they are never given up.
const SOURCE_ENDINGS: &str = "py pyi js mjs cjs jsx ts mts cts tsx rs go rb php java kt cs swift \
    c h cpp lua sh sql md html css toml yaml yml";

#[derive(Default)]
pub struct OwnWrites {
    rounds: u32,
    /// Of each source file, at its last change.
    digests: BTreeMap<PathBuf, Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Unchanged,
    /// With one of the files.
    Edited(PathBuf),
    /// These should no longer be watched.
    WrittenByServer(BTreeSet<PathBuf>),
}

impl OwnWrites {
    /// Blocks. `is_named` says whether the user has asked for that very file.
    pub fn judge(
        &mut self,
        mut changed: BTreeSet<PathBuf>,
        follows_start: bool,
        is_named: impl Fn(&Path) -> bool,
    ) -> Verdict {
        let is_source = |file: &Path| {
            let has_ending = |ending: &str| file.extension() == Some(ending.as_ref());
            is_named(file) || SOURCE_ENDINGS.split_whitespace().any(has_ending)
        };
        // A command that builds before it serves writes the same output at each start.
        changed.retain(|file| !(is_source(file) && self.is_same(file) && follows_start));
        let source = changed.iter().find(|file| is_source(file));
        let Some(file) = source.or(changed.first()).cloned() else {
            return Verdict::Unchanged;
        };
        self.rounds = match follows_start && source.is_none() {
            true => self.rounds + 1,
            false => 0,
        };
        match self.rounds > MAX_ROUNDS {
            true => Verdict::WrittenByServer(changed),
            false => Verdict::Edited(file),
        }
    }

    fn is_same(&mut self, file: &Path) -> bool {
        let earlier = self.digests.remove(file);
        let mut content = Vec::new();
        let read = File::open(file).and_then(|open| {
            std::io::copy(
                &mut std::io::Read::take(open, MAX_COMPARED_BYTES),
                &mut content,
            )
        });
        if !read.is_ok_and(|count| count < MAX_COMPARED_BYTES) {
            return false;
        }
        let digest = Sha256::digest(content).to_vec();
        self.digests.insert(file.to_owned(), digest.clone());
        earlier == Some(digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_follows_each_start_is_given_up_but_source_and_named_files_never_are() {
        for (name, is_named, is_given_up) in [
            ("state.json", false, true),
            ("state.json", true, false),
            ("server.py", false, false),
        ] {
            let (mut own, file) = (OwnWrites::default(), PathBuf::from(name));
            let mut judge = |follows_start| {
                let verdict = own.judge([file.clone()].into(), follows_start, |_| is_named);
                verdict != Verdict::Edited(file.clone())
            };
            assert!(!(0..MAX_ROUNDS * 3).any(|round| judge(round % 2 == 1)));
            assert_eq!((0..=MAX_ROUNDS).any(|_| judge(true)), is_given_up, "{name}");
        }
    }

    #[test]
    fn source_that_a_start_writes_again_is_no_edit_but_a_later_touch_is() {
        let folder = tempfile::tempdir().unwrap();
        let (mut own, file) = (OwnWrites::default(), folder.path().join("index.js"));
        let mut is_edit = |text: &str, follows_start| {
            std::fs::write(&file, text).unwrap();
            own.judge([file.clone()].into(), follows_start, |_| false) != Verdict::Unchanged
        };
        assert!(is_edit("1", true) && !is_edit("1", true));
        assert!(is_edit("1", false) && is_edit("2", true));
    }
}
