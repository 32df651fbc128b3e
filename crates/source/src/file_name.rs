//! The name of a file, split up for the rules that tell tests from other files.

use std::path::Path;

/// A file's name, in the forms by which its role is judged.
pub(crate) struct FileName {
    /// The name without its ending, as it is written.
    pub(crate) stem: String,
    /// The whole name in lower case.
    pub(crate) lower: String,
}

impl FileName {
    pub(crate) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        Self { stem: stem.to_owned(), lower: name.to_lowercase() }
    }

    /// Whether any word of the name is one of `words`.
    pub(crate) fn has_word(&self, words: &[&str]) -> bool {
        self.lower.split(['.', '_', '-']).any(|word| words.contains(&word))
    }

    /// Whether the stem starts or ends with a word such as `test`.
    pub(crate) fn has_test_word(&self) -> bool {
        let stem = self.stem.to_lowercase();
        let first = stem.split(['.', '_', '-']).next().unwrap_or_default();
        let last = stem.rsplit(['.', '_', '-']).next().unwrap_or_default();
        matches!(first, "test" | "tests" | "tst") || matches!(last, "test" | "tests" | "unittest")
    }
}
