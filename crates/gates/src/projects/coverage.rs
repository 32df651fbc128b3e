//! Decides which projects and files the commands that have run were able to test. It goes by
//! where their runners reported tests, and where none did, by the programs that they start.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_files::normalize;
use countersign_runners::manifest_family;
use countersign_source::shell::invocations;
use countersign_source::{FileRole, LanguageFamily};

use super::dependents::files_that_use;
use super::manifests::{declared_name, is_package, package_manifests};
use super::touched::{ChangedFile, TouchedProject};
use crate::command_files::{CommandFiles, is_test_word};
use crate::imports::importers;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// What one command was able to test. Every path is from the top of the tree.
struct Reach {
    command: CommandLine,
    /// The folder of the project that it belongs to.
    folder: PathBuf,
    files: CommandFiles,
    /// The languages whose own runners reported.
    reported_families: BTreeSet<LanguageFamily>,
    /// The files, packages and targets in which they reported tests.
    test_places: BTreeSet<PathBuf>,
    /// It is a script or a build tool that reports in no language's own runner, and so may test
    /// any language.
    may_test_anything: bool,
}

/// The reach of every command that has run on the change.
pub(super) struct Coverage(Vec<Reach>);

/// Whether one of a task's further `commands` runs tests, as opposed to a linter or a build.
/// A script of the project's own counts, since it may.
pub fn runs_tests(command: &CommandLine) -> bool {
    let calls = invocations(&command.to_string());
    calls.iter().any(|call| {
        let is_script = |word: &String| word.ends_with(".sh");
        let is_own_program = call.words[0].starts_with("./");
        is_own_program || call.words.iter().any(|word| is_test_word(word) || is_script(word))
    })
}

impl Reach {
    /// `suites` are the command's results on both sides, if those were read.
    fn of(
        base: &Tree,
        command: &CommandLine,
        folder: &Path,
        suites: &[&SuiteResult],
    ) -> Result<Self> {
        let prefix = &base.store.source().prefix;
        let mut runners = BTreeSet::new();
        let mut test_places = BTreeSet::new();
        for suite in suites {
            runners.extend(suite.results.runners.iter().map(|runner| runner.facts().family));
            let scopes: BTreeSet<&String> =
                suite.results.tests.keys().map(|id| &id.scope).collect();
            test_places.extend(scopes.into_iter().map(|scope| normalize(&prefix.join(scope))));
        }
        let calls = invocations(&command.to_string());
        let is_of_one_language = calls.iter().all(|call| {
            call.words[0] == "cd" || LanguageFamily::of_program(&call.words[0]).is_some()
        });
        Ok(Self {
            command: command.clone(),
            folder: folder.to_owned(),
            files: CommandFiles::of(base, [command])?,
            may_test_anything: !is_of_one_language
                && (runners.is_empty() || runners.contains(&None)),
            reported_families: runners.into_iter().flatten().collect(),
            test_places,
        })
    }

    fn covers_project(&self, project: &TouchedProject, head: &Tree, has_own_tests: bool) -> bool {
        let is_own_folder = project.folder == self.folder;
        let is_entered = is_own_folder || self.files.folders.contains(&project.folder);
        let has_tests_there = self.test_places.iter().any(|place| {
            let language = LanguageFamily::of(place);
            place.starts_with(&project.folder)
                && (language.is_none() || project.family.is_none() || language == project.family)
                && !(has_own_tests && project.is_in_inner_package(head, place))
        });
        let Some(family) = project.family else { return has_tests_there || is_entered };
        if self.reported_families.contains(&family) {
            return has_tests_there || (is_own_folder && self.test_places.is_empty());
        }
        // Beside another language's runner, a tool that is not told to test only builds or lints.
        let is_started = if self.reported_families.is_empty() {
            self.files.started_families.contains(&family)
        } else {
            self.files.tested_families.contains(&family)
        };
        is_started && (is_entered || has_tests_there)
    }

    fn tests_family(&self, family: LanguageFamily) -> bool {
        let has = |family| {
            self.reported_families.contains(&family)
                || self.files.started_families.contains(&family)
        };
        // Cargo and Go compile a project's C files with the rest.
        has(family)
            || (family == LanguageFamily::C
                && (has(LanguageFamily::Rust) || has(LanguageFamily::Go)))
    }
}

impl Coverage {
    /// `suites` are the results of the task's test command.
    pub(super) fn of_task(
        base: &Tree,
        terms: &GateSettings,
        suites: &[&SuiteResult],
    ) -> Result<Self> {
        let root = &base.store.source().prefix;
        let mut reaches = Vec::new();
        if let Some(test) = &terms.test {
            reaches.push(Reach::of(base, test, root, suites)?);
        }
        for command in terms.commands.iter().filter(|command| runs_tests(command)) {
            reaches.push(Reach::of(base, command, root, &[])?);
        }
        Ok(Self(reaches))
    }

