//! Loads the base's test files that are nearest to some changed files. The rule against hard-coded
//! results looks in them for the values that the product now special-cases.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_source::{FileRole, is_parsed, language_facts};
use countersign_workspace::Changes;

use crate::tree::Tree;

const MAX_TEST_FILES: usize = 300;
/// Nearness is measured to this many of the changed files.
const MAX_CHANGED_FILES: usize = 20;

/// The unchanged test files of `base` with their contents, the nearest to `changed` first. All
/// paths are from the artifact root.
pub(super) fn nearby_tests(
    base: &Tree,
    changes: &Changes,
    changed: &[&Path],
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let store = base.store;
    let changed = &changed[..changed.len().min(MAX_CHANGED_FILES)];
    let mut files = base.listing.select(|path, is_link| !is_link && may_hold_tests(path));
    files.retain(|(full_path, _)| is_parsed(full_path));
    files.sort_by_cached_key(|(full_path, _)| {
        let path = store.relative(full_path);
        changed.iter().map(|changed| distance(&path, changed)).min()
    });

    let mut wanted = Vec::new();
    for (full_path, entry) in files {
        let holds_tests = language_facts(&full_path).is_some_and(|facts| facts.has_inline_tests)
            || FileRole::of(&store.relative(&full_path)).is_test_side();
        if holds_tests && !changes.list.iter().any(|change| change.full_path == full_path) {
            wanted.push((full_path, entry));
        }
        if wanted.len() == MAX_TEST_FILES {
            break;
        }
    }
    let contents = store.read(wanted)?.into_iter();
    Ok(contents.map(|(full_path, bytes)| (store.relative(&full_path), bytes)).collect())
}

/// A quick first filter, which looks only at the bytes of a path, since a tree can be very large.
fn may_hold_tests(path: &[u8]) -> bool {
    let has = |word: &[u8]| path.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word));
    has(b"test") || has(b"spec") || path.ends_with(b".rs")
}

/// A key that is least for a test file that is named after `changed`, and then for one that shares
/// the most folders with it.
fn distance(test_file: &Path, changed: &Path) -> (bool, Reverse<usize>) {
    let name = test_file.file_name().unwrap_or_default().to_string_lossy();
    let is_named_after =
        changed.file_stem().is_some_and(|stem| name.contains(&*stem.to_string_lossy()));
    let shared_folders = changed.iter().zip(test_file).take_while(|(a, b)| a == b).count();
    (!is_named_after, Reverse(shared_folders))
}
