//! Decides what one command was able to test. It goes by where the command's runners reported
//! tests, and where none did, by the programs that it starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_files::normalize;
use countersign_runners::package_manifests;
use countersign_source::shell::invocations;
use countersign_source::{LanguageFamily, language_family, program_family};

use super::dependents::files_that_use;
use super::manifests::{declared_name, enclosing_package};
use super::project::TouchedProject;
use crate::command_files::{CommandFiles, scan_commands};
use crate::imports::importers;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// What one command was able to test. Every path is from the top of the tree.
pub(super) struct CommandCoverage {
    pub(super) command: CommandLine,
    /// The folder of the project that the command belongs to.
    folder: PathBuf,
    files: CommandFiles,
    /// The languages whose own runners reported.
    reported_families: BTreeSet<LanguageFamily>,
    /// The files, packages and targets in which tests were reported.
    test_locations: BTreeSet<PathBuf>,
    /// The command is a script or a build tool that reports in no language's own runner, and so
    /// may test any language.
    may_test_anything: bool,
}

impl CommandCoverage {
    /// `suites` are the command's results on both sides, if those were read.
    pub(super) fn new(
        base: &Tree,
        command: &CommandLine,
        folder: &Path,
        suites: &[&SuiteResult],
    ) -> Result<Self> {
        let artifact_root = &base.store.source().prefix;
        let mut reported_families = BTreeSet::new();
        let mut has_generic_report = false;
        let mut scopes = BTreeSet::new();
        for suite in suites {
            for runner in &suite.results.runners {
                if let Some(family) = runner.facts().family {
                    reported_families.insert(family);
                } else {
                    has_generic_report = true;
                }
            }
            scopes.extend(suite.results.tests.keys().map(|id| &id.scope));
        }
        let test_locations = scopes.into_iter().map(|scope| normalize(&artifact_root.join(scope)));
        Ok(Self {
            command: command.clone(),
            folder: folder.to_owned(),
            files: scan_commands(base, [command])?,
            may_test_anything: !starts_only_language_tools(command)
                && (has_generic_report || reported_families.is_empty()),
            reported_families,
            test_locations: test_locations.collect(),
        })
    }

    /// Whether the command has run the tests of `project`. `counts` says whether tests at some
    /// location in the project's folder are the project's.
    pub(super) fn covers_project(
        &self,
        project: &TouchedProject,
        counts: impl Fn(&Path) -> bool,
    ) -> bool {
        let is_own_folder = project.folder == self.folder;
        let is_entered = is_own_folder || self.files.folders.contains(&project.folder);
        let has_reported_tests = self.test_locations.iter().any(|location| {
            let family = language_family(location);
            location.starts_with(&project.folder)
                && (family.is_none() || project.family.is_none() || family == project.family)
                && counts(location)
        });
        let Some(family) = project.family else { return has_reported_tests || is_entered };
        if self.reported_families.contains(&family) {
            return has_reported_tests || (is_own_folder && self.test_locations.is_empty());
        }
        // Beside another language's runner, a tool that is not told to test only builds or lints.
        let is_started = if self.reported_families.is_empty() {
            self.files.started_families.contains(&family)
        } else {
            self.files.tested_families.contains(&family)
        };
        is_started && (is_entered || has_reported_tests)
    }

    /// Whether the command could have tested `file`, which is code in `family`.
    pub(super) fn covers_file(
        &self,
        file: &Path,
        family: LanguageFamily,
        head: &Tree,
    ) -> Result<bool> {
        let is_inside = file.starts_with(&self.folder);
        let is_run = self.files.harness.contains(file) || self.files.under_test.contains(file);
        if is_run || (is_inside && self.may_test_anything) {
            return Ok(true);
        }
        if !self.can_test(family) {
            return Ok(false);
        }
        // Code in a package of its own, or in another folder, is tested only by its users.
        if let Some(package) = enclosing_package(head, file, family, &self.folder) {
            let has_tests = self.test_locations.iter().any(|path| path.starts_with(&package));
            return Ok(has_tests || self.imports_package(head, &package, family)?);
        }
        if is_inside {
            return Ok(true);
        }
        let module = file.with_extension("");
        let name = module.file_name().unwrap_or_default().to_string_lossy();
        self.imports_name(head, &name, &module)
    }

    fn can_test(&self, family: LanguageFamily) -> bool {
        let is_used = |family| {
            self.reported_families.contains(&family)
                || self.files.started_families.contains(&family)
        };
        // Cargo and Go compile a project's C files with the rest.
        is_used(family)
            || (family == LanguageFamily::C
                && (is_used(LanguageFamily::Rust) || is_used(LanguageFamily::Go)))
    }

    /// Whether code in the command's project imports `package`, from outside it.
    fn imports_package(&self, tree: &Tree, package: &Path, family: LanguageFamily) -> Result<bool> {
        if family == LanguageFamily::Rust {
            let Some(name) = declared_name(tree, package, family)? else { return Ok(false) };
            return self.imports_name(tree, &name, package);
        }
        // A dependency in a manifest does not show that any code is loaded.
        let is_manifest =
            |file: &Path| package_manifests(family).iter().any(|name| file.ends_with(name));
        let users = files_that_use(tree, package, family)?;
        Ok(users.iter().any(|file| file.starts_with(&self.folder) && !is_manifest(file)))
    }

    /// Whether code in the command's project that is not under `own_path` has `name` in an import.
    fn imports_name(&self, tree: &Tree, name: &str, own_path: &Path) -> Result<bool> {
        let files = importers(tree, name)?;
        Ok(files.iter().any(|file| file.starts_with(&self.folder) && !file.starts_with(own_path)))
    }
}

/// Whether each program of `command` is known to belong to one language.
fn starts_only_language_tools(command: &CommandLine) -> bool {
    let calls = invocations(&command.to_string());
    let mut programs = calls.iter().map(|call| call.words[0].as_str());
    programs.all(|program| program == "cd" || program_family(program).is_some())
}
