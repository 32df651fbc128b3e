//! The product's [`TestExecutor`]: real checkouts, with each command in the sandbox.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Backend, Base};
use countersign_core::task::GateSettings;
use countersign_core::{Code, Digest, Error, Oid, Result};
use countersign_runners::{RunRequest, TestResults};
use countersign_workspace::{Checkout, Store};

use super::launcher::CommandLauncher;
use super::output::CommandOutput;
use super::remedies::{FailureIs, note_rebuilds};
use super::{CopyKind, StartWith, TestCopy, TestExecutor, TestRun, none_if_cannot_start};
use crate::build_cache::BuildCache;
use crate::candidate::Revision;
use crate::ignored_files::IgnoredFiles;

/// The name of the mark in which a copy keeps its [`CopyHistory`] between processes.
const HISTORY_MARK: &str = "tested";
const SEVERAL_TREES: &str = "several";

/// Which trees have left build output in a copy. A copy that was never used has no history.
#[derive(Debug, PartialEq)]
pub(crate) enum CopyHistory {
    OneTree(Oid),
    SeveralTrees,
}

impl CopyHistory {
    fn read(checkout: &Checkout) -> Option<Self> {
        // A mark that is not a tree's id counts as several trees, which is the strict answer.
        Some(checkout.mark(HISTORY_MARK)?.parse().map_or(Self::SeveralTrees, Self::OneTree))
    }

    pub(crate) fn write(&self, checkout: &Checkout) -> Result<()> {
        match self {
            Self::OneTree(tree) => checkout.set_mark(HISTORY_MARK, tree.as_str()),
            Self::SeveralTrees => checkout.set_mark(HISTORY_MARK, SEVERAL_TREES),
        }
    }
}

/// Whether a tree other than `tree` has left build output in `checkout`.
fn was_used_for_other_tree(checkout: &Checkout, tree: &Oid) -> bool {
    match CopyHistory::read(checkout) {
        None => false,
        Some(CopyHistory::OneTree(earlier)) => earlier != *tree,
        Some(CopyHistory::SeveralTrees) => true,
    }
}

/// Runs a project's commands in the sandbox, in two copies that only the gates can write.
pub struct SandboxExecutor<'a> {
    pub launcher: CommandLauncher<'a>,
    /// The git store that holds the trees of the base and the candidate.
    pub store: &'a Store,
    pub base: &'a Base,
    pub ignored_files: &'a IgnoredFiles,
    /// The copy that keeps its build output from one of a candidate's checks to the next.
    pub reused_copy: Checkout<'a>,
    /// The copy that starts empty each time.
    pub fresh_copy: Checkout<'a>,
    /// Told of each command before it starts, with the purpose of that run.
    pub announce: &'a dyn Fn(&CommandLine, &str),
}

impl<'a> SandboxExecutor<'a> {
    /// An executor for another project of the same repository, with copies of its own.
    pub(crate) fn for_project(&self, settings: &'a GateSettings) -> Self {
        let own_cache = &self.launcher.build_cache;
        let commands = Digest::of_document(&settings.test);
        let own = own_cache.own.with_file_name(format!("built-{}", &commands.as_str()[..12]));
        let build_cache = BuildCache { own, bases: own_cache.bases.clone() };
        Self {
            launcher: CommandLauncher { settings, build_cache, ..self.launcher.clone() },
            reused_copy: self.reused_copy.beside("project"),
            fresh_copy: self.reused_copy.beside("project-spare"),
            ..*self
        }
    }

    /// Makes `checkout` hold `revision`, with the ignored files and dependencies that tests need.
    pub(crate) fn check_out(&self, checkout: &Checkout, revision: Revision) -> Result<()> {
        checkout.restore(revision.tree)?;
        checkout.add_repository(revision.commit)?;
        let outdated = self.ignored_files.place_in(checkout, self.base, revision.tree)?;
        note_rebuilds(checkout, &outdated)?;
        checkout.link_dependencies(&self.base.borrowed)?;
        self.launcher.build_cache.give_to(self, checkout)
    }

    /// The reused copy, with whatever tree it now holds.
    pub(crate) fn current_copy(&self) -> SandboxCopy<'_> {
        SandboxCopy { executor: self, checkout: &self.reused_copy }
    }

    /// Checks out `revision` and runs the setup command. Returns whether that succeeded.
    fn set_up(&self, checkout: &Checkout, revision: Revision) -> Result<bool> {
        self.check_out(checkout, revision)?;
        CopyHistory::SeveralTrees.write(checkout)?;
        let Some(setup) = &self.launcher.settings.setup else { return Ok(true) };
        let output = none_if_cannot_start(self.launcher.run_setup(checkout, setup))?;
        Ok(output.is_some_and(|output| output.succeeded()))
    }
}

