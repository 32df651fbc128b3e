//! The input of the gates: a candidate change, and what it is judged against.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::acceptance_tests::AcceptanceFile;
use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline};
use countersign_core::finding::Finding;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::GateSettings;
use countersign_core::{BlobStore, Digest, Oid, Result};
use countersign_workspace::{Changes, Store};

use crate::proof_time::ProofTime;

/// A git tree, and the commit that a checkout of it has as its `HEAD`.
#[derive(Debug, Clone, Copy)]
pub struct Revision<'a> {
    pub tree: &'a Oid,
    pub commit: &'a Oid,
}

impl<'a> Revision<'a> {
    pub(crate) fn of_base(base: &'a Base) -> Self {
        Self { tree: &base.tree, commit: &base.commit }
    }
}

/// Another solution to the candidate's task, from the same base.
#[derive(Debug, Clone, Copy)]
pub enum Rival<'a> {
    None,
    /// A model was asked for one, and changed nothing or said that it could not go on.
    GaveUp,
    Solution(&'a Oid),
}

/// The change that the gates judge: a worker's attempt, or the change that `check` was given.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub revision: Revision<'a>,
    /// The files in which the candidate differs from the base.
    pub changes: &'a Changes,
    /// How the commands did on the base.
    pub baseline: &'a Baseline,
    /// The held-out test files, by their path in the project, with the blob of each.
    pub held_out: &'a BTreeMap<PathBuf, Digest>,
    /// The supervisor's acceptance tests, and the names of those that it has withdrawn.
    pub acceptance_tests: &'a [AcceptanceFile],
    pub withdrawn_tests: &'a [String],
    /// The commands that have shown a fault in an earlier attempt, and must now exit 0.
    pub reproductions: &'a [CommandLine],
    pub rival: Rival<'a>,
    /// The files that a claim may quote, with the digest that each has on the base.
    pub sources: &'a BTreeMap<PathBuf, Digest>,
    /// What was found when the change was loaded and that its tree cannot show, such as an edit
    /// that is hidden from `git status`.
    pub earlier_findings: &'a [Finding],
    pub policy: &'a GatePolicy,
}

impl<'a> Candidate<'a> {
    /// A candidate with no hidden tests, no rival and nothing known from earlier attempts.
    pub fn new(
        revision: Revision<'a>,
        changes: &'a Changes,
        baseline: &'a Baseline,
        policy: &'a GatePolicy,
    ) -> Self {
        static NO_FILES: BTreeMap<PathBuf, Digest> = BTreeMap::new();
        Self {
            revision,
            changes,
            baseline,
            held_out: &NO_FILES,
            acceptance_tests: &[],
            withdrawn_tests: &[],
            reproductions: &[],
            rival: Rival::None,
            sources: &NO_FILES,
            earlier_findings: &[],
            policy,
        }
    }
}

/// What every stage of the gates can read. Nothing in it can start a process.
#[derive(Clone, Copy)]
pub(crate) struct GateContext<'a> {
    pub(crate) candidate: Candidate<'a>,
    pub(crate) base: Revision<'a>,
    pub(crate) settings: &'a GateSettings,
    /// The git store that holds the trees of the base and the candidate.
    pub(crate) store: &'a Store,
    /// Where logs and other evidence are kept.
    pub(crate) blobs: &'a dyn BlobStore,
    pub(crate) proof_time: &'a ProofTime,
}

impl GateContext<'_> {
    /// The contents of the candidate's file at `path`, which is relative to the artifact root.
    /// The result is `None` if there is no such file, or if it is a link.
    pub(crate) fn read_candidate_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let changes = self.candidate.changes;
        let Some(change) = changes.list.iter().find(|change| change.path == path) else {
            return self.store.contents_of(self.candidate.revision.tree, path);
        };
        if change.new.as_ref().is_some_and(|entry| entry.mode.is_file()) {
            return Ok(Some(changes.contents(&change.new).to_vec()));
        }
        Ok(None)
    }
}
