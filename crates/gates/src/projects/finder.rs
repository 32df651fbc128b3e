//! Finds the projects of one tree: the folders for which a test command can be detected.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::task::POLICY_FILE;
use countersign_runners::{DetectedCommand, Project, can_be_project};
use countersign_sandbox::Host;
use countersign_source::{LanguageFamily, language_family};

use crate::tree::Tree;

/// One language's project in a folder.
#[derive(Clone)]
pub(super) struct DetectedProject {
    /// From the top of the tree.
    pub(super) folder: PathBuf,
    /// `None` if the folder's own `countersign.toml` names the command.
    pub(super) family: Option<LanguageFamily>,
    pub(super) command: CommandLine,
}

impl DetectedProject {
    /// Whether the project's tests could depend on a file in `file_family`.
    fn can_use(&self, file_family: Option<LanguageFamily>) -> bool {
        match (self.family, file_family) {
            (Some(LanguageFamily::Rust | LanguageFamily::Go), Some(LanguageFamily::C)) => true,
            (Some(own), Some(other)) => own == other,
            (None, _) | (_, None) => true,
        }
    }

    /// Whether `tree` has any file in the project's folder and language.
    pub(super) fn has_code_in(&self, tree: &Tree) -> bool {
        let mut files = tree.listing.under(&self.folder);
        files.any(|file| self.family.is_none() || language_family(file) == self.family)
    }
}

/// Detects the projects of one tree, and looks at each folder once.
pub(super) struct ProjectFinder<'a> {
    pub(super) tree: &'a Tree<'a>,
    host: &'a Host,
    by_folder: BTreeMap<PathBuf, Vec<DetectedProject>>,
}

impl<'a> ProjectFinder<'a> {
    pub(super) fn new(tree: &'a Tree<'a>, host: &'a Host) -> Self {
        Self { tree, host, by_folder: BTreeMap::new() }
    }

    /// The projects in the nearest folder above `file` that has any which could use the file.
    /// `family` is the file's language, if it has one.
    pub(super) fn nearest(
        &mut self,
        file: &Path,
        family: Option<LanguageFamily>,
    ) -> Vec<DetectedProject> {
        for folder in file.ancestors().skip(1) {
            if !can_be_project(&self.tree.store.relative(folder)) {
                continue;
            }
            let mut projects = self.in_folder(folder);
            projects.retain(|project| project.can_use(family));
            if !projects.is_empty() {
                return projects;
            }
        }
        Vec::new()
    }

    /// Every project of the tree that lies in no other.
    pub(super) fn outermost(&mut self) -> Vec<DetectedProject> {
        let store = self.tree.store;
        let top = Project { root: &store.source().root, tree: Some((store, self.tree.listing)) };
        let mut projects: Vec<DetectedProject> = Vec::new();
        for folder in top.subfolders() {
            if !projects.iter().any(|outer| folder.starts_with(&outer.folder)) {
                projects.extend(self.in_folder(&folder));
            }
        }
        projects
    }

    /// The policy files in the folders above `file` that cannot be read. Each has its path from the
    /// artifact root, and the reason.
    pub(super) fn unreadable_policies(&self, file: &Path) -> Vec<(PathBuf, String)> {
        let store = self.tree.store;
        let mut policies = Vec::new();
        for folder in file.ancestors().skip(1) {
            let relative_folder = store.relative(folder);
            // The artifact root's own file is read with the task.
            if relative_folder.as_os_str().is_empty() || !can_be_project(&relative_folder) {
                continue;
            }
            let root = &store.source().root.join(folder);
            let project = Project { root, tree: Some((store, self.tree.listing)) };
            if let Err(error) = project.policy_command() {
                policies.push((relative_folder.join(POLICY_FILE), error.message().to_owned()));
            }
        }
        policies
    }

    fn in_folder(&mut self, folder: &Path) -> Vec<DetectedProject> {
        if let Some(projects) = self.by_folder.get(folder) {
            return projects.clone();
        }
        let store = self.tree.store;
        let root = &store.source().root.join(folder);
        let project = Project { root, tree: Some((store, self.tree.listing)) };
        let commands = project.detect_from(&store.relative(folder), self.host);
        let mut projects = Vec::new();
        for DetectedCommand { family, command } in commands {
            projects.push(DetectedProject { folder: folder.to_owned(), family, command });
        }
        self.by_folder.insert(folder.to_owned(), projects.clone());
        projects
    }
}
