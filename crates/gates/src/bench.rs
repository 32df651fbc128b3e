//! A copy in which trees are checked out and the test command is run.

use countersign_core::command::CommandLine;
use countersign_core::{Code, Oid, Result};
use countersign_runners::{Instrumentation, RunRequest, TestId, TestResults};
use countersign_sandbox::Output;
use countersign_workspace::Checkout;

use crate::Gates;

/// The mark on the gates' copy that says which tree has run in it.
pub(crate) const TESTED: &str = "tested";

/// One run of the test command.
pub(crate) struct Trial {
    pub(crate) output: Output,
    pub(crate) results: TestResults,
}

#[derive(Clone, Copy)]
pub(crate) struct Bench<'a> {
    pub(crate) gates: &'a Gates<'a>,
    pub(crate) copy: &'a Checkout<'a>,
    pub(crate) command: &'a CommandLine,
}

impl Gates<'_> {
    /// Makes `copy` hold `tree`, with its own repository at `commit`.
    pub(crate) fn prepare(&self, copy: &Checkout, tree: &Oid, commit: &Oid) -> Result<()> {
        copy.restore(tree)?;
        copy.add_repository(commit)?;
        copy.include(&self.base.included)?;
        copy.borrow(&self.base.borrowed)
    }

    /// `None` without a test command.
    pub(crate) fn bench<'a>(&'a self, copy: &'a Checkout) -> Option<Bench<'a>> {
        Some(Bench { gates: self, copy, command: self.shell.terms.test.as_ref()? })
    }
}

impl Bench<'_> {
    /// `purpose` says why, for any run but the one that decides the gate.
    pub(crate) fn run(&self, request: &RunRequest, purpose: &str) -> Result<Trial> {
        (self.gates.announce)(self.command, purpose);
        let probe = Instrumentation::install(self.copy, self.gates.shell.host, request)?;
        let output = self.gates.shell.probed(self.copy, self.command, &probe)?;
        let mut results = probe.results(self.copy, &output.stdout.text(), output.succeeded())?;
        results
            .tests
            .values_mut()
            .for_each(|test| test.message = self.gates.shell.host.secrets.redact(&test.message));
        Ok(Trial { output, results })
    }

    /// Checks out a tree that is not the candidate, and sets it up. `false` if that fails.
    pub(crate) fn load(&self, tree: &Oid, commit: &Oid) -> Result<bool> {
        let was_used = self.copy.exists();
        if self.load_once(tree, commit)? {
            return Ok(true);
        }
        if !was_used {
            return Ok(false);
        }
        // The setup command may have failed only because of what it made for an earlier tree.
        self.copy.wipe()?;
        self.load_once(tree, commit)
    }

    fn load_once(&self, tree: &Oid, commit: &Oid) -> Result<bool> {
        self.gates.prepare(self.copy, tree, commit)?;
        self.copy.set_mark(TESTED, "several")?;
        let Some(setup) = &self.gates.shell.terms.setup else { return Ok(true) };
        let output = unless_missing(self.gates.shell.set_up(self.copy, setup))?;
        Ok(output.is_some_and(|output| output.succeeded()))
    }

    /// Runs the command on such a tree. `None` if it cannot be set up or started there.
    pub(crate) fn run_on(
        &self,
        tree: &Oid,
        commit: &Oid,
        request: &RunRequest,
        purpose: &str,
    ) -> Result<Option<Trial>> {
        if self.load(tree, commit)? { unless_missing(self.run(request, purpose)) } else { Ok(None) }
    }
}

pub(crate) fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Code::CommandCannotRun => Ok(None),
        result => result.map(Some),
    }
}

/// Selects the functions of these tests.
pub(crate) fn only<'a>(
    results: &TestResults,
    tests: impl IntoIterator<Item = &'a TestId>,
    keep_going: bool,
) -> RunRequest {
    let functions = tests.into_iter().map(|id| TestId::new(&id.scope, results.function(id)));
    let functions: std::collections::BTreeSet<TestId> = functions.collect();
    RunRequest { only: Some(functions.into_iter().collect()), keep_going, late_edits: Vec::new() }
}
