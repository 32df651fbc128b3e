//! The dependencies that CMake's `FetchContent` has downloaded into the user's own build folder.
//!
//! A copy borrows them, and `shim.sh` tells `cmake` to use them in place of a download.

use std::ffi::OsString;
use std::path::PathBuf;

use countersign_workspace::{Checkout, fetched_name};

use crate::formats::text::regex;

/// The variable for `shim.sh`, which has one of CMake's options on each line. `None` if none of the
/// `borrowed` folders is such a dependency.
pub fn fetched_sources_variable(
    copy: &Checkout,
    borrowed: &[PathBuf],
) -> Option<(String, OsString)> {
    let root = &copy.store().source().root;
    let mut folders: Vec<PathBuf> = borrowed.iter().map(|folder| root.join(folder)).collect();
    // Several builds may have the same dependency. The last option counts, so that is the newest.
    folders.sort_by_key(|folder| folder.metadata().and_then(|metadata| metadata.modified()).ok());
    let mut options = Vec::new();
    for folder in folders {
        if let Some(name) = fetched_name(&folder).map(str::to_uppercase) {
            let seen = copy.relocate(folder);
            options.push(format!("-DFETCHCONTENT_SOURCE_DIR_{name}={}", seen.display()));
        }
    }
    if options.is_empty() {
        return None;
    }
    Some(("COUNTERSIGN_CMAKE_OPTIONS".to_owned(), options.join("\n").into()))
}

/// The dependencies that the CMake code in `text` downloads, each with the words that say which
/// version. Those include what `text` sets their variables to.
pub fn declared_downloads(text: &str) -> Vec<(String, String)> {
    let text = regex(r"(?m)(^|\s)#.*").replace_all(text, "");
    let call = regex(r"(?i)\b(?:FetchContent_Declare|CPMAddPackage|CPMFindPackage)\s*\(([^)]*)\)");
    let assignment = regex(r"(?i)\bset\s*\(\s*(\w+)\s([^)]*)\)");
    let mut downloads = Vec::new();
    for (_, [arguments]) in call.captures_iter(&text).map(|found| found.extract()) {
        let mut words: Vec<&str> = arguments.split_whitespace().collect();
        for (_, [variable, value]) in assignment.captures_iter(&text).map(|found| found.extract()) {
            if arguments.contains(&format!("${{{variable}}}")) {
                words.extend(value.split_whitespace());
            }
        }
        if let Some(name) = words.iter().find(|word| **word != "NAME") {
            downloads.push((name.trim_matches('"').to_owned(), words.join(" ")));
        }
    }
    downloads
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_read_with_its_variables_and_without_its_layout() {
        let text = "set(TAG v1)\nset(OTHER 2)\n# FetchContent_Declare(old URL a)
            fetchcontent_declare(\n  fmt # For the log (and more).\n  GIT_TAG ${TAG}\n)
            CPMAddPackage(NAME json VERSION 3)";
        let expected = [("fmt", "fmt GIT_TAG ${TAG} v1"), ("json", "NAME json VERSION 3")];
        let expected = expected.map(|(name, words)| (name.to_owned(), words.to_owned()));
        assert_eq!(declared_downloads(text), expected);
    }
}
