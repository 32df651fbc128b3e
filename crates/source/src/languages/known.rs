//! Tells source code from other files in every common language, also those that are not parsed.

use std::path::Path;

use countersign_shell::program_name;

use super::file_roles::{FILE_ROLES, UnparsedLanguage};
use super::{LANGUAGES, parsed_endings};
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::language::Language;

/// The family of a source file. `None` for documents, data and settings.
pub fn language_family(path: &Path) -> Option<LanguageFamily> {
    KnownLanguage::of(path).map(KnownLanguage::family)
}

/// The family whose code `program` builds or tests. Shells have none: they start anything.
pub fn program_family(program: &str) -> Option<LanguageFamily> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_programs_have_their_families() {
        assert_eq!(language_family(Path::new("web/App.vue")), Some(LanguageFamily::JavaScript));
        assert_eq!(language_family(Path::new("R/fit.R")), Some(LanguageFamily::R));
        assert_eq!(language_family(Path::new("README.md")), None);
        let python = program_family(".venv/bin/python3.12");
        assert_eq!(python, Some(LanguageFamily::Python));
        assert_eq!(program_family("sh"), None);
        assert_eq!(program_name("."), ".");
    }
}
