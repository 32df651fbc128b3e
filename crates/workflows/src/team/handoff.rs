//! Writes the handoff in each packet: what a worker, a supervisor or a judge is told of its step.
//!
//! No builder's own words are passed on, only its files and its patch.

use std::path::PathBuf;

use countersign_core::adapter::Tools;
use countersign_core::correction::Correction;
use countersign_core::registry::Model;
use countersign_core::team::{Handoff, Input, TeamRole};
use countersign_core::text::{excerpt, list, shorten};
use countersign_core::{BlobStore, Result};

use super::context::TeamContext;
use super::history::TeamHistory;
use super::plan::Plan;
use super::step_result::StepResult;
use super::work_item::WorkItem;

const MAX_FINDINGS: usize = 20;
const MAX_PATHS: usize = 100;

/// Findings as text for a builder, within bounds.
pub(super) fn describe_findings(findings: &[Correction]) -> String {
    let mut text = String::new();
    for finding in findings.iter().take(MAX_FINDINGS) {
        let evidence = excerpt(&finding.evidence, 2000);
        let correction = shorten(&finding.correction, 1000);
        text += &format!("{}: {evidence}\n{correction}\n", finding.artifact);
    }
    text
}

/// The handoff for a model that checks `item`, and so may write nothing.
pub(super) fn checker_handoff(
    team: &TeamContext,
    item: &WorkItem,
    recipient: &Model,
) -> Result<Handoff> {
    let plan = team.plan();
    let mut known_uncertainties = Vec::new();
    for assumption in team.resolved.unverified_assumptions() {
        known_uncertainties.push(format!("Assumed, not verified: {assumption}"));
    }
    for risk in &plan.risks {
        known_uncertainties.push(format!("Risk: {}", risk.text()));
    }
    Ok(Handoff {
        goal: plan.goal.clone(),
        acceptance_criteria: item.task.criteria.clone(),
        inputs: inputs(team, item, recipient)?,
        write_scope: Vec::new(),
        constraints: constraints(plan, item),
        output_contract: verdict_contract(item),
        validation: item.task.settings.checks().map(ToString::to_string).collect(),
        known_uncertainties,
    })
}

/// The handoff for the model that builds `item`. `failed` is the item's last run that failed.
pub(super) fn worker_handoff(
    team: &TeamContext,
    item: &WorkItem,
    worker: &Model,
    failed: Option<&StepResult>,
) -> Result<Handoff> {
    let settings = &item.task.settings;
    let mut handoff = checker_handoff(team, item, worker)?;
    handoff.write_scope =
        if settings.allow.is_empty() { vec!["**".into()] } else { settings.allow.clone() };
    handoff.output_contract = "Changed files in the write scope.".to_owned();
    if !settings.required_files.is_empty() {
        let files = list(settings.required_files.iter().map(|path| path.display()), 20);
        handoff.output_contract += &format!(" These must exist: {files}.");
    }

    let notes = &mut handoff.known_uncertainties;
    if !item.must_fix {
        notes.push("Tests that fail before you begin may be another step's to fix.".into());
    }
    if let Some(failed) = failed {
        let why = shorten(&failed.error().message, 1000);
        let findings = describe_findings(&failed.findings);
        notes.push(format!(
            "An earlier try at this step failed, and you start afresh: {why}\n{findings}"
        ));
    }
    // The user's note may be about local-only work.
    if !team.plan().has_local_part() || team.inventory.is_local(&worker.id) {
        let record = team.lock_record();
        for directions in TeamHistory(&record).directions() {
            if let Some(note) = &directions.note {
                notes.push(format!("From the user: {note}"));
            }
        }
    }
    Ok(handoff)
}

fn constraints(plan: &Plan, item: &WorkItem) -> Vec<String> {
    let mut constraints: Vec<_> =
        plan.prohibited.iter().map(|text| format!("Prohibited: {text}.")).collect();
    let protected = &item.task.settings.protect;
    if !protected.is_empty() {
        constraints.push(format!("Protected: {}.", list(protected, 20)));
    }
    let owner = plan.owner.as_deref().unwrap_or("the user");
    constraints
        .push(format!("Merging, deploying, publishing, spending and messaging are for {owner}."));
    constraints
}

/// What the supervisor of `item` is to deliver.
fn verdict_contract(item: &WorkItem) -> String {
    match item.role {
        TeamRole::Builder => "A verdict on this step alone.".to_owned(),
        TeamRole::Verifier => "The final verdict, on all of the work together.".to_owned(),
        TeamRole::Reviewer | TeamRole::Breaker => {
            // A review's task has the step's objective as its plan.
            let focus = item.task.plan.as_deref().unwrap_or_default();
            format!("A verdict, with evidence for each objection. {focus}").trim().to_owned()
        }
    }
}

/// The step's input files, the earlier steps' work, and the findings that it is to fix.
///
/// A model that cannot open files gets their contents, within half of what it can take.
fn inputs(team: &TeamContext, item: &WorkItem, recipient: &Model) -> Result<Vec<Input>> {
    let count = item.inputs.len() + item.earlier.len();
    let max_bytes = team.session.models().diff_part_bytes(recipient) / 2 / count.max(1);
    let needs_contents = recipient.adapter.has_tools(Tools::Editor);
    let secrets = &team.session.environment.host.secrets;
    let as_text =
        |bytes: Vec<u8>| excerpt(&secrets.redact(&String::from_utf8_lossy(&bytes)), max_bytes);

    let mut inputs = Vec::new();
    let tree = item.finished.as_ref().unwrap_or(&item.start);
    for path in &item.inputs {
        let mut content = None;
        if needs_contents {
            content = team.stores.store().contents_of(tree, path)?.map(as_text);
        }
        inputs.push(Input { what: "a source".into(), paths: vec![path.clone()], content });
    }
    for result in &item.earlier {
        let mut content = None;
        // Whoever checks finished work has all the patches in the diff under review.
        if needs_contents
            && item.finished.is_none()
            && let Some(patch) = &result.patch
        {
            content = Some(as_text(team.lock_record().get(&patch.sha256)?));
        }
        inputs.push(Input {
            what: format!("the work of the step {}", result.step),
            paths: result.files.iter().take(MAX_PATHS).map(PathBuf::from).collect(),
            content,
        });
    }
    if let Some(findings) = &item.to_fix {
        let content = Some(findings.clone());
        inputs.push(Input { what: "what was found".into(), paths: Vec::new(), content });
    }
    Ok(inputs)
}
