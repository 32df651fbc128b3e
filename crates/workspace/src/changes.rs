//! What differs between two trees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::input::over_limit;
use countersign_core::{Code, Error, IoContext, Oid, Result};

use crate::diff::Diff;
use crate::git::{path, records};
use crate::{Pointer, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
    /// Never in a listing or a change.
    Folder,
}

impl Mode {
    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
            Self::Folder => "040000",
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

impl Entry {
    pub(crate) fn parse(mode: &str, oid: &str) -> Option<Self> {
        let modes = [Mode::File, Mode::Executable, Mode::Link, Mode::Submodule];
        Some(Self {
            mode: modes.into_iter().find(|known| known.octal() == mode)?,
            oid: oid.parse().ok()?,
        })
    }
}

/// One path. A rename is a removal and an addition, so that both names are checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// From the artifact root; it starts with `..` if it lies outside.
    pub path: PathBuf,
    /// From the top of the tree.
    pub full_path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// The changed paths with their contents on both sides, and the diff to show a reviewer.
pub struct Changes {
    pub list: Vec<Change>,
    pub diff: String,
    blobs: BTreeMap<Oid, Vec<u8>>,
    /// The LFS pointers for which `blobs` has the contents, and the diff has not.
    pointers: BTreeSet<Oid>,
}

impl Changes {
    /// Empty for a side that does not exist.
    pub fn contents(&self, side: &Option<Entry>) -> &[u8] {
        side.as_ref().and_then(|entry| self.blobs.get(&entry.oid)).map_or(&[], Vec::as_slice)
    }

    /// The lines that the diff adds and removes.
    pub fn lines(&self) -> usize {
        Diff::parse(&self.diff).changed_line_count()
    }

    /// Whether the new contents cannot be shown as text.
    pub fn is_binary(&self, change: &Change) -> bool {
        is_binary(self.contents(&change.new))
            || change.new.as_ref().is_some_and(|entry| self.pointers.contains(&entry.oid))
    }
}

/// Git calls a file binary for one NUL, and a comment can hold one. This asks for more.
fn is_binary(bytes: &[u8]) -> bool {
    let odd = |chunk: std::str::Utf8Chunk| {
        let controls =
            chunk.valid().bytes().filter(|b| b.is_ascii_control() && !b.is_ascii_whitespace());
        controls.count() + chunk.invalid().len()
    };
    bytes.contains(&0)
        && str::from_utf8(bytes).is_err()
        && bytes.utf8_chunks().map(odd).sum::<usize>() * 5 > bytes.len()
}

impl Store {
    /// A path from the top of the tree, as seen from the artifact root.
    pub fn relative(&self, full_path: &Path) -> PathBuf {
        let mut folders = self.source.prefix.ancestors().enumerate();
        let found =
            folders.find_map(|(up, folder)| Some((up, full_path.strip_prefix(folder).ok()?)));
        let (up, rest) = found.unwrap_or((0, full_path));
        std::iter::repeat_n(Path::new(".."), up).chain([rest]).collect()
    }

    pub fn changed(&self, old: &Oid, new: &Oid) -> Result<Vec<Change>> {
        let raw = self
            .git(["diff-tree", "-r", "-z", "--no-renames", old.as_str(), new.as_str()])
            .run()?;
        Ok(self.parse_changes(&raw))
    }

    /// Reads git's raw diff format.
    pub(crate) fn parse_changes(&self, raw: &[u8]) -> Vec<Change> {
        let records: Vec<&[u8]> = records(raw).collect();
        let changes = records.as_chunks().0.iter().map(|[modes, name]| {
            let modes = String::from_utf8_lossy(modes);
            let words: Vec<&str> = modes.trim_start_matches(':').split(' ').collect();
            let side = |at: usize| Entry::parse(words.get(at)?, words.get(at + 2)?);
            let full_path = path(name);
            Change { path: self.relative(&full_path), full_path, old: side(0), new: side(1) }
        });
        changes.collect()
    }

