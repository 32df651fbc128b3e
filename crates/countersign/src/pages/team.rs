//! The page of a team: its own report, with the evidence of each of its runs.

use std::path::Path;

use countersign_core::Result;
use countersign_core::text::{in_words, name};
use countersign_report::{Block, Page, Tone};
use countersign_run::records::RunRecord;
use countersign_session::Session;
use countersign_workflows::team::{self, RunEvidence};

use super::run;
use crate::results::run::RunResult;

pub(crate) fn page(session: &Session, dir: &Path, outcome: &team::TeamOutcome) -> Result<Page> {
    let mut step_results = Vec::from_iter(&outcome.runs);
    // The plan's order is used, as which of two steps began first is chance.
    step_results.sort_by_key(|result| {
        outcome.steps.iter().take_while(|step| step.id != result.planned_step()).count()
    });
    let mut evidence = RunEvidence::default();
    for result in step_results {
        let record = RunRecord::open(&team::run_dir(session, dir, &result.run), &session.keys)?;
        let blocks = run::evidence(&record, &RunResult::new(&record, session))?;
        if Some(&result.run) == outcome.verifier_run.as_ref() {
            evidence.verifier = blocks;
        } else {
            let tone = Tone::good_if(record.state().pass().is_some());
            let summary =
                format!("{} ({}): {}", result.step, name(&result.role), in_words(&result.status));
            evidence.steps.push(Block::details(tone, summary, blocks));
        }
    }
    Ok(team::page(outcome, evidence))
}
