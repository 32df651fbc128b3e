//! Finds the project's own files that decide what a command does, so that a change cannot edit
//! the judge of its own work unnoticed.

mod launchers;
mod listed_files;
mod module_names;
mod other_languages;
mod pipelines;
mod programs;
mod reported;
mod scan;
mod task_files;
#[cfg(test)]
mod tests;
mod workspaces;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_core::{Oid, Result};
use countersign_files::normalize;
use countersign_source::LanguageFamily;
use countersign_workspace::Store;

pub(crate) use pipelines::refuse_hiding_pipelines;
pub(crate) use programs::is_test_word;
pub(crate) use reported::mark_reported_tests;

use self::pipelines::HidingPipeline;
use crate::tree::Tree;

/// What some commands use of a tree, as far as reading them and their scripts shows. Every path
/// is from the top of the tree.
#[derive(Debug, Default)]
pub(crate) struct CommandFiles {
    /// The scripts that are started for their exit code, and their settings and expected output.
    pub(crate) judges: BTreeSet<PathBuf>,
    /// The programs whose output a script examines, and the source files that a tool is given.
    pub(crate) under_test: BTreeSet<PathBuf>,
    /// The programs and source files that the commands themselves name, with no script between.
    pub(crate) named_programs: BTreeSet<PathBuf>,
    /// Data that a program is given, which could be what is tested or what is expected.
    pub(crate) inputs: BTreeSet<PathBuf>,
    /// The manifests whose scripts are run, such as `package.json`.
    pub(crate) manifests: BTreeSet<PathBuf>,
    /// The folders that are entered or named.
    pub(crate) folders: BTreeSet<PathBuf>,
    /// The languages whose tools are started, and those whose tools are told to run tests.
    pub(crate) started_families: BTreeSet<LanguageFamily>,
    pub(crate) tested_families: BTreeSet<LanguageFamily>,
    hiding_pipelines: Vec<HidingPipeline>,
}

impl CommandFiles {
    /// Reads `commands`, which run in the artifact root of `tree`.
    pub(crate) fn of<'a>(
        tree: &Tree,
        commands: impl IntoIterator<Item = &'a CommandLine>,
    ) -> Result<Self> {
        scan::scan(tree, &tree.store.source().prefix, commands)
    }
}

/// The files of `base` that a loop's worker may not edit because they are part of its oracle.
pub fn oracle_files(store: &Store, base: &Oid, oracle: &CommandLine) -> Result<Vec<PathBuf>> {
    let listing = store.listing(base)?;
    let files = CommandFiles::of(&Tree::new(store, base, &listing), [oracle])?;
    Ok(in_artifact_root(store, files.judges.iter().chain(&files.named_programs)))
}

/// The files of `base` that `commands` could run. It is for commands that act with the user's
/// credentials, so even a program whose output is only examined counts.
pub fn program_files<'a>(
    store: &Store,
    base: &Oid,
    commands: impl IntoIterator<Item = &'a CommandLine>,
) -> Result<Vec<PathBuf>> {
    let listing = store.listing(base)?;
    let files = CommandFiles::of(&Tree::new(store, base, &listing), commands)?;
    let programs = files.judges.iter().chain(&files.under_test).chain(&files.manifests);
    Ok(in_artifact_root(store, programs))
}

/// The files of `base` that the action's commands could run, unless `allow` names them too. A
/// worker who could edit one would choose what the dry run says, and who gets the credentials.
pub fn action_scripts(store: &Store, base: &Oid, terms: &GateSettings) -> Result<Vec<PathBuf>> {
    let Some(action) = &terms.action else { return Ok(Vec::new()) };
    let mut scripts = program_files(store, base, [&action.dry_run, &action.command])?;
    scripts
        .retain(|path| !terms.allow.iter().any(|pattern| normalize(Path::new(pattern)) == *path));
    Ok(scripts)
}

/// A worker may change nothing outside the artifact root, so those files need no pattern.
fn in_artifact_root<'a>(store: &Store, files: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let paths: BTreeSet<PathBuf> = files.map(|file| store.relative(file)).collect();
    paths.into_iter().filter(|path| !path.starts_with("..")).collect()
}
