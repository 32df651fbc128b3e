//! The lists in `lists.toml`, and the parts of a path that they are compared with.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

/// The contents of `lists.toml`, which explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lists {
    pub(super) tool_folders: Names,
    pub(super) generated_dot_folders: Names,
    pub(super) tool_markers: Vec<String>,
    pub(super) intermediate_endings: Names,
    pub(super) compiled_folders: Names,
    pub(super) native_endings: Names,
    pub(super) scripting_endings: Vec<String>,
    pub(super) compiled_data_endings: Names,
    pub(super) package_endings: Names,
    pub(super) generated_marks: Vec<String>,
    pub(super) version_stems: Names,
    pub(super) lock_files: Names,
    pub(super) build_words: Names,
    pub(super) document_endings: Names,
    pub(super) settings_endings: Names,
    pub(super) settings_words: Names,
    pub(super) personal_words: Names,
    pub(super) database_endings: Names,
}

pub(super) static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("lists.toml")).expect("lists.toml parses"));

/// A list of names in lower case.
#[derive(Deserialize)]
pub(super) struct Names(Vec<String>);

impl Names {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    pub(super) fn has_ending_of(&self, path: &Path) -> bool {
        self.has(ending(path))
    }

    pub(super) fn has_word_of(&self, path: &Path) -> bool {
        path.to_string_lossy().split(|c: char| !c.is_alphabetic()).any(|word| self.has(word))
    }
}

pub(super) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A file's name up to its first dot, as an import has it.
pub(super) fn stem(path: &Path) -> &str {
    name(path).split('.').find(|part| !part.is_empty()).unwrap_or_default()
}

pub(super) fn ending(path: &Path) -> &str {
    path.extension().and_then(|ending| ending.to_str()).unwrap_or_default()
}
