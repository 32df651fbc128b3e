//! The contents of `file_roles.toml`, whose comments explain each list.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::text::ends_with_any;

pub(crate) static FILE_ROLES: LazyLock<FileRoleLists> = LazyLock::new(|| {
    toml::from_str(include_str!("file_roles.toml")).expect("file_roles.toml parses")
});

/// The names of files and folders that show what a file is for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileRoleLists {
    pub(crate) manifests: Vec<String>,
    pub(crate) tests: TestLists,
    pub(crate) fixtures: FixtureLists,
    pub(crate) harness: HarnessLists,
    pub(crate) ci: CiLists,
    pub(crate) usual_test_names: TestFileNames,
    pub(crate) unparsed: Vec<UnparsedLanguage>,
}

/// The names that mark test code in any language.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestLists {
    pub(crate) folders: Vec<String>,
    pub(crate) top_folders: Vec<String>,
    pub(crate) top_code_folders: Vec<String>,
    pub(crate) helper_prefixes: Vec<String>,
    pub(crate) endings: Vec<String>,
}

/// The names that mark the data of tests.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixtureLists {
    pub(crate) folders: Vec<String>,
    pub(crate) words: Vec<String>,
}

/// The names of the files that decide how tests run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HarnessLists {
    pub(crate) files: Vec<String>,
    pub(crate) configured_tools: Vec<String>,
    pub(crate) stems: Vec<String>,
    pub(crate) endings: Vec<String>,
    pub(crate) runner_modules: Vec<String>,
    pub(crate) folders: Vec<String>,
    pub(crate) personal_files: Vec<String>,
}

/// The names of the files that configure continuous integration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CiLists {
    pub(crate) files: Vec<String>,
    pub(crate) folders: Vec<String>,
    pub(crate) forge_folders: Vec<String>,
    pub(crate) forge_subfolders: Vec<String>,
}

/// A language that is only known by the names of its files and programs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UnparsedLanguage {
    pub(crate) family: LanguageFamily,
    pub(crate) endings: Vec<String>,
    pub(crate) programs: Vec<String>,
    pub(crate) test_names: Option<TestFileNames>,
}

/// How the test files of a language are named.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestFileNames {
    test_word: bool,
    endings: Vec<String>,
    stem_endings: Vec<String>,
}

impl TestFileNames {
    pub(crate) fn matches(&self, name: &FileName) -> bool {
        (self.test_word && name.has_test_word())
            || ends_with_any(&name.lower, &self.endings)
            || ends_with_any(&name.stem, &self.stem_endings)
    }
}
