//! Decides which projects and files the commands that have run were able to test, all together.

use std::path::Path;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_source::shell::invocations;
use countersign_source::{FileRole, language_family};

use super::changed_file::ChangedFile;
use super::command_coverage::CommandCoverage;
use super::project::TouchedProject;
use crate::command_files::is_test_word;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// Whether one of a task's further `commands` runs tests, as opposed to a linter or a build.
/// A script of the project's own counts, since it may.
pub fn runs_tests(command: &CommandLine) -> bool {
    invocations(&command.to_string()).iter().any(|call| {
        call.words[0].starts_with("./")
            || call.words.iter().any(|word| is_test_word(word) || word.ends_with(".sh"))
    })
}

/// What all the test commands that have run on the change were able to test.
pub(super) struct Coverage {
    commands: Vec<CommandCoverage>,
}

impl Coverage {
    /// The coverage of the task's own commands. `suites` are the results of its test command.
    pub(super) fn of_task(
        base: &Tree,
        settings: &GateSettings,
        suites: &[&SuiteResult],
    ) -> Result<Self> {
        let artifact_root = &base.store.source().prefix;
        let mut commands = Vec::new();
        if let Some(test) = &settings.test {
            commands.push(CommandCoverage::new(base, test, artifact_root, suites)?);
        }
        for command in settings.commands.iter().filter(|command| runs_tests(command)) {
            commands.push(CommandCoverage::new(base, command, artifact_root, &[])?);
        }
        Ok(Self { commands })
    }

    /// Adds the command of a further project, which has run with the results `suites`.
    pub(super) fn add_project(
        &mut self,
        base: &Tree,
        project: &TouchedProject,
        suites: &[&SuiteResult],
    ) -> Result<()> {
        self.commands.push(CommandCoverage::new(base, &project.command, &project.folder, suites)?);
        Ok(())
    }

    /// Whether some command has run the tests of `project`. The tests of a package inside it do
    /// not stand for the project's own, if it has any.
    pub(super) fn covers_project(&self, project: &TouchedProject, head: &Tree) -> Result<bool> {
        if self.commands.iter().any(|covered| covered.command == project.command) {
            return Ok(true);
        }
        let has_own_tests = project.has_own_tests(head)?;
        let counts =
            |location: &Path| !has_own_tests || !project.is_in_inner_package(head, location);
        Ok(self.commands.iter().any(|command| command.covers_project(project, counts)))
    }

    /// Whether `project` has no manifest, and some command could have tested each of its files.
    pub(super) fn covers_as_plain_folder(
        &self,
        project: &TouchedProject,
        head: &Tree,
    ) -> Result<bool> {
        if self.commands.is_empty() || project.has_manifest(head) {
            return Ok(false);
        }
        for file in &project.files {
            if !self.covers_file(file, head)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The product code among `files` that no command could have tested, sorted and each once.
    pub(super) fn uncovered_code(
        &self,
        mut files: Vec<ChangedFile>,
        head: &Tree,
    ) -> Result<Vec<ChangedFile>> {
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|one, other| one.path == other.path);
        let mut uncovered = Vec::new();
        for file in files {
            if file.is_product_code() && !self.covers_file(&file, head)? {
                tracing::debug!(path = ?file.path, "no command covers a changed file");
                uncovered.push(file);
            }
        }
        Ok(uncovered)
    }

    /// Whether some command could have tested `file`, which is in no project with tests.
    fn covers_file(&self, file: &ChangedFile, head: &Tree) -> Result<bool> {
        let Some(family) = file.family else { return Ok(true) };
        for command in &self.commands {
            if command.covers_file(&file.full_path, family, head)? {
                return Ok(true);
            }
        }
        Ok(!self.commands.is_empty() && is_named_by_a_test(head, &file.full_path)?)
    }
}

/// Whether a test in another language has the file's name, as one does that runs it as a script.
fn is_named_by_a_test(tree: &Tree, file: &Path) -> Result<bool> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    Ok(tree.search(&[&name])?.iter().any(|user| {
        FileRole::of(user) == FileRole::Test && language_family(user) != language_family(file)
    }))
}
