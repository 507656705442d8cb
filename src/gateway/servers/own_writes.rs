//! Tells a server's own writes to watched files from edits, so that it does not restart for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

/// A change this soon after a start may be the server's own.
const AFTER_START: Duration = Duration::from_secs(1);
/// So may a later one, if it comes as long after its start as the last one did, give or take this.
const JITTER: Duration = Duration::from_millis(200);
/// After this many starts in a row that only changes to data followed, the server wrote those.
const MAX_ROUNDS: u32 = 3;
/// The same for one source file, which a person may also save during each start.
const MAX_SOURCE_ROUNDS: u32 = 8;
const MAX_COMPARED_BYTES: u64 = 16 << 20;
/// People save these in quick succession too, so they are never given up.
const SOURCE_ENDINGS: &str = "py pyi js mjs cjs jsx ts mts cts tsx vue svelte rs go rb php java kt \
    scala clj cs fs swift dart ex exs erl hs ml jl zig c h cc cpp hpp lua pl sh ps1 sql graphql \
    proto md html css jinja j2 toml yaml yml";

#[derive(Default)]
pub struct OwnWrites {
    rounds: u32,
    /// How long after its start the last change came.
    delay: Option<Duration>,
    /// The source file that has followed the last starts, and how many.
    streak: Option<(PathBuf, u32)>,
    /// A change to these counts only when it does not follow a start.
    generated: BTreeSet<PathBuf>,
    /// Of each source file, at its last change.
    digests: BTreeMap<PathBuf, Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Unchanged,
    /// With one of the files.
    Edited(PathBuf),
    /// Each start seems to write this source file. It stays watched.
    Generated(PathBuf),
    /// These should no longer be watched.
    WrittenByServer(BTreeSet<PathBuf>),
}

impl OwnWrites {
    /// Blocks. `is_named` says whether the user has asked for that very file.
    pub fn judge(
        &mut self,
        mut changed: BTreeSet<PathBuf>,
        since_start: Option<Duration>,
        is_named: impl Fn(&Path) -> bool,
    ) -> Verdict {
        let is_source = |file: &Path| {
            let has_ending = |ending: &str| file.extension() == Some(ending.as_ref());
            is_named(file) || SOURCE_ENDINGS.split_whitespace().any(has_ending)
        };
        let follows_start = since_start.is_some_and(|delay| delay < AFTER_START);
        // A command that builds before it serves writes the same output at each start.
        changed.retain(|file| !(is_source(file) && self.is_same(file) && follows_start));
        match follows_start {
            true => changed.retain(|file| !self.generated.contains(file)),
            false => self.generated.retain(|file| !changed.contains(file)),
        }
        let source = changed.iter().find(|file| is_source(file));
        let Some(file) = source.or(changed.first()).cloned() else {
            return Verdict::Unchanged;
        };
        let delays = std::mem::replace(&mut self.delay, since_start).zip(since_start);
        let is_regular = delays.is_some_and(|(last, now)| last.abs_diff(now) < JITTER);
        self.rounds = match (follows_start || is_regular) && source.is_none() {
            true => self.rounds + 1,
            false => 0,
        };
        let earlier = self.streak.take().filter(|(last, _)| *last == file);
        let source_rounds = earlier.map_or(1, |(_, rounds)| rounds + 1);
        if follows_start && source.is_some() {
            if source_rounds > MAX_SOURCE_ROUNDS {
                self.generated.append(&mut changed);
                return Verdict::Generated(file);
            }
            self.streak = Some((file.clone(), source_rounds));
        }
        match self.rounds > MAX_ROUNDS {
            true => Verdict::WrittenByServer(changed),
            false => Verdict::Edited(file),
        }
    }

    /// Whether the next start should wait for a pause. A person who pauses has stopped typing, and
    /// a server writes again.
    pub fn is_in_doubt(&self) -> bool {
        (self.streak.as_ref()).is_some_and(|(_, rounds)| *rounds > MAX_ROUNDS)
    }

    fn is_same(&mut self, file: &Path) -> bool {
        let earlier = self.digests.remove(file);
        let mut content = Vec::new();
        let read =
            File::open(file).and_then(|it| it.take(MAX_COMPARED_BYTES).read_to_end(&mut content));
        if !read.is_ok_and(|count| (count as u64) < MAX_COMPARED_BYTES) {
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

    const SOON: Option<Duration> = Some(Duration::ZERO);

    fn is_edit(own: &mut OwnWrites, name: &str, millis: u64) -> bool {
        let delay = Some(Duration::from_millis(millis));
        own.judge([name.into()].into(), delay, |_| false) == Verdict::Edited(name.into())
    }

    #[test]
    fn data_that_follows_each_start_is_given_up_but_source_and_named_files_never_are() {
        for (name, is_named, is_given_up) in [
            ("state.json", false, true),
            ("state.json", true, false),
            ("server.py", false, false),
        ] {
            let (mut own, file) = (OwnWrites::default(), PathBuf::from(name));
            let mut judge = |follows_start: bool| {
                let delay = SOON.filter(|_| follows_start);
                let verdict = own.judge([file.clone()].into(), delay, |_| is_named);
                matches!(verdict, Verdict::WrittenByServer(_))
            };
            assert!(!(0..MAX_ROUNDS * 3).any(|round| judge(round % 2 == 1)));
            assert_eq!((0..100).any(|_| judge(true)), is_given_up, "{name}");
        }
    }

    #[test]
    fn data_that_comes_late_is_given_up_only_if_it_is_regular() {
        let own = &mut OwnWrites::default();
        let mut are_edits = |delays: [u64; 5]| delays.map(|it| is_edit(own, "state.json", it));
        assert_eq!(are_edits([2000, 3100, 2500, 9000, 4000]), [true; 5]);
        let regular = are_edits([1500, 1530, 1480, 1550, 1500]);
        assert_eq!(regular, [true, true, true, true, false]);
    }

    #[test]
    fn source_that_each_start_changes_counts_only_at_other_times() {
        let own = &mut OwnWrites::default();
        assert!((0..MAX_SOURCE_ROUNDS).all(|_| is_edit(own, "version.py", 0)));
        assert!(own.is_in_doubt() && !is_edit(own, "version.py", 0));
        assert!(is_edit(own, "server.py", 0) && !is_edit(own, "version.py", 0));
        assert!(is_edit(own, "version.py", 5000) && is_edit(own, "version.py", 0));
        assert!(!own.is_in_doubt());
    }

    #[test]
    fn source_that_a_start_writes_again_is_no_edit_but_a_later_touch_is() {
        let folder = tempfile::tempdir().unwrap();
        let (mut own, file) = (OwnWrites::default(), folder.path().join("index.js"));
        let mut is_edit = |text: &str, delay| {
            std::fs::write(&file, text).unwrap();
            own.judge([file.clone()].into(), delay, |_| false) != Verdict::Unchanged
        };
        assert!(is_edit("1", SOON) && !is_edit("1", SOON));
        assert!(is_edit("1", None) && is_edit("2", SOON));
    }
}
