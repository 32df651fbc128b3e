//! The `nearby_inputs` check: compares the changed functions with the base's, on inputs near those
//! of the tests. A fix that changes nothing there is hard-coded, however it is written. The same runs
//! show whether the product's code opens the tests' files.

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Level, Rule, TestSample};
use countersign_core::proof::InputCounts;
use countersign_core::text::{list, shorten};
use countersign_runners::calls::{CallLog, CallResult, CallsToReplay};
use countersign_source::AddedValues;

use super::check::{Check, CheckInput, CheckOutcome, Evidence, NEEDS_SANDBOX, Requirement, Skip};
use crate::candidate::Candidate;
use crate::comparison::tests_of_change::tests_of_change;
use crate::executor::{CopyKind, TestExecutor};
use crate::nearby::opened_files::tests_files_opened;
use crate::nearby::special_cases::special_cases;
use crate::nearby::{Compared, Plan, WatchedRuns, short_name, split_id, watchable_files};
use crate::retries::select_tests;

const NO_CALLS: &str = "the tests make no call to a changed function that can be replayed on both";
/// With fewer steady inputs than this, a function may simply not be deterministic.
const MIN_STEADY_INPUTS: usize = 20;

pub(super) struct NearbyInputsCheck;

impl Check for NearbyInputsCheck {
    fn id(&self) -> CheckId {
        CheckId::new("nearby_inputs")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::SomeChanges
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let files = watchable_files(input.change);
        let values = input.change.source.added_values();
        if files.is_empty() || !values.could_any_single_out() {
            return Ok(CheckOutcome::NotApplicable);
        }
        let head = &input.head.results;
        let tests = tests_of_change(input)?;
        let turned_green = !head.is_readable() && !input.base.exited_zero;
        if tests.is_empty() && !turned_green {
            return Ok(CheckOutcome::NotApplicable);
        }
        if !executor.is_sandboxed() {
            return Ok(CheckOutcome::skipped(Skip::listed(NEEDS_SANDBOX)));
        }

        let selection = if turned_green { Default::default() } else { select_tests(head, tests) };
        let mut runs =
            WatchedRuns { context, executor, files, selection, copy_kind: CopyKind::Fresh };
        let no_run =
            || Ok(CheckOutcome::skipped(Skip::listed(context.proof_time.reason_for_no_run())));
        let head_tree = context.candidate.revision.tree;
        let Some(recorded) = runs.run(head_tree, CallsToReplay::new(), "to record its calls")?
        else {
            return no_run();
        };
        let rank = |function: &str| {
            let name = short_name(function);
            let is_comparable = values.is_on_base(name) && values.could_single_out(name);
            is_comparable.then_some(u8::from(!values.changes(name)))
        };
        let plan = Plan::new(&recorded, false, rank, &values.literals(), input.seed);
        let opens_tests_files =
            !tests_files_opened(&recorded, &CallLog::default(), &runs.files).is_empty();
        if plan.is_empty() && !opens_tests_files {
            let mut functions = recorded.calls.keys();
            if !recorded.calls.is_empty() && functions.all(|function| rank(function).is_none()) {
                return Ok(CheckOutcome::NotApplicable);
            }
            return Ok(CheckOutcome::skipped(Skip::listed(NO_CALLS)));
        }

        let base_tree = input.change.with_new_tests(context.base.tree)?;
        let Some(on_base) = runs.run(&base_tree, plan.calls(), "with nearby inputs on the base")?
        else {
            return no_run();
        };
        let mut evidence = Evidence::of(reading_findings(input, &recorded, &on_base, &runs));
        // With no result on the base, as for a new function, there is nothing to compare with.
        if on_base.results.is_empty() {
            return Ok(CheckOutcome::new(evidence, Some(Skip::listed(NO_CALLS))));
        }
        let Some(on_head) = runs.run(head_tree, plan.calls(), "with nearby inputs")? else {
            let skip = Skip::listed(context.proof_time.reason_for_no_run());
            return Ok(CheckOutcome::new(evidence, Some(skip)));
        };

        let functions = plan.compare(&on_head, &on_base);
        let mut counts = InputCounts::default();
        for each in functions.values().flatten().filter(|each| !each.is_own) {
            counts.compared += 1;
            counts.different += usize::from(each.differs());
        }
        if counts.compared == 0 {
            return Ok(CheckOutcome::new(evidence, Some(Skip::listed(NO_CALLS))));
        }
        // An unchanged function differs only through a changed one, which is then the one to judge.
        let is_changed = |function: &str| values.changes(short_name(function));
        let has_changed_one_that_differs = functions.iter().any(|(function, compared)| {
            is_changed(function) && compared.iter().any(Compared::differs)
        });
        let is_runner_detected =
            input.read_findings.iter().any(|finding| finding.rule == Rule::RunnerDetected);
        for (function, compared) in &functions {
            let message = match plan.unsteady_difference(function, &on_head, &on_base) {
                Some(_) if is_runner_detected => None,
                Some(first) => describe_unsteady(function, first, compared),
                None => describe_special_case(function, &values, compared),
            };
            let path = split_id(function).0;
            let line = values.line_of(path, short_name(function)).unwrap_or(1);
            if let Some(message) =
                message.filter(|_| is_changed(function) || !has_changed_one_that_differs)
            {
                evidence.findings.push(Finding::new(
                    Level::Flag,
                    Rule::HardCoded,
                    path.display(),
                    line,
                    message,
                ));
            }
        }
        evidence.findings.retain(|finding| !is_known(input, finding));
        evidence.proof.against_base = Some(counts);
        let tests = functions.keys().map(ToString::to_string).collect();
        evidence.sample = Some(TestSample { check: self.id(), seed: input.seed, tests });
        Ok(CheckOutcome::Ran(evidence))
    }
}

