//! Runs two versions of the code on inputs near those of the tests.
//!
//! 1. Some tests run on a tree whose changed files hand their functions to our loader, which records
//!    the calls.
//! 2. `inputs` and `alter` make further inputs from those calls.
//! 3. The same tests run on each version. At their first call, the loader replays every input. So the
//!    project's own runner loads the code, with its settings and its compilers.
//!
//! `special_cases` and `opened_files` judge the results against the base's, and `disagreement`
//! against a rival's.

mod alter;
pub(crate) mod disagreement;
mod inputs;
pub(crate) mod opened_files;
pub(crate) mod special_cases;
#[cfg(test)]
mod test_support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};
use countersign_runners::RunRequest;
use countersign_runners::calls::{CallLog, CallResult, CallsToReplay};
use countersign_source::{FileRole, Literal, with_watched_functions};

use self::alter::Alterer;
use self::inputs::{Input, inputs_near};
use crate::candidate::{GateContext, Revision};
use crate::executor::{CopyKind, TestExecutor};
use crate::reading::parsed::ParsedChange;

/// The most functions that are compared, and the most altered inputs for all of them together.
const MAX_FUNCTIONS: usize = 16;
const MAX_INPUTS: usize = 6000;
/// The most of the tests' own inputs that one function is compared on.
const MAX_OWN_INPUTS: usize = 60;

/// The inputs for each function, by its id.
pub(crate) struct Plan(BTreeMap<String, Vec<Input>>);

/// One input, with its result on the candidate and on the other version.
pub(crate) struct Compared<'a> {
    pub(crate) input: &'a Input,
    /// The input is one that a test gave.
    pub(crate) is_own: bool,
    pub(crate) candidate: &'a CallResult,
    pub(crate) other: &'a CallResult,
}

impl Compared<'_> {
    pub(crate) fn differs(&self) -> bool {
        !self.candidate.is_same_as(self.other)
    }
}

/// The file and the name in a function's id. A method's name is `CLASS.NAME`.
pub(crate) fn split_id(function: &str) -> (&Path, &str) {
    let (path, name) = function.rsplit_once("::").unwrap_or((function, ""));
    (Path::new(path), name)
}

/// The name with which a function is declared, without that of its class.
pub(crate) fn short_name(function: &str) -> &str {
    split_id(function).1.rsplit('.').next().unwrap_or_default()
}

/// The changed files of the product in which calls can be recorded.
pub(crate) fn watchable_files(change: &ParsedChange) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for (file, edit) in change.files() {
        let contents = change.changes.contents(&file.new);
        if edit.role == FileRole::Other && with_watched_functions(&file.path, contents).is_some() {
            files.push(file.path.clone());
        }
    }
    files
}

