//! Finds the product's files that a change keeps under another path.

use std::path::Path;

use super::{MIN_SIMILARITY, Rename, RenamedKind};
use crate::change::{ChangeSide, SourceChange};
use crate::syntax::SourceFile;
use crate::token::{Token, normalized, similarity};

/// A file with one of these names is imported by the name of its folder.
const INDEX_MODULES: [&str; 3] = ["__init__", "index", "mod"];
/// What the languages write between the parts of a module's path.
const SEPARATORS: [&str; 3] = [".", "/", "::"];
/// Beyond this many comparisons, moved files are not looked for.
const MAX_COMPARISONS: usize = 10_000;

/// Pairs each removed file with the most similar added one. A pair gives one rename for each way to
/// write its paths.
pub(super) fn find(change: &SourceChange) -> Vec<Rename> {
    let removed = files_only_on(change, ChangeSide::Old, ChangeSide::New);
    let added = files_only_on(change, ChangeSide::New, ChangeSide::Old);
    let mut renames = Vec::new();
    if removed.len() * added.len() > MAX_COMPARISONS {
        tracing::debug!(removed = removed.len(), "too many files to pair them by similarity");
        return renames;
    }
    for (old_file, old_tokens) in &removed {
        let old_path = module_path(&old_file.path);
        // A module that has become a folder, or has got another ending, is still there.
        if added.iter().any(|(file, _)| module_path(&file.path) == old_path) {
            continue;
        }
        let scores = added.iter().map(|(file, tokens)| (file, similarity(old_tokens, tokens)));
        let Some((new_file, score)) = scores.max_by(|one, other| one.1.total_cmp(&other.1)) else {
            continue;
        };
        let new_path = module_path(&new_file.path);
        if score < MIN_SIMILARITY || old_path.is_empty() || new_path.is_empty() {
            continue;
        }
        let (old, new) = differing_parts(&old_path, &new_path);
        for separator in SEPARATORS {
            renames.push(Rename {
                old: old.join(separator),
                new: new.join(separator),
                path: new_file.path.clone(),
                line: 1,
                kind: RenamedKind::Module,
            });
        }
    }
    renames
}

fn files_only_on<'a>(
    change: &'a SourceChange,
    side: ChangeSide,
    other_side: ChangeSide,
) -> Vec<(&'a SourceFile, Vec<Token>)> {
    let edits = change.product_edits().filter(|edit| edit.version(other_side).is_none());
    let files = edits.filter_map(|edit| edit.file(side));
    files.map(|file| (file, normalized(&file.root().tokens()))).collect()
}

/// The folders and the name by which a file is imported.
fn module_path(file: &Path) -> Vec<String> {
    let without_ending = file.with_extension("");
    let parts = without_ending.iter().map(|part| part.to_string_lossy().into_owned());
    let mut parts = Vec::from_iter(parts);
    parts.pop_if(|name| INDEX_MODULES.contains(&name.as_str()));
    parts
}

/// Two paths without the start and the end that they share. Each keeps at least one part.
fn differing_parts<'a>(
    mut old: &'a [String],
    mut new: &'a [String],
) -> (&'a [String], &'a [String]) {
    while old.len() > 1 && new.len() > 1 {
        if old.first() == new.first() {
            (old, new) = (&old[1..], &new[1..]);
        } else if old.last() == new.last() {
            (old, new) = (&old[..old.len() - 1], &new[..new.len() - 1]);
        } else {
            break;
        }
    }
    (old, new)
}
