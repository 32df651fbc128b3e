//! Chooses the tests that get a failure.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use countersign_core::Result;
use countersign_runners::{TestId, TestOutcome};

use super::Injection;
use crate::locate::Sources;

/// At most this many tests that turned green or that the change names, and this many others.
const MAX_SUSPECTS: usize = 200;
const MAX_OTHERS: usize = 40;
const MAX_OTHER_SCOPES: usize = 4;

impl Injection<'_> {
    /// The tests that turned green or that the change names, and as many others, at random, as
    /// would take a tenth of the suite's time.
    pub(super) fn choose(&self, random: &RandomState) -> Result<(Vec<&TestId>, Vec<&TestId>)> {
        let (base, head) = (self.base.suite, &self.head.suite.results);
        let mut passed: Vec<&TestId> = head
            .with(TestOutcome::Passed)
            .filter(|id| !id.name.is_empty() && !id.is_doctest())
            .collect();
        passed.sort_by_cached_key(|id| {
            (
                !base.results.outcome(id).counts(),
                random.hash_one(&id.scope),
                random.hash_one(&id.name),
            )
        });
        let added: Vec<&str> = self.diff.lines().filter(|line| line.starts_with('+')).collect();
        let added = added.join("\n");
        let is_suspect = |id: &&TestId| {
            let is_named = || {
                base.results.outcome(id).counts()
                    && head.leaf(id).len() > 5
                    && added.len() < 1 << 20
                    && added.contains(head.leaf(id))
            };
            base.fails(id)
                || (base.could_not_load(id) && !added.contains(head.leaf(id)))
                || is_named()
        };
        let (mut suspects, others): (Vec<&TestId>, Vec<&TestId>) =
            passed.iter().copied().partition(is_suspect);
        suspects.sort_by_key(|id| !base.fails(id));
        suspects.truncate(MAX_SUSPECTS);
        let millis = self.head.suite.millis.max(1) as usize;
        let affordable = (passed.len() * (millis / 10).max(1000) / millis).clamp(1, MAX_OTHERS);
        let mut scopes: BTreeSet<&str> = BTreeSet::new();
        let others = others.into_iter().filter(|id| {
            scopes.insert(&id.scope);
            scopes.len() <= MAX_OTHER_SCOPES
        });
        let others: Vec<&TestId> = others.take(4 * MAX_OTHERS).collect();
        let sources =
            Sources::of(self.bench.gates.store, self.head.tree, head, others.iter().copied())?;
        let written = sources.tests();
        let can_fail = |id: &&TestId| {
            sources.find(&written, id).is_some_and(|at| written[at].can_take_injection())
        };
        Ok((suspects, others.into_iter().filter(can_fail).take(affordable).collect()))
    }
}
