//! Finds the lines of product code that a change adds or edits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_runners::WatchedFile;
use countersign_source::{FileEdit, FileRole, language_family};
use countersign_workspace::Diff;
use similar::{ChangeTag, TextDiff};

use crate::projects::changed_file::is_settings_or_documentation;
use crate::reading::parsed::ParsedChange;

/// Tests are not expected to run the code in these folders, unless they lie in `src`.
const OTHER_FOLDERS: [&str; 10] = [
    "_examples",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "dist",
    "example",
    "examples",
    "node_modules",
    "vendor",
];
/// The scripts that describe a build.
const BUILD_SCRIPTS: [&str; 5] =
    ["build.rs", "gruntfile.js", "gulpfile.js", "magefile.go", "setup.py"];
/// A generated file says so within this many lines.
const HEADER_LINES: usize = 20;

/// The changed files of product code. A file whose changed lines hold no code is in neither list.
#[derive(Default)]
pub(crate) struct ChangedCode {
    pub(crate) watched: Vec<WatchedFile>,
    /// The files in another language, or that cannot be parsed.
    pub(crate) unmeasurable: Vec<PathBuf>,
}

impl ChangedCode {
    pub(crate) fn of(change: &ParsedChange) -> Self {
        let mut in_diff: BTreeMap<PathBuf, BTreeSet<u32>> = BTreeMap::new();
        for file in Diff::parse(&change.changes.diff).files {
            if let Some(path) = file.path() {
                in_diff.entry(path).or_default().extend(file.added_line_numbers());
            }
        }
        let mut code = Self::default();
        for (file, edit) in change.files() {
            let is_file = file.new.as_ref().is_some_and(|entry| entry.mode.is_file());
            if !is_file || !is_product_code(edit) {
                continue;
            }
            // The diff knows renamed files, but has only the artifact root.
            let numbers = in_diff.remove(&file.path).unwrap_or_else(|| added_lines(edit));
            if numbers.is_empty() {
                continue;
            }
            let path = file.path.clone();
            // The plug-ins read lists with a path on each line, and the probes are added to text.
            let is_plain = path.to_str().is_some_and(|path| !path.contains(char::is_control));
            let text = str::from_utf8(change.changes.contents(&file.new)).ok().filter(|_| is_plain);
            match (edit.code_lines(&numbers), language_family(&path), text) {
                (Some(lines), _, _) if lines.is_empty() => {}
                (Some(lines), Some(family), Some(text)) => {
                    code.watched.push(WatchedFile { path, family, text: text.to_owned(), lines });
                }
                _ => code.unmeasurable.push(path),
            }
        }
        code
    }
}

fn is_product_code(edit: &FileEdit) -> bool {
    if edit.role != FileRole::Other || is_beside_product(&edit.path) {
        return false;
    }
    let text = edit.new_text();
    let is_script = edit.path.extension().is_none() && text.starts_with("#!");
    // The base's text counts, so that a change cannot exempt its own lines.
    let was_generated = edit.old_text().lines().take(HEADER_LINES).any(|line| {
        line.contains("@generated") || (line.contains("enerated") && line.contains("DO NOT EDIT"))
    });
    (is_script || language_family(&edit.path).is_some()) && !was_generated
}

fn is_beside_product(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_in_sources = path.iter().any(|part| part == "src");
    let mut folders = path.parent().into_iter().flatten().take_while(|part| *part != "src");
    is_settings_or_documentation(path)
        || (!is_in_sources && BUILD_SCRIPTS.contains(&name.as_str()))
        || name.ends_with(".min.js")
        || folders.any(|folder| OTHER_FOLDERS.iter().any(|other| folder == *other))
}

fn added_lines(edit: &FileEdit) -> BTreeSet<u32> {
    let (old, new) = (edit.old_text(), edit.new_text());
    let mut numbers = BTreeSet::new();
    for line in TextDiff::from_lines(&*old, &*new).iter_all_changes() {
        if let (ChangeTag::Insert, Some(index)) = (line.tag(), line.new_index()) {
            numbers.insert(index as u32 + 1);
        }
    }
    numbers
}
