//! Has one builder fix what a gate, a reviewer or the verifier has found in the combined work.

use countersign_core::correction::Correction;
use countersign_core::text::{list, shorten};
use countersign_core::{Code, Error, Result};

use super::context::TeamContext;
use super::dispute::Ruling;
use super::execute::execute_alone;
use super::handoff::describe_findings;
use super::history::TeamHistory;
use super::progress::TeamProgress;
use super::step_tasks::repair_item;

const DEFAULT_MAX_REPAIRS: usize = 2;

/// Repairs `findings` while nobody else writes. A change that the user brought is not repaired:
/// the findings go back to its author.
pub(super) fn repair(
    team: &TeamContext,
    progress: &mut TeamProgress,
    findings: Vec<Correction>,
) -> Result<()> {
    let plan = team.plan();
    if plan.change.is_some() {
        progress.findings_for_author = findings;
        return Ok(());
    }
    let summary = list(findings.iter().map(headline), 3);
    let can_overrule = progress
        .disputes
        .iter()
        .any(|dispute| dispute.decision == Ruling::Upheld || dispute.gate().is_some());
    let not_repaired = |error: Error| {
        let mut hint = error.hint.clone();
        if can_overrule {
            hint += " With --overrule ID it sets an objection aside.";
        }
        Error { hint, ..error.within(format!("this is not fixed: {summary}")) }
    };

    // A resume passes through the earlier repairs again, so each round adds to the limit.
    let rounds = TeamHistory(&team.lock_record()).rounds();
    let limit = plan.max_repairs.unwrap_or(DEFAULT_MAX_REPAIRS).saturating_mul(rounds);
    if progress.repairs >= limit {
        let hint = "Every step's work is kept, and `countersign team resume` allows as many again.";
        return Err(not_repaired(Error::new(Code::Conflict, "`max_repairs` is used up", hint)));
    }
    progress.repairs += 1;
    team.announce("repair", summary.clone());
    let item = repair_item(team, progress, describe_findings(&findings))?;
    let output = execute_alone(team, item).map_err(not_repaired)?;
    progress.outputs.push(output);
    Ok(())
}

fn headline(finding: &Correction) -> String {
    let first_line = finding.evidence.lines().next().unwrap_or_default();
    format!("{}: {}", finding.artifact, shorten(first_line, 200))
}
