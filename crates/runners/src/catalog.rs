//! Questions about all runners together, for when it is not known which of them a command starts.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use countersign_source::program_name;
use globset::{GlobBuilder, GlobSet};

use crate::facts::{CollectionHook, DownloadFolder, LauncherError, RunnerFacts};
use crate::runner::Runner;

/// The errors of launchers that belong to no language.
const OTHER_LAUNCHER_ERRORS: &[LauncherError] =
    &[LauncherError::new("make", "No rule to make target")];

fn all_facts() -> impl Iterator<Item = &'static RunnerFacts> {
    Runner::all().map(Runner::facts)
}

/// Whether `log` says that a launcher in `command` had nothing to run.
pub fn found_nothing_to_run(command: &str, log: &str) -> bool {
    let of_runners = all_facts().flat_map(|facts| facts.launcher_errors);
    of_runners.chain(OTHER_LAUNCHER_ERRORS).any(|error| error.matches(command, log))
}

/// Whether a failed test's `message` says that the test uses a name that does not exist.
pub fn reports_missing_name(message: &str) -> bool {
    all_facts().flat_map(|facts| facts.missing_name_errors).any(|error| message.contains(error))
}

/// Whether `word` names a program that does nothing but run tests.
pub fn is_runner_program(word: &str) -> bool {
    let program = program_name(word);
    all_facts().flat_map(|facts| facts.commands).any(|command| *command == [program])
}

/// Whether `path` has the name of a runner's settings or hook file.
pub fn is_settings_file(path: &Path) -> bool {
    static NAMES: LazyLock<GlobSet> = LazyLock::new(|| {
        let mut names = GlobSet::builder();
        for pattern in all_facts().flat_map(|facts| facts.settings_files) {
            let glob = GlobBuilder::new(pattern).case_insensitive(true).build();
            names.add(glob.expect("a runner's glob is valid"));
        }
        names.build().expect("the runners' globs are valid")
    });
    path.file_name().is_some_and(|name| NAMES.is_match(name))
}

/// Whether `code` begins with a mark that skips a test whatever the circumstances.
pub fn is_unconditional_skip(code: &str) -> bool {
    let code = code.trim_start();
    all_facts().flat_map(|facts| facts.unconditional_skips).any(|mark| code.starts_with(mark))
}

/// The files in which a project can keep tests from being collected, each with its runner.
pub fn collection_hooks() -> impl Iterator<Item = (Runner, CollectionHook)> {
    Runner::all().filter_map(|runner| Some((runner, runner.facts().collection_hook?)))
}

/// The user's environment variables that can change some runner's results.
pub fn variables() -> BTreeSet<&'static str> {
    all_facts().flat_map(|facts| facts.variables).copied().collect()
}

/// The names of the folders that runners leave in a project.
pub fn output_folders() -> BTreeSet<&'static str> {
    all_facts().flat_map(|facts| facts.output_folders).copied().collect()
}

/// The caches that are never stale, as paths from a copy's scratch folder.
pub fn content_addressed_caches() -> Vec<&'static Path> {
    all_facts().filter_map(|facts| facts.content_addressed_cache).map(Path::new).collect()
}

/// The shared folders that the programs in the `setup` command download into.
pub fn download_folders(setup: &str) -> Vec<DownloadFolder> {
    let words: BTreeSet<&str> = setup.split(|c: char| !c.is_alphanumeric()).collect();
    let folders = all_facts().filter_map(|facts| facts.download_folder);
    folders.filter(|folder| words.contains(folder.program)).collect()
}
