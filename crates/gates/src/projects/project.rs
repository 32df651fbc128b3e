//! Describes one project that a change touches, and finds where its tests are.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_runners::manifest_family;
use countersign_source::{FileRole, LanguageFamily, language_family};

use super::changed_file::ChangedFile;
use super::manifests::{enclosing_package, is_package};
use crate::tree::Tree;

/// A Rust file with one of these may have a test or a doctest.
const RUST_TEST_SIGNS: [&str; 4] = ["test]", "test(", "/// ```", "//! ```"];

/// A folder with a test command, whose tests could depend on some changed files.
pub(super) struct TouchedProject {
    /// From the top of the tree.
    pub(super) folder: PathBuf,
    /// `None` if the folder's own `countersign.toml` names the command.
    pub(super) family: Option<LanguageFamily>,
    /// The test command, written to be run in the artifact root.
    pub(super) command: CommandLine,
    /// Never empty.
    pub(super) files: Vec<ChangedFile>,
    /// None of the files is the project's own: it uses the project that has them.
    pub(super) is_dependent: bool,
}

impl TouchedProject {
    /// Whether the project's command is worth running. Cargo and Go would build a project only to
    /// find that it has no tests.
    pub(super) fn may_have_tests(&self, tree: &Tree) -> Result<bool> {
        let is_compiled = matches!(self.family, Some(LanguageFamily::Go | LanguageFamily::Rust));
        Ok(!is_compiled || !self.test_files(tree)?.is_empty())
    }

    /// Whether the project has tests outside the packages that lie inside it. A workspace's root
    /// has none.
    pub(super) fn has_own_tests(&self, tree: &Tree) -> Result<bool> {
        Ok(self.test_files(tree)?.iter().any(|file| {
            language_family(file) == self.family && !self.is_in_inner_package(tree, file)
        }))
    }

    pub(super) fn has_manifest(&self, tree: &Tree) -> bool {
        let mut files = tree.listing.under(&self.folder);
        files
            .any(|file| file.parent() == Some(&self.folder) && manifest_family(file) == self.family)
    }

    /// Whether `path`, which is a file or a folder of the project, belongs to a package inside it.
    pub(super) fn is_in_inner_package(&self, tree: &Tree, path: &Path) -> bool {
        let Some(family) = self.family else { return false };
        let mut ancestors = path.ancestors().take_while(|ancestor| *ancestor != self.folder);
        ancestors.any(|ancestor| match family {
            // In Go, every folder is a package. Only `path` itself can be a file.
            LanguageFamily::Go => !tree.has(ancestor),
            _ => is_package(tree, ancestor, family),
        })
    }

    /// The changed files that lie in a package of their own inside the project. That package has no
    /// tests, or it would be their project, so this project's command may never reach them.
    pub(super) fn files_in_inner_packages(&self, head: &Tree) -> Vec<ChangedFile> {
        let mut files = Vec::new();
        if self.is_dependent {
            return files;
        }
        for file in &self.files {
            if let Some(family) = file.family
                && enclosing_package(head, &file.full_path, family, &self.folder).is_some()
            {
                files.push(file.clone());
            }
        }
        files
    }

    /// The files in the project's folder that may hold tests.
    fn test_files(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        if self.family == Some(LanguageFamily::Rust) {
            let folders = std::slice::from_ref(&self.folder);
            return tree.store.search(tree.oid, &RUST_TEST_SIGNS, folders);
        }
        let files = tree.listing.under(&self.folder);
        Ok(files.filter(|file| FileRole::of(file) == FileRole::Test).map(Path::to_owned).collect())
    }
}
