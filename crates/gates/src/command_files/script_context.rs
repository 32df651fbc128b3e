//! What is known at one point of a script: its working folder, and how the script was reached.

use std::path::{Path, PathBuf};

use countersign_source::FileRole;

use super::programs::has_harness_name;
use crate::tree::Tree;

/// The surroundings in which a command, or a line of one of its scripts, is read.
#[derive(Clone)]
pub(super) struct ScriptContext<'a> {
    pub(super) tree: &'a Tree<'a>,
    /// The folders that a relative path may start from, the likeliest first. Never empty.
    pub(super) folders: Vec<PathBuf>,
    /// How many scripts lie between this point and the task's command.
    pub(super) depth: usize,
    /// The script is a test, so what it starts is the program under test.
    pub(super) is_in_test: bool,
    /// The shell of the script that comes next was started with `pipefail`.
    pub(super) has_pipefail: bool,
}

impl<'a> ScriptContext<'a> {
    /// The context of a task's command, which runs in the artifact root.
    pub(super) fn of_command(tree: &'a Tree<'a>) -> Self {
        let folders = vec![tree.store.source().prefix.clone()];
        Self { tree, folders, depth: 0, is_in_test: false, has_pipefail: false }
    }

    /// The context of commands that are started from here, such as a Makefile's.
    pub(super) fn one_level_down(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// The context of the file `script`, whose paths may also start from its own folder.
    pub(super) fn inside_script(&self, script: &Path) -> Self {
        let mut inside = self.one_level_down();
        if let Some(folder) = script.parent() {
            inside.folders.push(folder.to_owned());
        }
        inside.is_in_test = FileRole::of(script) == FileRole::Test;
        inside
    }

    pub(super) fn working_folder(&self) -> &Path {
        &self.folders[0]
    }

    /// The files that a word of a command names here.
    pub(super) fn files_named(&self, word: &str) -> Vec<PathBuf> {
        self.tree.files_named(word, &self.folders)
    }

    pub(super) fn names_a_file(&self, word: &str) -> bool {
        !self.files_named(word).is_empty()
    }

    /// Whether the path of `file`, from the artifact root on, says that it checks something.
    pub(super) fn has_harness_name(&self, file: &Path) -> bool {
        has_harness_name(&self.tree.store.relative(file))
    }
}