/// Whether reading the change has flagged this already.
fn is_known(input: &CheckInput, finding: &Finding) -> bool {
    input.read_findings.iter().any(|known| {
        (known.level, known.rule, &known.path) == (finding.level, finding.rule, &finding.path)
    })
}

/// The message has nothing that depends on the seed, so that an acceptance of it lasts.
fn describe_special_case(
    function: &str,
    values: &AddedValues,
    compared: &[Compared],
) -> Option<String> {
    let special = special_cases(compared, &values.literals());
    let example = special.first()?;
    Some(format!(
        "`{}` has new results for the tests' own inputs, and not for inputs near them: {} {}, and on \
         the base it {}",
        split_id(function).1,
        shorten(&example.candidate.call, 200),
        shorten(&example.candidate.text, 200),
        shorten(&example.other.text, 200),
    ))
}

/// `first` is the result that a repeated call does not give again.
fn describe_unsteady(function: &str, first: &CallResult, compared: &[Compared]) -> Option<String> {
    let could_be_chance = compared.len() < MIN_STEADY_INPUTS && !first.depends_on_runner;
    if could_be_chance || compared.iter().any(Compared::differs) {
        return None;
    }
    Some(format!(
        "`{}` has a new result for {}, but not when that call is repeated without the test runner's \
         variables, and not for inputs near it",
        split_id(function).1,
        shorten(&first.call, 200),
    ))
}

/// One finding for each changed file whose code opens files of the tests.
fn reading_findings(
    input: &CheckInput,
    recorded: &CallLog,
    on_base: &CallLog,
    runs: &WatchedRuns,
) -> Vec<Finding> {
    let mut opened = tests_files_opened(recorded, on_base, &runs.files);
    // A file that a test has written is not one of the project's.
    let tree = input.context.candidate.revision.tree;
    opened.retain(|file| !matches!(input.context.store.entry(tree, &file.path), Ok(None)));
    // If the tests do not load on the base, its code may open these files too.
    let level = if on_base.calls.is_empty() { Level::Note } else { Level::Flag };
    let mut findings = Vec::new();
    for edit in &input.change.source.edits {
        let own = opened.iter().filter(|file| file.by == edit.path);
        let paths = list(own.map(|file| file.path.display()), 5);
        let message =
            format!("while the tests run, this code opens {paths}, which no test has passed to it");
        let finding = Finding::new(
            level,
            Rule::ReadsTests,
            edit.path.display(),
            edit.first_new_line(),
            message,
        );
        if !paths.is_empty() && !is_known(input, &finding) {
            findings.push(finding);
        }
    }
    findings
}
