//! A [`TestExecutor`] for unit tests, which answers from a list and starts no process.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::{Code, Error, Oid, Result};
use countersign_runners::RunRequest;

use super::output::CommandOutput;
use super::{CopyKind, TestCopy, TestExecutor, TestRun};
use crate::candidate::Revision;
use crate::test_support::test_run;

/// One command that the fake was asked to run.
#[derive(Debug, Clone)]
pub(crate) struct FakeCall {
    pub(crate) copy: CopyKind,
    pub(crate) tree: Oid,
    pub(crate) purpose: String,
    pub(crate) request: RunRequest,
    /// What had been written into the copy.
    pub(crate) files: BTreeMap<PathBuf, String>,
}

/// An executor that replays answers in order, and fails the test if there are too few or too many.
///
/// An answer is the words of a [`test_run`], perhaps followed by ` modifies PATH`. It can also be
/// `setup-fails` for a copy that cannot be prepared, `cannot-start`, or `disk-full`.
#[derive(Default)]
pub(crate) struct FakeExecutor {
    answers: RefCell<VecDeque<String>>,
    calls: RefCell<Vec<FakeCall>>,
    /// Whether the reused copy starts with build output from another tree.
    pub(crate) has_stale_output: RefCell<bool>,
    /// Whether the fresh copy has been prepared, and not removed since.
    pub(crate) has_fresh_copy: RefCell<bool>,
}

impl FakeExecutor {
    pub(crate) fn new(answers: &[&str]) -> Self {
        let executor = Self::default();
        executor.answers.borrow_mut().extend(answers.iter().map(ToString::to_string));
        executor
    }

    pub(crate) fn calls(&self) -> Vec<FakeCall> {
        self.calls.borrow().clone()
    }

    /// The reused copy, for a test that needs no particular tree in it.
    pub(crate) fn any_copy(&self) -> Box<dyn TestCopy + '_> {
        self.copy(CopyKind::Reused, &"a".repeat(40).parse().unwrap())
    }

    fn copy(&self, copy: CopyKind, tree: &Oid) -> Box<dyn TestCopy + '_> {
        let call = FakeCall {
            copy,
            tree: tree.clone(),
            purpose: String::new(),
            request: RunRequest::default(),
            files: BTreeMap::new(),
        };
        Box::new(FakeCopy { executor: self, call: call.into(), modified: RefCell::default() })
    }
}

impl Drop for FakeExecutor {
    fn drop(&mut self) {
        let unused = self.answers.borrow();
        assert!(unused.is_empty() || std::thread::panicking(), "never asked for {unused:?}");
    }
}

impl TestExecutor for FakeExecutor {
    fn check_out_candidate(&self, candidate: Revision) -> Result<Box<dyn TestCopy + '_>> {
        Ok(self.copy(CopyKind::Reused, candidate.tree))
    }

    fn prepare(
        &self,
        kind: CopyKind,
        revision: Revision,
    ) -> Result<Option<Box<dyn TestCopy + '_>>> {
        if kind != CopyKind::Reused {
            self.has_fresh_copy.replace(true);
        }
        if self.answers.borrow_mut().pop_front_if(|answer| answer == "setup-fails").is_some() {
            return Ok(None);
        }
        Ok(Some(self.copy(kind, revision.tree)))
    }

    fn has_output_of_other_tree(&self, _: &Oid) -> bool {
        *self.has_stale_output.borrow()
    }

    fn clear_output(&self, _: &Oid, _: super::StartWith) -> Result<()> {
        self.has_stale_output.replace(false);
        Ok(())
    }

    fn is_sandboxed(&self) -> bool {
        true
    }

    fn remove_fresh_copy(&self) -> Result<()> {
        self.has_fresh_copy.replace(false);
        Ok(())
    }
}

struct FakeCopy<'a> {
    executor: &'a FakeExecutor,
    /// What the next call will be recorded as, but for its purpose and request.
    call: RefCell<FakeCall>,
    modified: RefCell<Vec<PathBuf>>,
}

impl TestCopy for FakeCopy<'_> {
    fn run_setup(&self, command: &CommandLine) -> Result<CommandOutput> {
        self.run_command(command, "setup")
    }

    fn run_command(&self, _: &CommandLine, purpose: &str) -> Result<CommandOutput> {
        Ok(self.run_tests(&RunRequest::default(), purpose)?.output)
    }

    fn run_tests(&self, request: &RunRequest, purpose: &str) -> Result<TestRun> {
        let call = self.call.borrow().clone();
        let call = FakeCall { purpose: purpose.to_owned(), request: request.clone(), ..call };
        self.executor.calls.borrow_mut().push(call);
        let answer = self.executor.answers.borrow_mut().pop_front();
        let answer = answer.unwrap_or_else(|| panic!("no answer is left for a run `{purpose}`"));
        let (answer, modified) = answer.split_once(" modifies ").unwrap_or((&answer, ""));
        self.modified.replace(modified.split_whitespace().map(PathBuf::from).collect());
        match answer {
            "cannot-start" => Err(Error::new(Code::CommandCannotRun, "it is not installed", "")),
            "disk-full" => Err(Error::new(Code::Io, "the disk is full", "")),
            words => Ok(test_run(words)),
        }
    }

    fn write_file(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(contents).into_owned();
        self.call.borrow_mut().files.insert(path.to_owned(), text);
        Ok(())
    }

    fn modified_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.modified.borrow().clone())
    }
}
