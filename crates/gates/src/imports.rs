//! Says which modules a source file imports, by its lines, so that it works for every language.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_source::language_family;
use regex::Regex;

use crate::pattern::regex;
use crate::tree::Tree;

/// The search for a module's importers reads at most this many files.
const MAX_FILES: usize = 2000;

/// A line that imports something. A string on a line of its own, perhaps after a name, is an entry
/// of Go's import block, and Rust can name another crate in any path.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let keyword =
        r"(?-u:\b)(import|from|require|require_relative|require_once|include|use|using)(?-u:\b)";
    let go_entry = r#"^\s*"[^" ]+"\s*(//.*)?$|^\t[[:word:].]+ "[^" ]+/[^" ]+"\s*(//.*)?$"#;
    regex(&format!("{keyword}|{go_entry}|::"))
});

/// The lines of `text` that import something.
pub(crate) fn import_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| IMPORT.is_match(line))
}

/// Every word in the lines of `text` that import something.
pub(crate) fn imported_names(text: &str) -> BTreeSet<&str> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
    let words = import_lines(text).flat_map(|line| line.split(is_separator));
    words.filter(|word| !word.is_empty()).collect()
}

/// The source files of `tree` that import a module or a package called `name`.
pub(crate) fn importers(tree: &Tree, name: &str) -> Result<Vec<PathBuf>> {
    let name_in_code = name.replace('-', "_");
    let mut files = tree.search(&[name, &name_in_code])?;
    files.retain(|file| language_family(file).is_some());
    if files.len() > MAX_FILES {
        tracing::debug!(name, count = files.len(), "too many files have the name to read them all");
        files.truncate(MAX_FILES);
    }
    let mut importers = Vec::new();
    for (file, text) in tree.texts(&files)? {
        let names = imported_names(&text);
        if names.contains(name) || names.contains(name_in_code.as_str()) {
            importers.push(file);
        }
    }
    Ok(importers)
}
