//! Pins the base's line-ending rules, so that no `.gitattributes` of a candidate can hide a
//! diff or make the stored bytes differ from the tested ones.
//!
//! The result goes into `info/attributes`, which outranks every file in a working tree on any git
//! version. `--attr-source` would need git 2.40.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::text::{TextEncoding, decode_lossy};

use crate::files::write;
use crate::store::Store;

/// The attributes that decide a file's line endings.
const LINE_ENDINGS: [&str; 3] = ["text", "eol", "crlf"];

/// Writes the store's attributes. `files` are the base's `.gitattributes` with their contents, and
/// `local` is the `info/attributes` of the user's repository, which outranks them.
pub(super) fn pin(
    store: &Store,
    mut files: Vec<(PathBuf, Vec<u8>)>,
    local: Option<Vec<u8>>,
) -> Result<()> {
    files.sort_by_key(|(path, _)| path.components().count());
    let in_tree = files.iter().filter_map(|(path, bytes)| Some((path.parent()?, bytes.as_slice())));
    let local = local.as_deref().map(|bytes| (Path::new(""), bytes));
    write(&store.dir.join("info/attributes"), pinned(in_tree.chain(local)))
}

/// The text of the store's attributes, given each attribute file with its folder, outermost first.
fn pinned<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> String {
    // A candidate could otherwise define macros with these names.
    let mut text = "[attr]text\n[attr]crlf\n* !text !eol !crlf\n".to_owned();
    for (folder, bytes) in files {
        // Git finds no rule in a file that is in UTF-16.
        if !matches!(TextEncoding::of(bytes), TextEncoding::Utf8 | TextEncoding::Utf8WithMark) {
            continue;
        }
        for line in decode_lossy(bytes).lines() {
            if let Some((pattern, attributes)) = line_ending_rule(line.trim()) {
                text += &format!("{} {}\n", from_the_top(folder, pattern), attributes.join(" "));
            }
        }
    }
    text + "* !diff !filter !ident !working-tree-encoding\n"
}

/// The pattern on `line`, and its attributes that concern line endings, if it has any.
fn line_ending_rule(line: &str) -> Option<(&str, Vec<&str>)> {
    let end = match line.strip_prefix('"') {
        Some(rest) => rest.find('"')? + 2,
        None => line.find(char::is_whitespace)?,
    };
    let (pattern, attributes) = line.split_at(end);
    let mut kept = Vec::new();
    for word in attributes.split_whitespace() {
        let word = if word == "binary" { "-text" } else { word };
        let name = word.trim_start_matches(['-', '!']).split('=').next().unwrap_or_default();
        if LINE_ENDINGS.contains(&name) {
            kept.push(word);
        }
    }
    if kept.is_empty() || pattern.starts_with('#') || pattern.starts_with("[attr]") {
        return None;
    }
    Some((pattern, kept))
}

/// A pattern from the `.gitattributes` in `folder`, rewritten to mean the same from the top of the tree.
fn from_the_top(folder: &Path, pattern: &str) -> String {
    if folder.as_os_str().is_empty() {
        return pattern.to_owned();
    }
    let (quote, pattern) = pattern.strip_prefix('"').map_or(("", pattern), |rest| ("\"", rest));
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    format!("{quote}{}/{anywhere}{}", anchored(folder), pattern.trim_start_matches('/'))
}

/// A pattern for `path` from the top of the tree. Characters that mean something in a pattern
/// become `?`.
pub(super) fn anchored(path: &Path) -> String {
    let special = |c: char| c.is_ascii_whitespace() || "*[]\\\"".contains(c);
    format!("/{}", path.to_string_lossy().replace(special, "?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_endings_carry_over_and_each_keeps_its_folder() {
        let top = "# x text\n* text=auto\n*.lock -diff\n*.png binary filter=lfs\n";
        let inner = "\u{feff}*.bat eol=crlf\n\"/a b\" -text\n";
        let pinned =
            pinned([(Path::new(""), top.as_bytes()), (Path::new("my win"), inner.as_bytes())]);
        let rules: Vec<&str> = pinned.lines().skip(3).take(4).collect();
        assert_eq!(
            rules,
            ["* text=auto", "*.png -text", "/my?win/**/*.bat eol=crlf", "\"/my?win/a b\" -text"]
        );
    }
}
