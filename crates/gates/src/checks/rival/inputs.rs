//! Runs the candidate and its rival on inputs near those of the tests.

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule, TestSample};
use countersign_core::proof::InputCounts;
use countersign_core::text::shorten;
use countersign_runners::RunRequest;
use countersign_runners::calls::CallsToReplay;

use super::{Pair, RivalCheck};
use crate::checks::check::{Check, CheckInput, Evidence, NEEDS_SANDBOX, Skip};
use crate::comparison::tests_of_change::tests_of_change;
use crate::executor::CopyKind;
use crate::nearby::disagreement::disagreements;
use crate::nearby::{Compared, Plan, WatchedRuns, short_name, split_id, watchable_files};
use crate::retries::select_tests;

/// The calls of a whole suite are recorded if it takes less than this.
const QUICK_SUITE_MILLIS: u64 = 3000;
/// A finding shows this many inputs.
const MAX_EXAMPLES: usize = 3;
const NO_CALLS: &str = "the tests make no call that can be replayed on both";

/// Adds a finding for each function on which the two disagree.
pub(super) fn compare_on_inputs(
    pair: &Pair,
    counts: &mut InputCounts,
    evidence: &mut Evidence,
) -> Result<Option<Skip>> {
    let Pair { input, executor, .. } = *pair;
    let context = input.context;
    let mut files = [watchable_files(input.change), watchable_files(pair.to_rival)].concat();
    files.sort();
    files.dedup();
    if files.is_empty() {
        return Ok(None);
    }
    if !executor.is_sandboxed() {
        return Ok(Some(Skip::listed(NEEDS_SANDBOX)));
    }

    let selection = tests_to_record(input)?;
    let mut runs =
        WatchedRuns { context, executor, files, selection, copy_kind: CopyKind::FreshAgain };
    let head_tree = context.candidate.revision.tree;
    let Some(recorded) = runs.run(head_tree, CallsToReplay::new(), "to record its calls")? else {
        return Ok(pair.no_run());
    };
    let [own_values, rivals_values] =
        [input.change, pair.to_rival].map(|change| change.source.added_values());
    let rank = |function: &str| {
        let name = short_name(function);
        Some(u8::from(!own_values.changes(name) && !rivals_values.changes(name)))
    };
    let literals = [own_values.literals(), rivals_values.literals()].concat();
    // Two solutions may each have a helper of one name, for different purposes.
    let plan = Plan::new(&recorded, true, rank, &literals, input.seed);
    if plan.is_empty() {
        return Ok(Some(Skip::listed(NO_CALLS)));
    }

    let Some(on_head) = runs.run(head_tree, plan.calls(), "with nearby inputs")? else {
        return Ok(pair.no_run());
    };
    let rival_tree = pair.to_rival.with_original_tests(pair.rival_tree)?;
    let Some(on_rival) = runs.run(&rival_tree, plan.calls(), "with nearby inputs on the rival")?
    else {
        return Ok(pair.no_run());
    };
    // Where one result of a function is a matter of chance, the others may agree by chance too.
    let unsteady = on_head.unsteady.keys().chain(on_rival.unsteady.keys());
    let mut by_chance = BTreeSet::from_iter(unsteady.map(|(function, _)| function.as_str()));
    if plan.compare(&on_head, &on_rival).values().flatten().any(Compared::differs) {
        // A result can be steady within a process, and still depend on the clock.
        let Some(again) = runs.run(head_tree, plan.calls(), "with nearby inputs again")? else {
            return Ok(pair.no_run());
        };
        for (key, result) in &on_head.results {
            if again.results.get(key).is_some_and(|other| !other.is_same_as(result)) {
                by_chance.insert(key.0.as_str());
            }
        }
    }

    let mut functions = plan.compare(&on_head, &on_rival);
    functions.retain(|function, _| !by_chance.contains(function));
    for (function, compared) in &functions {
        let Some(different) = disagreements(compared) else { continue };
        counts.compared += compared.len();
        counts.different += different.len();
        if !different.is_empty() {
            let (path, name) = split_id(function);
            let line = own_values.line_of(path, short_name(function)).unwrap_or(1);
            let message = describe(name, &different, compared.len());
            evidence.findings.push(Finding::new(
                Level::Flag,
                Rule::RivalDiffers,
                path.display(),
                line,
                message,
            ));
        }
    }
    let tests = functions.keys().map(ToString::to_string).collect();
    evidence.sample = Some(TestSample { check: RivalCheck.id(), seed: input.seed, tests });
    Ok(if counts.compared == 0 { Some(Skip::listed(NO_CALLS)) } else { None })
}

/// All the tests of a quick suite, and otherwise the files that have the change's own tests.
fn tests_to_record(input: &CheckInput) -> Result<RunRequest> {
    let head = &input.head.results;
    let own = tests_of_change(input)?;
    if own.is_empty() || input.head.millis < QUICK_SUITE_MILLIS {
        return Ok(RunRequest::default());
    }
    let scopes = BTreeSet::from_iter(own.iter().map(|id| &id.scope));
    Ok(select_tests(head, head.tests.keys().filter(|id| scopes.contains(&id.scope))))
}

/// The first line does not depend on the seed, as the finding's id is made from it.
fn describe(name: &str, different: &[&Compared], total: usize) -> String {
    let mut message = format!("`{name}` gives other results than the rival's");
    for each in different.iter().take(MAX_EXAMPLES) {
        message += &format!(
            "\n{}: the change {}, and the rival {}",
            shorten(&each.candidate.call, 300),
            shorten(&each.candidate.text, 300),
            shorten(&each.other.text, 300)
        );
    }
    message
        + &format!(
            "\nThey differ on {} of {total} inputs to it. The smallest is first.",
            different.len()
        )
}
