//! `loop`: the overseer, the preflight and the cycle of a backlog.

use countersign_core::Result;
use countersign_core::finding::SkippedTests;
use countersign_core::task::{Grants, TaskFile};
use countersign_core::text::{excerpt, name};
use countersign_report::terminal::row;
use countersign_run::setup::StartRequest;
use countersign_session::trust::Use;
use countersign_workflows::backlog::{
    BacklogLoop, CycleEvidence, ExitReason, Refusal, SkippedEntry, WorkflowMode,
};

use super::run::request::{RunOptions, request_for_task};
use super::support::notify::{Notice, notify};
use super::support::signals::on_interrupt;
use crate::args::{CycleArgs, LoopCommand, OverseeArgs};
use crate::config::Config;
use crate::config::paths::folder_name;
use crate::output::CommandOutput;
use crate::results::backlog_loop::{CycleResult, OverseeResult, RetryResult};

const MAX_SKIPPED_ENTRIES: usize = 20;

pub(super) fn open<'a>(config: &'a Config) -> Result<BacklogLoop<'a>> {
    BacklogLoop::open(&config.session, &config.here, &config.loops_dir(), &config.registry()?)
}

pub(super) fn execute(config: &Config, command: LoopCommand) -> Result<CommandOutput> {
    let backlog = open(config)?;
    match command {
        LoopCommand::Oversee(args) => oversee(config, &backlog, &args),
        LoopCommand::Preflight(args) => preflight(config, &backlog, args),
        LoopCommand::Cycle(args) => cycle(config, &backlog, args),
        LoopCommand::Retry { id } => {
            backlog.retry(&id)?;
            let result = RetryResult { exit_reason: None, slice_id: &id };
            Ok(CommandOutput::new(&result, format!("{id} can be taken again.")))
        }
    }
}

fn oversee(config: &Config, backlog: &BacklogLoop, args: &OverseeArgs) -> Result<CommandOutput> {
    let mut oracle_grants: Option<Grants> = None;
    if !args.no_oracle {
        backlog.require_trust(Use::COMMANDS)?;
        oracle_grants = Some(config.grants.clone());
    }
    let report = backlog.oversee(oracle_grants, args.no_sandbox)?;
    let report_file = &backlog.policy().overseer;
    let mut summary = name(&report.workflow_mode);
    for finding in &report.findings {
        let text = format!("{}\n{}", finding.message, finding.recommendation);
        summary += &row(&name(&finding.severity), &text);
    }
    summary += &row("report", &report_file.display().to_string());
    let is_eligible = report.workflow_mode == WorkflowMode::LoopEligible;
    let exit_reason = if is_eligible { None } else { Some(ExitReason::OverseerBlocked) };
    let result = OverseeResult { exit_reason, report_file, report: &report };
    Ok(CommandOutput::new(&result, summary).succeeds_if(is_eligible))
}

/// The request for a cycle's run. The project's settings must be trusted first.
fn cycle_request(config: &Config, backlog: &BacklogLoop, args: CycleArgs) -> Result<StartRequest> {
    backlog.require_trust(Use::CYCLE)?;
    let task = TaskFile { budget: args.limits.budget(), ..TaskFile::default() };
    let options = RunOptions {
        rival: None,
        worker: args.worker,
        supervisor: args.supervisor,
        no_sandbox: args.no_sandbox,
    };
    request_for_task(config, task, options)
}

fn preflight(config: &Config, backlog: &BacklogLoop, args: CycleArgs) -> Result<CommandOutput> {
    let request = cycle_request(config, backlog, args)?;
    let has_models = !request.registry.models.is_empty();
    let preflight = backlog.preflight(if has_models { Some(request) } else { None })?;
    let mut summary = preflight.exit_reason.as_ref().map_or("ready".into(), name);
    summary += &refusal_rows(&preflight.refusals);
    summary += &skipped_rows(&preflight.skipped);
    if let Some(id) = &preflight.slice_id {
        summary += &row("next", id);
    }
    if !has_models {
        summary += &row("note", "no models are registered or named, so none were looked at");
    }
    Ok(CommandOutput::new(&preflight, summary).succeeds_if(preflight.refusals.is_empty()))
}

fn cycle(config: &Config, backlog: &BacklogLoop, args: CycleArgs) -> Result<CommandOutput> {
    on_interrupt(config, String::new);
    let evidence = cycle_request(config, backlog, args).and_then(|request| backlog.cycle(request));
    let evidence = match evidence {
        Ok(evidence) => evidence,
        Err(error) => {
            notify(config, Notice::default(), Err(&error));
            return Err(error);
        }
    };
    let evidence_file = &backlog.policy().evidence;
    let summary =
        summarize_cycle(&evidence) + &row("evidence", &evidence_file.display().to_string());
    let output = CommandOutput::new(&CycleResult { evidence: &evidence, evidence_file }, summary)
        .succeeds_if(evidence.is_success());
    // A cycle that was refused, or had nothing to do, would tell the user the same every hour.
    if let Some(dir) = &evidence.run_dir {
        let notice = Notice {
            has_ended: evidence.is_success() && !evidence.held,
            status: Some(name(&evidence.exit_reason)),
            id: folder_name(dir),
            dir: dir.clone(),
        };
        notify(config, notice, Ok(&output));
    }
    Ok(output)
}

fn refusal_rows(refusals: &[Refusal]) -> String {
    let mut text = String::new();
    for refusal in refusals {
        text += &row("why", &format!("{}\n{}", excerpt(&refusal.message, 2000), refusal.hint));
    }
    text
}

fn skipped_rows(skipped: &[SkippedEntry]) -> String {
    let mut text = String::new();
    for entry in skipped.iter().take(MAX_SKIPPED_ENTRIES) {
        text += &row("skipped", &format!("{}: {}", entry.id, entry.reason));
    }
    text
}

fn summarize_cycle(evidence: &CycleEvidence) -> String {
    let mut text = format!("\n{}", name(&evidence.exit_reason));
    if let Some(id) = &evidence.slice_id {
        text += &format!("  {id}");
    }
    text += &refusal_rows(&evidence.refusals);
    if evidence.slice_id.is_none() {
        text += &skipped_rows(&evidence.skipped);
    }
    if let Some(skipped) = SkippedTests::in_words(&evidence.skipped_tests) {
        text += &row("not run", &skipped);
    }
    for review in &evidence.reviews {
        let reason = excerpt(review.reason.as_deref().unwrap_or_default(), 600);
        text += &row("review", &format!("{}: {}\n{reason}", review.model, name(&review.vote)));
    }
    if let Some(commit) = describe_commit(evidence) {
        text += &row("commit", &commit);
    }
    if let Some(dir) = &evidence.run_dir {
        text += &row("run", &dir.display().to_string());
    }
    text
}

fn describe_commit(evidence: &CycleEvidence) -> Option<String> {
    let mut text = format!(
        "{} on {}: {} line(s) in {} file(s)",
        evidence.head_sha.as_ref()?.short(),
        evidence.branch.as_ref()?,
        evidence.lines_changed,
        evidence.files_changed
    );
    if evidence.pushed {
        text += ", pushed";
    }
    if evidence.merge_driven {
        text += ", merge driven";
    }
    if evidence.held {
        text += "; it waits there for a person";
    }
    Some(text)
}
