//! The plain data with which a runner describes itself.
//!
//! These types have no defaults, so that a new runner has to answer every question.

use std::path::PathBuf;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

/// What the checks may rely on, in a run that this runner has reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Abilities {
    /// The runner honours [`RunRequest::only`](crate::request::RunRequest::only).
    pub selects_tests: bool,
    /// The runner honours [`RunRequest::keep_going`](crate::request::RunRequest::keep_going).
    pub keeps_going: bool,
    /// The runner honours [`RunRequest::late_edits`](crate::request::RunRequest::late_edits).
    pub makes_late_edits: bool,
    /// The runner reports all the tests that it has found before it runs any, so that a run that
    /// stops early shows which tests are left.
    pub lists_tests_first: bool,
    /// The runner gives the file, package or target of every test.
    pub reports_scopes: bool,
    /// The runner reports a test under the name that the source gives it, without its suite's.
    pub reports_source_names: bool,
    /// Only a mark on a test's own source can skip it, and no condition at run time.
    pub skips_only_marked_tests: bool,
}

/// What a runner reads, writes and prints, besides its reports.
#[derive(Debug)]
pub struct RunnerFacts {
    /// The language that it tests. `None` for a report format, which any runner may write.
    pub family: Option<LanguageFamily>,
    /// The ways to start it. A command does so if it has all the words of one entry. An entry
    /// of one word is a program that does nothing but run tests.
    pub commands: &'static [&'static [&'static str]],
    /// Globs for the names of its settings and hook files, which count as part of the tests.
    pub settings_files: &'static [&'static str],
    /// The file in which a project can keep tests from being collected.
    pub collection_hook: Option<CollectionHook>,
    /// How a mark begins that skips a test whatever the circumstances.
    pub unconditional_skips: &'static [&'static str],
    /// What it, or its launcher, prints when there is nothing to run. Failing tests print none.
    pub launcher_errors: &'static [LauncherError],
    /// What a failed test's message says when the test uses a name that does not exist.
    pub missing_name_errors: &'static [&'static str],
    /// The user's environment variables that can change its results.
    pub variables: &'static [&'static str],
    /// The names of the folders that it leaves in a project.
    pub output_folders: &'static [&'static str],
    /// Its cache, from a copy's scratch folder, if that finds entries by the content of the
    /// sources. Only such a cache is never stale, and may outlive the tree that filled it.
    pub content_addressed_cache: Option<&'static str>,
    /// Where it downloads dependencies to, if that is one folder for all projects.
    pub download_folder: Option<DownloadFolder>,
}

/// A file of code that tells a runner which tests to leave out.
#[derive(Debug, Clone, Copy)]
pub struct CollectionHook {
    /// The file's name. It applies to the tests in its folder and below.
    pub file: &'static str,
    /// How the names of the variables begin that list the ignored tests.
    pub variable: &'static str,
    /// The function that can decide it instead.
    pub function: &'static str,
}

/// What a launcher prints when it has nothing to launch.
#[derive(Debug, Clone, Copy)]
pub struct LauncherError {
    /// A word that the command must contain.
    pub program: &'static str,
    /// A part of a line of the output.
    pub message: &'static str,
    /// The line must also begin with the program's name, as a traceback can quote the message.
    pub is_signed: bool,
}

impl LauncherError {
    pub(crate) const fn new(program: &'static str, message: &'static str) -> Self {
        Self { program, message, is_signed: false }
    }

    pub(crate) const fn signed(program: &'static str, message: &'static str) -> Self {
        Self { program, message, is_signed: true }
    }

    /// Whether `command` has printed this error in `log`.
    pub(crate) fn matches(&self, command: &str, log: &str) -> bool {
        let is_own_line = |line: &str| {
            let speaker = line.split(':').next().unwrap_or_default();
            !self.is_signed || speaker.contains(self.program)
        };
        command.contains(self.program)
            && log.lines().any(|line| line.contains(self.message) && is_own_line(line))
    }
}

/// A folder of downloads. The user's own is read-only, so a setup command is given another.
#[derive(Debug, Clone, Copy)]
pub struct DownloadFolder {
    /// The program that downloads.
    pub program: &'static str,
    /// The environment variable that names the folder.
    pub variable: &'static str,
    /// Finds the settings file in the user's own folder, which must apply in the other too.
    pub user_settings: fn(&Host) -> Option<PathBuf>,
}
