//! The `lines_not_run` check: names the changed lines of product code that no test ran.
//!
//! The lines are measured in the run that decides the test command's gate, which `deciding_run`
//! makes. Only the files for which that is not possible take a further run.

mod changed_code;
mod deciding_run;
#[cfg(test)]
mod tests;

use std::path::Path;

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Integrity, Level, Rule};
use countersign_core::proof::{Proof, SourceLine, line_ranges};
use countersign_core::text::list;
use countersign_runners::{FileLines, LinesRequest, MeasuredLines, Reach, RunRequest, TestOutcome};

pub(crate) use self::changed_code::ChangedCode;
pub(crate) use self::deciding_run::run_and_measure;
use super::check::{Check, CheckInput, CheckOutcome, Evidence, Requirement, Skip};
use super::outcomes::{CheckResults, record_outcome};
use crate::candidate::{Candidate, GateContext};
use crate::executor::{CopyKind, TestExecutor};

/// A finding names at most this many ranges. The proof has every line.
const MAX_RANGES: usize = 20;

pub(crate) struct LinesNotRunCheck;

impl Check for LinesNotRunCheck {
    fn id(&self) -> CheckId {
        CheckId::new("lines_not_run")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::SomeChanges
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let ChangedCode { watched, unmeasurable } = ChangedCode::of(input.change);
        let mut lines = input.head.results.lines.clone();
        for path in watched.iter().map(|file| file.path.clone()).chain(unmeasurable) {
            lines.files.entry(path).or_default();
        }
        let mut files = watched;
        files.retain(|file| {
            let so_far = &lines.files[&file.path];
            so_far.reach == Reach::Postponed && !so_far.is_known()
        });
        if !files.is_empty() {
            let request = LinesRequest { files, is_own_run: true };
            lines.update(measure_in_own_run(input, executor, request)?);
        }
        Ok(outcome(input.context, lines))
    }
}

/// Runs all the tests once more, in a copy whose files may be edited.
fn measure_in_own_run(
    input: &CheckInput,
    executor: &dyn TestExecutor,
    lines: LinesRequest,
) -> Result<MeasuredLines> {
    let request = RunRequest { lines, ..RunRequest::keep_going() };
    let revision = input.context.candidate.revision;
    let purpose = "to see which changed lines run";
    let time = input.context.proof_time;
    let Some(run) = time.run_tests_on(executor, CopyKind::Fresh, revision, request, purpose)?
    else {
        return Ok(MeasuredLines::default());
    };
    let head = &input.head.results;
    let passes_again = |id| run.results.outcome(id) == TestOutcome::Passed;
    let is_like_deciding_run = if head.is_readable() {
        head.with(TestOutcome::Passed).all(passes_again)
    } else {
        run.output.succeeded()
    };
    let mut lines = run.results.lines;
    if !is_like_deciding_run {
        tracing::debug!("some tests did not pass again, so they may have run fewer lines");
        lines.distrust();
    }
    Ok(lines)
}

fn outcome(context: GateContext, lines: MeasuredLines) -> CheckOutcome {
    if lines.files.is_empty() {
        return CheckOutcome::NotApplicable;
    }
    let is_flag = context.settings.flag_lines_not_run;
    let level = if is_flag { Level::Flag } else { context.candidate.policy.lines_not_run };
    let mut evidence = Evidence::default();
    let mut partly_seen = Vec::new();
    for (path, file) in &lines.files {
        if file.is_known() {
            add_file(&mut evidence, level, path, file);
            continue;
        }
        evidence.proof.files_not_measured.push(path.display().to_string());
        if matches!(file.reach, Reach::MaybeLoaded | Reach::Postponed | Reach::Partial) {
            partly_seen.push(path.display().to_string());
        }
    }
    evidence.proof.lines_not_run.sort();
    evidence.lines = lines;
    let skip = (!partly_seen.is_empty()).then(|| {
        Skip::listed(format!("not all that may run {} could be measured", list(&partly_seen, 3)))
    });
    CheckOutcome::new(evidence, skip)
}

fn add_file(evidence: &mut Evidence, level: Level, path: &Path, file: &FileLines) {
    let total = file.ran.len() + file.not_seen.len();
    evidence.proof.lines_changed += total;
    evidence.proof.lines_run += file.ran.len();
    let Some(first) = file.not_seen.first() else { return };

    let path = path.display().to_string();
    let to_source_line = |line: &u32| SourceLine { path: path.clone(), line: *line };
    let not_run: Vec<SourceLine> = file.not_seen.iter().map(to_source_line).collect();
    let ranges = line_ranges(&not_run);
    let numbers = ranges.iter().filter_map(|range| range.rsplit(':').next());
    let numbers = list(numbers, MAX_RANGES);
    let message = if file.reach == Reach::NotLoaded {
        format!("no test loaded this file, so its {total} changed line(s) did not run: {numbers}")
    } else {
        format!("no test ran {} of the {total} changed line(s) of code: {numbers}", not_run.len())
    };
    evidence.findings.push(Finding::new(level, Rule::LinesNotRun, &path, *first, message));
    evidence.proof.lines_not_run.extend(not_run);
}

/// Replaces what the check has said in each project with one answer, from the `lines` of them all.
pub(crate) fn restate_for_all_projects(
    context: GateContext,
    integrity: &mut Integrity,
    lines: MeasuredLines,
) {
    // With no proof, the commands have failed everywhere and no check was made.
    let Some(proof) = &mut integrity.proof else { return };
    *proof = Proof {
        lines_not_run: Vec::new(),
        lines_changed: 0,
        lines_run: 0,
        files_not_measured: Vec::new(),
        ..std::mem::take(proof)
    };
    let id = LinesNotRunCheck.id();
    integrity.findings.retain(|finding| finding.rule != Rule::LinesNotRun);
    integrity.skipped.retain(|skipped| skipped.check != id);
    integrity.ran.retain(|check| *check != id);
    let mut results =
        CheckResults { integrity: std::mem::take(integrity), ..CheckResults::default() };
    record_outcome(&mut results, id, outcome(context, lines));
    *integrity = results.integrity;
}
