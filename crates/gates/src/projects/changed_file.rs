//! Says what a changed file is to the projects around it: code, a document, or something else.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_runners::manifest_family;
use countersign_source::{FileRole, LanguageFamily, language_family, program_family};
use countersign_workspace::Change;

use crate::tree::Tree;

const DOCUMENT_ENDINGS: [&str; 6] = ["md", "markdown", "rst", "adoc", "org", "rdoc"];
const DOCUMENT_FOLDERS: [&str; 2] = ["doc", "docs"];

/// A file that the change adds, edits or removes, with its language.
#[derive(Clone)]
pub(super) struct ChangedFile {
    /// From the artifact root.
    pub(super) path: PathBuf,
    /// From the top of the tree.
    pub(super) full_path: PathBuf,
    pub(super) family: Option<LanguageFamily>,
}

impl ChangedFile {
    pub(super) fn new(change: &Change, head: &Tree) -> Result<Self> {
        let family = family_of(head, &change.full_path)?;
        Ok(Self { path: change.path.clone(), full_path: change.full_path.clone(), family })
    }

    /// Whether the file is source code that tests could cover. Tests, tools' settings and the
    /// scripts of a documentation site are not.
    pub(super) fn is_product_code(&self) -> bool {
        self.family.is_some()
            && FileRole::of(&self.path) == FileRole::Other
            && !is_settings_or_documentation(&self.path)
    }

    /// The path by which `allow_untested` names the file.
    pub(super) fn path_in_settings(&self) -> &Path {
        if self.path.starts_with("..") { &self.full_path } else { &self.path }
    }

    /// Whether the file is a document or a setting of git, CI or an agent, which no project
    /// depends on.
    pub(super) fn is_outside_projects(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        match FileRole::of(&self.path) {
            FileRole::Ci | FileRole::AgentInstructions => true,
            FileRole::Other => {
                is_document(&self.path) || name.starts_with(".git") || name.starts_with("LICENSE")
            }
            FileRole::Test | FileRole::Fixture | FileRole::Harness | FileRole::Manifest => false,
        }
    }

    /// The language whose source code or manifest the file is.
    pub(super) fn project_family(&self) -> Option<LanguageFamily> {
        self.family.or(manifest_family(&self.path))
    }
}

/// Whether a file of source code is a tool's settings, or a script of a documentation site.
pub(crate) fn is_settings_or_documentation(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || name.contains(".config.")
        || file.iter().any(|part| DOCUMENT_FOLDERS.iter().any(|name| part == *name))
}

pub(crate) fn is_document(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    DOCUMENT_ENDINGS.contains(&ending.as_str())
}

/// The language of a file, by its ending, or by the first line of a script that has none.
fn family_of(tree: &Tree, file: &Path) -> Result<Option<LanguageFamily>> {
    let is_hidden = file.iter().any(|part| part.to_string_lossy().starts_with('.'));
    if file.extension().is_some() || is_hidden {
        return Ok(language_family(file));
    }
    // It may be a large binary, so it is kept out of the tree's cache.
    let (_, text) = tree.texts(&[file.to_owned()])?.pop().unwrap_or_default();
    let Some(line) = text.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return Ok(language_family(file));
    };
    let family = line.split_whitespace().find_map(program_family);
    Ok(family.or(Some(LanguageFamily::Shell)))
}
