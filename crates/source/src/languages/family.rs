//! Tells source code from other files in every common language, also those that are not parsed.

use std::path::Path;

use countersign_shell::program_name;
use serde::Deserialize;

use super::file_roles::{FILE_ROLES, UnparsedLanguage};
use super::{LANGUAGES, parsed_endings};
use crate::language::Language;

/// Languages that one test runner can test together, such as JavaScript and TypeScript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum LanguageFamily {
    Python,
    JavaScript,
    Rust,
    Go,
    C,
    Jvm,
    DotNet,
    Ruby,
    Php,
    Perl,
    Shell,
    Swift,
    Dart,
    Erlang,
    Haskell,
    Ocaml,
    Lua,
    R,
    Julia,
    Zig,
    Fortran,
    Tcl,
    Solidity,
    Nim,
}

impl LanguageFamily {
    /// The family of a source file. `None` for documents, data and settings.
    pub fn of(path: &Path) -> Option<Self> {
        KnownLanguage::of(path).map(KnownLanguage::family)
    }

    /// The family whose code `program` builds or tests. Shells have none: they start anything.
    pub fn of_program(program: &str) -> Option<Self> {
        let name = program_name(program);
        for language in LANGUAGES {
            if language.facts().programs.contains(&name) {
                return Some(language.facts().family);
            }
        }
        let mut unparsed = FILE_ROLES.unparsed.iter();
        let found = unparsed.find(|language| language.programs.iter().any(|known| known == name));
        found.map(|language| language.family)
    }
}

/// The description of the language that a file's ending belongs to.
#[derive(Clone, Copy)]
pub(crate) enum KnownLanguage {
    Parsed(&'static dyn Language),
    Unparsed(&'static UnparsedLanguage),
}

impl KnownLanguage {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let ending = path.extension()?.to_str()?.to_lowercase();
        for language in LANGUAGES {
            if parsed_endings(*language).any(|known| known == ending)
                || language.facts().unparsed_endings.contains(&ending.as_str())
            {
                return Some(Self::Parsed(*language));
            }
        }
        let found = FILE_ROLES.unparsed.iter().find(|language| language.endings.contains(&ending));
        found.map(Self::Unparsed)
    }

    pub(crate) fn family(self) -> LanguageFamily {
        match self {
            Self::Parsed(language) => language.facts().family,
            Self::Unparsed(language) => language.family,
        }
    }

    /// Whether a file of this language is named as its tests are.
    pub(crate) fn is_test_file(self, name: &FileName) -> bool {
        match self {
            Self::Parsed(language) => language.is_test_file(name),
            Self::Unparsed(language) => {
                language.test_names.as_ref().unwrap_or(&FILE_ROLES.usual_test_names).matches(name)
            }
        }
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_programs_have_their_families() {
        assert_eq!(LanguageFamily::of(Path::new("web/App.vue")), Some(LanguageFamily::JavaScript));
        assert_eq!(LanguageFamily::of(Path::new("R/fit.R")), Some(LanguageFamily::R));
        assert_eq!(LanguageFamily::of(Path::new("README.md")), None);
        let python = LanguageFamily::of_program(".venv/bin/python3.12");
        assert_eq!(python, Some(LanguageFamily::Python));
        assert_eq!(LanguageFamily::of_program("sh"), None);
        assert_eq!(program_name("."), ".");
    }
}
