//! What differs between two trees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::Oid;

use crate::diff::Diff;
use crate::entry::Entry;

/// One changed path. A rename is a removal and an addition, so that both names are checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The path from the artifact root. It starts with `..` if it lies outside.
    pub path: PathBuf,
    /// The path from the top of the tree.
    pub full_path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// The changed paths with their contents on both sides, and the diff to show a reviewer.
pub struct Changes {
    pub list: Vec<Change>,
    /// The diff's text, which [`Diff::parse`] reads. It covers only the artifact root.
    pub diff: String,
    pub(crate) blobs: BTreeMap<Oid, Vec<u8>>,
    /// The LFS pointers for which `blobs` has the contents, and the diff has not.
    pub(crate) pointers: BTreeSet<Oid>,
}

impl Changes {
    /// The contents of one side of a change. A side that does not exist is empty.
    pub fn contents(&self, side: &Option<Entry>) -> &[u8] {
        side.as_ref().and_then(|entry| self.blobs.get(&entry.oid)).map_or(&[], Vec::as_slice)
    }

    /// How many lines the diff adds and removes.
    pub fn lines(&self) -> usize {
        Diff::parse(&self.diff).changed_line_count()
    }

    /// Whether the new contents cannot be shown as text.
    pub fn is_binary(&self, change: &Change) -> bool {
        is_binary(self.contents(&change.new))
            || change.new.as_ref().is_some_and(|entry| self.pointers.contains(&entry.oid))
    }

    /// Whether git leaves the lines of `change` out of a diff although they can be shown. It does
    /// so for one NUL near the start of either side.
    pub(crate) fn is_mistaken_for_binary(&self, change: &Change) -> bool {
        let has_nul = |side| self.contents(side).iter().take(8000).any(|byte| *byte == 0);
        change.new.is_some()
            && !self.is_binary(change)
            && (has_nul(&change.old) || has_nul(&change.new))
    }
}

/// Whether a file has a NUL, and more than a fifth of it is not text. A NUL alone is not enough, as
/// a comment can hold one.
fn is_binary(bytes: &[u8]) -> bool {
    if !bytes.contains(&0) || str::from_utf8(bytes).is_ok() {
        return false;
    }
    let mut odd_bytes = 0;
    for chunk in bytes.utf8_chunks() {
        let controls = chunk
            .valid()
            .bytes()
            .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        odd_bytes += controls.count() + chunk.invalid().len();
    }
    odd_bytes * 5 > bytes.len()
}
