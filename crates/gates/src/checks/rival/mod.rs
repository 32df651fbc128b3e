//! The `rival` check: compares the change with another solution to the same task.
//!
//! The two `exchange` their tests, and both run on `inputs` near those of the tests. Where they
//! differ, at least one is wrong or the task leaves the case open. A supervisor or a person decides.

mod exchange;
mod inputs;

use countersign_core::finding::CheckId;
use countersign_core::proof::RivalComparison;
use countersign_core::{Oid, Result};

use super::check::{Check, CheckInput, CheckOutcome, Evidence, Requirement, Skip};
use crate::candidate::{Candidate, Rival};
use crate::executor::TestExecutor;
use crate::reading::parsed::ParsedChange;
use crate::reading::roles::classify;
use crate::tree::Tree;

const GET_A_RIVAL: &str = "Give the rival what it needs to run, or do without one.";

pub(super) struct RivalCheck;

impl Check for RivalCheck {
    fn id(&self) -> CheckId {
        CheckId::new("rival")
    }

    fn requirement(&self, candidate: &Candidate) -> Requirement {
        match candidate.rival {
            Rival::None => Requirement::SomeChanges,
            Rival::GaveUp | Rival::Solution(_) => Requirement::Requested,
        }
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let rival_tree = match context.candidate.rival {
            Rival::None => return Ok(CheckOutcome::NotApplicable),
            Rival::GaveUp => {
                return Ok(CheckOutcome::skipped(Skip::flagged(
                    "the rival made no change",
                    GET_A_RIVAL,
                )));
            }
            Rival::Solution(tree) => tree,
        };

        // The rival is read as if it were a change to the candidate.
        let store = context.store;
        let head_tree = context.candidate.revision.tree;
        let changes = store.contents(head_tree, rival_tree, usize::MAX)?;
        let listing = store.listing(head_tree)?;
        let head = Tree::new(store, head_tree, &listing);
        let classified = classify(&changes, &head, &input.head.results, context.settings)?;
        let pairing = classified.source.pairing();
        let to_rival = &ParsedChange::new(store, &changes, &classified, &pairing);

        let mut evidence = Evidence::default();
        let mut comparison = RivalComparison::default();
        let pair = Pair { input, executor, rival_tree, to_rival };
        let skip_of_tests = exchange::exchange_tests(&pair, &mut comparison.tests, &mut evidence)?;
        let skip_of_inputs = match skip_of_tests {
            Some(Skip::Flagged { .. }) => None,
            _ => inputs::compare_on_inputs(&pair, &mut comparison.inputs, &mut evidence)?,
        };
        evidence.proof.against_rival = Some(comparison);
        Ok(CheckOutcome::new(evidence, skip_of_inputs.or(skip_of_tests)))
    }
}

/// The candidate and its rival.
struct Pair<'a> {
    input: &'a CheckInput<'a>,
    executor: &'a dyn TestExecutor,
    rival_tree: &'a Oid,
    /// The change that turns the candidate into the rival.
    to_rival: &'a ParsedChange<'a>,
}

impl Pair<'_> {
    /// The user has asked for the comparison, so somebody must answer for its absence.
    fn no_run(&self) -> Option<Skip> {
        Some(Skip::flagged(self.input.context.proof_time.reason_for_no_run(), GET_A_RIVAL))
    }
}
