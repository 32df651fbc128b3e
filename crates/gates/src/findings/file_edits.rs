//! Describes what a change does to one file, in a way that edits to its other lines do not alter.

use countersign_core::Digest;
use countersign_workspace::{Change, Changes};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A longer file is not compared line by line, which can take quadratic time.
const MAX_LINES: usize = 20_000;

/// A digest of the edit to `file`. On one base, no two edits have the same.
pub(super) fn digest_of_edit(file: &Change, changes: &Changes) -> Digest {
    let sides = [&file.old, &file.new];
    let modes = sides.map(|side| side.as_ref().map(|entry| format!("{:?}", entry.mode)));
    let [old, new] = sides.map(|side| str::from_utf8(changes.contents(side)).unwrap_or_default());
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    // A side has no lines if it is missing, empty, binary or a submodule.
    if old.is_empty() || new.is_empty() || old.len() + new.len() > MAX_LINES {
        let contents = sides.map(|side| side.as_ref().map(|entry| &entry.oid));
        return Digest::of_document(&(&file.path.to_string_lossy(), modes, contents));
    }

    let mut hunks = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, removed, added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        // A hunk is placed by the lines that it removes, or else by its two neighbours. The count
        // of the same lines above it tells repeated lines apart, as a line number would.
        let mut anchor = removed.clone();
        if anchor.is_empty() {
            anchor = anchor.start.saturating_sub(1)..old.len().min(anchor.end + 1);
        }
        let lines = &old[anchor.clone()];
        let above = old.windows(lines.len()).take(anchor.start);
        let repeats = above.filter(|earlier| *earlier == lines).count();
        hunks.push((lines, repeats, removed.start - anchor.start, removed.len(), &new[added]));
    }
    Digest::of_document(&(&file.path.to_string_lossy(), modes, hunks))
}