    pub(super) fn add_project(
        &mut self,
        base: &Tree,
        project: &TouchedProject,
        suites: &[&SuiteResult],
    ) -> Result<()> {
        self.0.push(Reach::of(base, &project.command, &project.folder, suites)?);
        Ok(())
    }

    /// The tests of a package inside `project` do not stand for the project's own, if it has any.
    pub(super) fn covers_project(&self, project: &TouchedProject, head: &Tree) -> Result<bool> {
        if self.0.iter().any(|reach| reach.command == project.command) {
            return Ok(true);
        }
        let has_own_tests = project.has_own_tests(head)?;
        Ok(self.0.iter().any(|reach| reach.covers_project(project, head, has_own_tests)))
    }

    /// Whether `project` has no manifest, and some command could have tested each of its files.
    pub(super) fn covers_as_plain_folder(
        &self,
        project: &TouchedProject,
        head: &Tree,
    ) -> Result<bool> {
        let mut files = head.listing.under(&project.folder);
        let has_manifest = files.any(|file| {
            file.parent() == Some(&project.folder) && manifest_family(file) == project.family
        });
        if has_manifest || self.0.is_empty() {
            return Ok(false);
        }
        for file in &project.files {
            if !self.covers_file(file, head)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether some command could have tested `file`, which is in no project with tests.
    pub(super) fn covers_file(&self, file: &ChangedFile, head: &Tree) -> Result<bool> {
        let Some(family) = file.family else { return Ok(true) };
        let path = &file.full_path;
        for reach in &self.0 {
            let is_inside = path.starts_with(&reach.folder);
            let is_used =
                reach.files.judges.contains(path) || reach.files.under_test.contains(path);
            if is_used || (is_inside && reach.may_test_anything) {
                return Ok(true);
            }
            if !reach.tests_family(family) {
                continue;
            }
            // Code in a package of its own, or in another folder, is tested only by its users.
            let is_covered = match package_of(head, path, family, &reach.folder) {
                None if is_inside => true,
                None => {
                    let module = path.with_extension("");
                    let name = module.file_name().unwrap_or_default().to_string_lossy();
                    is_name_imported(head, &name, &module, &reach.folder)?
                }
                Some(package) => {
                    reach.test_places.iter().any(|place| place.starts_with(&package))
                        || is_package_imported(head, &package, family, &reach.folder)?
                }
            };
            if is_covered {
                return Ok(true);
            }
        }
        Ok(!self.0.is_empty() && is_named_by_a_test(head, path)?)
    }
}

/// The changed files of `project` that lie in a package of their own inside it. That package has
/// no tests, or it would be their project, so the project's command may never reach them.
pub(super) fn in_packages_without_tests(project: &TouchedProject, head: &Tree) -> Vec<ChangedFile> {
    let mut files = project.files.clone();
    files.retain(|file| {
        let package = |family| package_of(head, &file.full_path, family, &project.folder);
        !project.is_dependent && file.family.and_then(package).is_some()
    });
    files
}

/// The nearest folder above `file` with a manifest of its language, unless that is `project`
/// or lies above it.
fn package_of(tree: &Tree, file: &Path, family: LanguageFamily, project: &Path) -> Option<PathBuf> {
    let mut folders = file.ancestors().skip(1).take_while(|folder| !project.starts_with(folder));
    folders.find(|folder| is_package(tree, folder, family)).map(Path::to_owned)
}

/// Whether code in `project` imports `package`, from outside it.
fn is_package_imported(
    tree: &Tree,
    package: &Path,
    family: LanguageFamily,
    project: &Path,
) -> Result<bool> {
    if family == LanguageFamily::Rust {
        let Some(name) = declared_name(tree, package, family)? else { return Ok(false) };
        return is_name_imported(tree, &name, package, project);
    }
    // A dependency in a manifest does not show that any code is loaded.
    let is_manifest = |file: &Path| package_manifests(family).iter().any(|it| file.ends_with(it));
    let users = files_that_use(tree, package, family)?;
    Ok(users.iter().any(|file| file.starts_with(project) && !is_manifest(file)))
}

/// Whether code in `project` that is not under `own_path` has `name` in an import.
fn is_name_imported(tree: &Tree, name: &str, own_path: &Path, project: &Path) -> Result<bool> {
    let files = importers(tree, name)?;
    Ok(files.iter().any(|file| file.starts_with(project) && !file.starts_with(own_path)))
}

/// Whether a test has the file's name, as one does that runs a script in another language.
fn is_named_by_a_test(tree: &Tree, file: &Path) -> Result<bool> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let users = tree.search(&[&name])?;
    Ok(users.iter().any(|user| {
        FileRole::of(user) == FileRole::Test && LanguageFamily::of(user) != LanguageFamily::of(file)
    }))
}
