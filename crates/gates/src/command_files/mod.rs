//! Finds the project's own files that decide what a command does, so that a change cannot edit
//! the check of its own work unnoticed. Such files are called the command's harness.
//!
//! Nothing is run. `scanner` reads a command, and then each script that the command starts, and
//! sorts the files that it meets into a [`CommandFiles`]. It asks the other modules about one kind
//! of program or script each:
//!
//! - `programs` says what common programs do, and `arguments` sorts the files that they are given.
//! - `launchers` reads the arguments of wrappers, shells and interpreters, with `module_names`.
//! - `makefiles` and `package_scripts` turn a target or a script's name into shell commands.
//! - `listed_files` and `other_languages` find files that no command names directly.
//! - `pipelines` finds the pipelines that lose a check's exit code.
//!
//! `reported` is separate: it recognises a test file by the runner's report.

mod arguments;
mod file_uses;
mod launchers;
mod listed_files;
mod makefiles;
mod module_names;
mod other_languages;
mod package_scripts;
mod pipelines;
mod programs;
mod reported;
mod scanner;
mod script_context;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_core::{Code, Error, Oid, Result};
use countersign_files::normalize;
use countersign_runners::Runner;
use countersign_workspace::Store;

pub(crate) use self::file_uses::CommandFiles;
pub(crate) use self::programs::is_test_word;
pub(crate) use self::reported::mark_reported_tests;
pub(crate) use self::scanner::scan_commands;
use crate::tree::Tree;

/// The files of `base` that a loop's worker may not edit because they are part of its oracle.
pub fn oracle_files(store: &Store, base: &Oid, oracle: &CommandLine) -> Result<Vec<PathBuf>> {
    let listing = store.listing(base)?;
    let files = scan_commands(&Tree::new(store, base, &listing), [oracle])?;
    Ok(in_artifact_root(store, files.harness.iter().chain(&files.named_programs)))
}

/// The files of `base` that `commands` could run. This is for commands that act with the user's
/// credentials, so even a program whose output is only examined counts.
pub fn program_files<'a>(
    store: &Store,
    base: &Oid,
    commands: impl IntoIterator<Item = &'a CommandLine>,
) -> Result<Vec<PathBuf>> {
    let listing = store.listing(base)?;
    let files = scan_commands(&Tree::new(store, base, &listing), commands)?;
    let programs = files.harness.iter().chain(&files.under_test).chain(&files.manifests);
    Ok(in_artifact_root(store, programs))
}

/// The files of `base` that the action's commands could run, unless `allow` names them too. A
/// worker who could edit one would choose what the dry run says, and who gets the credentials.
pub fn action_scripts(store: &Store, base: &Oid, settings: &GateSettings) -> Result<Vec<PathBuf>> {
    let Some(action) = &settings.action else { return Ok(Vec::new()) };
    let is_allowed =
        |path: &Path| settings.allow.iter().any(|pattern| normalize(Path::new(pattern)) == path);
    let mut scripts = program_files(store, base, [&action.dry_run, &action.command])?;
    scripts.retain(|path| !is_allowed(path));
    Ok(scripts)
}

/// Refuses `command` if a script of `tree` that it starts could hide a failure in a pipeline.
/// `reported` are the runners whose tests were read one by one, so their exit codes are not needed.
pub(crate) fn refuse_hiding_pipelines(
    tree: &Tree,
    command: &CommandLine,
    reported: &BTreeSet<Runner>,
) -> Result<()> {
    for pipeline in scan_commands(tree, [command])?.hiding_pipelines {
        if reported.iter().any(|runner| pipeline.starts_runner(*runner)) {
            tracing::debug!("a pipeline loses a runner's exit code, but its report was read");
            continue;
        }
        return Err(Error::new(
            Code::CommandCannotRun,
            format!("`{command}` could fail unnoticed: a script that it starts has `{pipeline}`"),
            "Have that script run in bash with `set -o pipefail`, or name the piped command itself.",
        ));
    }
    Ok(())
}

/// The paths of `files` from the artifact root. Those outside it are left out, as a worker may
/// change nothing there in any case.
fn in_artifact_root<'a>(store: &Store, files: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let paths: BTreeSet<PathBuf> = files.map(|file| store.relative(file)).collect();
    paths.into_iter().filter(|path| !path.starts_with("..")).collect()
}