impl TestExecutor for SandboxExecutor<'_> {
    fn check_out_candidate(&self, candidate: Revision) -> Result<Box<dyn TestCopy + '_>> {
        let checkout = &self.reused_copy;
        self.check_out(checkout, candidate)?;
        if was_used_for_other_tree(checkout, candidate.tree) {
            CopyHistory::SeveralTrees.write(checkout)?;
        } else {
            CopyHistory::OneTree(candidate.tree.clone()).write(checkout)?;
        }
        Ok(Box::new(self.current_copy()))
    }

    fn prepare(
        &self,
        kind: CopyKind,
        revision: Revision,
    ) -> Result<Option<Box<dyn TestCopy + '_>>> {
        let checkout = match kind {
            CopyKind::Reused => &self.reused_copy,
            CopyKind::Fresh => {
                self.remove_fresh_copy()?;
                &self.fresh_copy
            }
            CopyKind::FreshAgain => &self.fresh_copy,
        };
        let was_used = checkout.exists();
        let mut is_set_up = self.set_up(checkout, revision)?;
        if !is_set_up && was_used {
            tracing::debug!("`setup` failed, perhaps over an earlier tree's output; trying again");
            checkout.wipe()?;
            is_set_up = self.set_up(checkout, revision)?;
        }
        if !is_set_up {
            tracing::debug!(tree = %revision.tree, "`setup` fails on this tree");
            return Ok(None);
        }
        Ok(Some(Box::new(SandboxCopy { executor: self, checkout })))
    }

    fn has_output_of_other_tree(&self, tree: &Oid) -> bool {
        self.reused_copy.exists() && was_used_for_other_tree(&self.reused_copy, tree)
    }

    fn clear_output(&self, tree: &Oid, start: StartWith) -> Result<()> {
        self.reused_copy.clear_output()?;
        if start == StartWith::Nothing && self.reused_copy.exists() {
            BuildCache::withhold_from(&self.reused_copy)?;
        }
        CopyHistory::OneTree(tree.clone()).write(&self.reused_copy)
    }

    fn is_sandboxed(&self) -> bool {
        self.launcher.sandbox.containment().backend != Backend::None
    }

    fn remove_fresh_copy(&self) -> Result<()> {
        self.fresh_copy.wipe()
    }
}

/// One of a [`SandboxExecutor`]'s copies.
pub(crate) struct SandboxCopy<'a> {
    pub(super) executor: &'a SandboxExecutor<'a>,
    pub(super) checkout: &'a Checkout<'a>,
}

impl TestCopy for SandboxCopy<'_> {
    fn run_setup(&self, command: &CommandLine) -> Result<CommandOutput> {
        (self.executor.announce)(command, "");
        self.executor.launcher.run_setup(self.checkout, command)
    }

    fn run_command(&self, command: &CommandLine, purpose: &str) -> Result<CommandOutput> {
        let run = self.run_with_remedies(FailureIs::Unexpected, || {
            (self.executor.announce)(command, purpose);
            let output = self.executor.launcher.run_command(self.checkout, command)?;
            Ok(TestRun { output, results: TestResults::default(), calls: Default::default() })
        })?;
        Ok(run.output)
    }

    fn run_tests(&self, request: &RunRequest, purpose: &str) -> Result<TestRun> {
        let launcher = &self.executor.launcher;
        let Some(command) = &launcher.settings.test else {
            let hint = "Name one with --test.";
            return Err(Error::new(Code::CommandCannotRun, "there is no test command", hint));
        };
        let is_whole_run =
            *request == RunRequest { lines: request.lines.clone(), ..RunRequest::default() };
        let failure = if is_whole_run { FailureIs::Unexpected } else { FailureIs::Expected };
        self.run_with_remedies(failure, || {
            (self.executor.announce)(command, purpose);
            let run = launcher.run_tests(self.checkout, command, request)?;
            let tally = run.results.tally();
            tracing::debug!(purpose, ending = %run.output.ending, ?tally, "the test command has run");
            Ok(run)
        })
    }

    fn write_file(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.checkout.write_file(path, contents)
    }

    fn modified_files(&self) -> Result<Vec<PathBuf>> {
        self.checkout.modified()
    }
}