    /// The changed files, with an empty diff. Refuses if they are over `limit` bytes, on both
    /// sides together.
    pub fn contents(&self, old: &Oid, new: &Oid, limit: usize) -> Result<Changes> {
        let list = self.changed(old, new)?;
        let sides = list.iter().flat_map(|change| [&change.old, &change.new]).flatten();
        let mut blobs =
            self.blobs(sides.filter(|e| e.mode != Mode::Submodule).map(|e| &e.oid), limit)?;
        let (mut pointers, mut left) = (BTreeSet::new(), limit as u64);
        for (oid, bytes) in &mut blobs {
            if let Some((file, pointer)) =
                Pointer::parse(bytes).and_then(|it| Some((self.own_object(&it)?, it)))
            {
                left = left.checked_sub(pointer.size).ok_or_else(|| {
                    over_limit("the size of the changed files", "diff_bytes", limit)
                })?;
                *bytes = std::fs::read(&file).at("read", &file)?;
                pointers.insert(oid.clone());
            }
        }
        Ok(Changes { list, diff: String::new(), blobs, pointers })
    }

    /// The same, with the diff.
    pub fn changes(&self, old: &Oid, new: &Oid, limit: usize) -> Result<Changes> {
        let mut changes = self.contents(old, new, limit)?;

        let diff = |extra: &str| {
            let relative = format!("--relative={}/", self.source.prefix.display());
            let relative = (!self.source.prefix.as_os_str().is_empty()).then_some(relative);
            let call = self.git(["diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", extra]);
            call.args(relative).args([old.as_str(), new.as_str()])
        };
        let mut bytes = diff("--find-renames").run()?;
        let hidden = changes.list.iter().filter(|change| {
            let has_nul = |side| changes.contents(side).iter().take(8000).any(|byte| *byte == 0);
            let shown = change.new.is_some() && !changes.is_binary(change);
            shown && (has_nul(&change.old) || has_nul(&change.new))
        });
        for paths in hidden.map(|change| &change.full_path).collect::<Vec<_>>().chunks(100) {
            bytes.extend(diff("--text").args(["--"]).args(paths).run()?);
        }
        // One symbol stands for a whole run of NULs.
        bytes.dedup_by(|a, b| (*a, *b) == (0, 0));
        changes.diff = String::from_utf8_lossy(&bytes).replace('\0', "\u{2400}");
        Ok(changes)
    }

    pub(crate) fn blobs<'a>(
        &self,
        oids: impl Iterator<Item = &'a Oid>,
        limit: usize,
    ) -> Result<BTreeMap<Oid, Vec<u8>>> {
        let oids: Vec<&Oid> = oids.collect();
        if oids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let request: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let missing =
            || Error::new(Code::Git, "a file's contents are missing from git", "Run `git fsck`.");
        let sizes =
            self.git(["cat-file", "--batch-check=%(objectsize)"]).input(request.clone()).run()?;
        let sizes: Result<Vec<usize>, _> =
            String::from_utf8_lossy(&sizes).lines().map(str::parse).collect();
        let sizes = sizes.map_err(|_| missing())?;
        if sizes.iter().sum::<usize>() > limit {
            return Err(over_limit("the size of the changed files", "diff_bytes", limit));
        }
        // Each object comes as an empty header line, its contents, and a newline.
        let batch = self.git(["cat-file", "--batch="]).input(request).run()?;
        let mut rest = batch.as_slice();
        let mut blobs = BTreeMap::new();
        for (oid, size) in oids.into_iter().zip(sizes) {
            let (object, after) = rest.split_at_checked(size + 2).ok_or_else(missing)?;
            blobs.insert(oid.clone(), object[1..=size].to_vec());
            rest = after;
        }
        Ok(blobs)
    }

    /// What `tree` has at `path`, which is relative to the artifact root.
    pub fn entry(&self, tree: &Oid, path: &Path) -> Result<Option<Entry>> {
        let full_path: PathBuf = self.source.prefix.join(path).components().collect();
        let found = self.git(["ls-tree", "-z", tree.as_str(), "--"]).args([full_path]).run()?;
        let (words, _) = crate::git::fields(&found);
        Ok(words.first().zip(words.get(2)).and_then(|(mode, oid)| Entry::parse(mode, oid)))
    }
}