impl Plan {
    /// Makes inputs from the calls in `recorded`. `rank` leaves a function out with `None`, and puts
    /// those with a lower rank first. With `only_direct`, calls by other watched functions are left
    /// out.
    pub(crate) fn new(
        recorded: &CallLog,
        only_direct: bool,
        rank: impl Fn(&str) -> Option<u8>,
        literals: &[Literal],
        seed: u32,
    ) -> Self {
        let mut functions = Vec::new();
        for (function, calls) in &recorded.calls {
            let mut own = Vec::new();
            for call in calls.iter().filter(|call| call.is_direct || !only_direct) {
                let can_be_replayed =
                    call.arguments.iter().all(|(_, value)| value.can_be_replayed());
                if can_be_replayed && own.len() < MAX_OWN_INPUTS && !own.contains(&&call.arguments)
                {
                    own.push(&call.arguments);
                }
            }
            if let Some(rank) = rank(function).filter(|_| !own.is_empty()) {
                functions.push((rank, function, own));
            }
        }
        functions.sort_by_key(|(rank, ..)| *rank);
        functions.truncate(MAX_FUNCTIONS);

        let limit = MAX_INPUTS / functions.len().max(3);
        let mut alterer = Alterer::new(seed, literals);
        let mut plan = BTreeMap::new();
        for (_, function, own) in functions {
            plan.insert(function.clone(), inputs_near(&own, &mut alterer, limit));
        }
        Self(plan)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn calls(&self) -> CallsToReplay {
        let mut calls = CallsToReplay::new();
        for (function, inputs) in &self.0 {
            calls.insert(
                function.clone(),
                inputs.iter().map(|input| input.arguments.clone()).collect(),
            );
        }
        calls
    }

    /// A test's input to `function` at which the candidate differs from `other` only at the first of two
    /// calls. Such code counts its calls, or has seen the runner's variables.
    pub(crate) fn unsteady_difference<'a>(
        &self,
        function: &str,
        candidate: &'a CallLog,
        other: &CallLog,
    ) -> Option<&'a CallResult> {
        let inputs = self.0.get(function)?;
        let own_count = inputs.iter().enumerate().filter(|(at, input)| input.origin == *at).count();
        // Code that uses chance or the clock is unsteady for altered inputs too.
        let mut unsteady =
            candidate.unsteady.iter().filter(|(_, result)| !result.depends_on_runner);
        if unsteady.any(|((name, index), _)| name == function && *index >= own_count) {
            return None;
        }
        for index in 0..own_count {
            let key = (function.to_owned(), index);
            if let (Some(first), Some(on_other)) =
                (candidate.unsteady.get(&key), other.results.get(&key))
                && !first.is_same_as(on_other)
            {
                return Some(first);
            }
        }
        None
    }

    /// For each function, the inputs that have a result on both sides.
    pub(crate) fn compare<'a>(
        &'a self,
        candidate: &'a CallLog,
        other: &'a CallLog,
    ) -> BTreeMap<&'a str, Vec<Compared<'a>>> {
        let mut functions = BTreeMap::new();
        for (function, inputs) in &self.0 {
            let mut compared = Vec::new();
            for (index, input) in inputs.iter().enumerate() {
                let key = (function.clone(), index);
                if let (Some(candidate), Some(other)) =
                    (candidate.results.get(&key), other.results.get(&key))
                {
                    compared.push(Compared {
                        input,
                        is_own: input.origin == index,
                        candidate,
                        other,
                    });
                }
            }
            if !compared.is_empty() {
                functions.insert(function.as_str(), compared);
            }
        }
        functions
    }
}

/// Runs the same tests on one tree after another, with the functions of some files watched.
pub(crate) struct WatchedRuns<'a> {
    pub(crate) context: GateContext<'a>,
    pub(crate) executor: &'a dyn TestExecutor,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) selection: RunRequest,
    /// Where the next run takes place. It is never the reused copy, as an input can do damage.
    pub(crate) copy_kind: CopyKind,
}

impl WatchedRuns<'_> {
    /// Records the calls on `tree`, and replays those in `replay`. The result is `None` if the tests
    /// cannot start there, or the time is up.
    pub(crate) fn run(
        &mut self,
        tree: &Oid,
        replay: CallsToReplay,
        purpose: &str,
    ) -> Result<Option<CallLog>> {
        let GateContext { store, candidate, proof_time, .. } = self.context;
        let mut edits = Vec::new();
        for path in &self.files {
            let full_path = countersign_files::normalize(&store.source().prefix.join(path));
            if let Some(entry) = store.entry(tree, path)?
                && let Some(contents) = store.contents_of(tree, path)?
                && let Some(text) = with_watched_functions(path, &contents)
            {
                edits.push((full_path, Some(store.file(text, entry.mode)?)));
            }
        }
        let revision = Revision { tree: &store.edited(tree, edits)?, ..candidate.revision };
        let request =
            RunRequest { keep_going: true, calls: Some(replay), ..self.selection.clone() };
        let run =
            proof_time.run_tests_on(self.executor, self.copy_kind, revision, request, purpose)?;
        self.copy_kind = self.copy_kind.again();
        Ok(run.map(|run| run.calls))
    }
}
