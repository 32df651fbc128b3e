//! `review`: has a document read by a lead and a peer, and records the user's decisions.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use countersign_core::text::{list, name};
use countersign_core::{Code, Error, IoContext, Result};
use countersign_models::Vendors;
use countersign_report::terminal;
use countersign_workflows::review::{
    self, DecisionResult, Decisions, FindingRoute, PeerJob, PreparedReview, Review, ReviewPlan,
    ReviewRequest, ReviewStatus,
};
use serde::Serialize;

use super::support::signals::on_interrupt;
use crate::args::{GlobalArgs, ReviewArgs};
use crate::config::paths::absolute_utf8;
use crate::config::{Config, KeylessConfig};
use crate::output::CommandOutput;
use crate::results::review::{ReviewDryRunResult, ReviewResult, UnfinishedReviewResult};
use crate::terminal::print::{confirm, say};
use crate::words::phrases::shell_quoted;

/// The findings whose fixes can be written to the document.
const FIXABLE: &[FindingRoute] = &[FindingRoute::Apply, FindingRoute::Confirm];

pub(super) fn review(config: &Config, args: &ReviewArgs) -> Result<CommandOutput> {
    if !args.decisions.is_empty() {
        return decide(config, args);
    }
    let session = &config.session;
    let prepared = PreparedReview::new(session, request(config, args)?)?;
    if args.dry_run {
        return Ok(dry_run(&prepared.plan));
    }
    if let Some(out) = &args.out {
        ensure_replaceable(out, &prepared.plan.document)?;
    }
    // The thread that handles signals needs an environment of its own.
    let environment = KeylessConfig::load(config.global)?.environment;
    let id = prepared.plan.review.clone();
    on_interrupt(config, move || {
        review::reap_peers(&environment, &id);
        "The document is as it was.".into()
    });

    let mut review = prepared.run()?;
    say(&terminal::render(&review::page(&review.plan, &review.outcome, &review.dispositions)));
    if let Some(out) = &args.out {
        let copied = fs::read(review.report_file()).and_then(|report| fs::write(out, report));
        if let Err(error) = copied.at("write", out) {
            session.environment.warn(error.message);
        }
    }
    let accept = choose_fixes(&review, args);
    let written = review.decide(session, &Decisions { accept, ..Decisions::default() });
    let is_success = review.outcome.status == ReviewStatus::Complete && written.is_ok();
    Ok(show(&review, &args.document, &written).succeeds_if(is_success))
}

fn request(config: &Config, args: &ReviewArgs) -> Result<ReviewRequest> {
    Ok(ReviewRequest {
        document: args.document.clone(),
        registry: config.registry()?,
        lead: args.lead.clone(),
        peer: args.peer.clone(),
        no_peer: args.no_peer,
        added: args.lens.clone(),
        skipped: args.skip_lens.clone(),
        afresh: args.afresh,
        no_code: args.no_code,
        no_sandbox: args.no_sandbox,
        here: absolute_utf8(&config.here)?,
    })
}

/// Refuses an `--out` that holds anything but an earlier report, or is the document itself.
fn ensure_replaceable(out: &Path, document: &Path) -> Result<()> {
    let contents = match fs::read(out) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read.at("write", out)?,
    };
    let is_document = out.canonicalize().is_ok_and(|out| out == document);
    if !is_document && (contents.is_empty() || review::is_report(&contents)) {
        return Ok(());
    }
    let message = format!("{} is there already, and is not a report", out.display());
    Err(Error::invalid(message, "Give --out another name."))
}

/// The fixes to write at once: the safe ones with `--fix`, and the rest if a person agrees.
fn choose_fixes(review: &Review, args: &ReviewArgs) -> Vec<String> {
    let mut accepted = Vec::new();
    if args.fix {
        let safe =
            review.outcome.findings.iter().filter(|finding| finding.route == FindingRoute::Apply);
        accepted.extend(safe.map(|finding| finding.id.clone()));
    }
    let to_confirm = review.open_fixes(if args.fix { &[FindingRoute::Confirm] } else { FIXABLE });
    let question =
        format!("\nWrite the fixes {} to {}?", list(&to_confirm, 99), args.document.display());
    if !to_confirm.is_empty() && io::stderr().is_terminal() && confirm(&question) {
        accepted.extend(to_confirm);
    }
    accepted
}

/// Applies `--accept`, `--reject` and `--defer` to the document's latest review.
fn decide(config: &Config, args: &ReviewArgs) -> Result<CommandOutput> {
    let mut review = Review::latest(&config.session, &args.document)?;
    let mut accept = args.decisions.accept.clone();
    let reject = args.decisions.reject.clone();
    let defer = args.decisions.defer.clone();
    if accept.iter().any(|id| id == "all") {
        accept.retain(|id| id != "all");
        let open = review.open_fixes(FIXABLE).into_iter();
        accept.extend(open.filter(|id| !reject.contains(id) && !defer.contains(id)));
    }
    let written = match review.decide(&config.session, &Decisions { accept, reject, defer }) {
        Err(error) if error.code != Code::Conflict => return Err(error),
        written_or_conflict => written_or_conflict,
    };
    let is_success = written.as_ref().is_ok_and(|written| written.not_applied.is_empty());
    Ok(show(&review, &args.document, &written).succeeds_if(is_success))
}

fn dry_run(plan: &ReviewPlan) -> CommandOutput {
    let intake = &plan.intake;
    let validity = if intake.origin_is_validated { "validated" } else { "not validated" };
    let mut summary = format!(
        "{}: {}, with the origin {} ({validity})\n\n",
        plan.document_name(),
        name(&intake.document_type),
        intake.origin
    );
    for activation in &intake.activation {
        let state = if activation.active { "on" } else { "off" };
        summary += &format!("  {state:<4} {:<15} {}\n", activation.lens, activation.reason);
    }
    summary += &format!("\nThe lead is {}: {}.\n", plan.lead.id, plan.lead_recipient);
    if let Some(root) = &plan.code {
        summary += &format!("Its feasibility lens can read a copy of {}.\n", root.display());
    }
    let cross_model = match &plan.peer {
        Some(peer) => review::disclosure(plan, peer).1,
        None => {
            let why = plan.no_peer_reason.as_deref().unwrap_or_default();
            format!("cross-model pass: not run ({why})")
        }
    };
    summary += &format!("{cross_model}\n");
    for warning in &plan.warnings {
        summary += &format!("{warning}\n");
    }
    CommandOutput::new(&ReviewDryRunResult::new(plan, &cross_model), summary + "Nothing was sent.")
}

/// Shows the decisions so far. `document` is the path as the user should type it again.
fn show(review: &Review, document: &Path, written: &Result<DecisionResult>) -> CommandOutput {
    let result = ReviewResult::new(review, written);
    let mut summary = String::from("\n");
    for (disposition, ids) in [
        ("applied", &result.applied),
        ("rejected", &result.rejected),
        ("deferred", &result.deferred),
    ] {
        if !ids.is_empty() {
            summary += &format!("{disposition:>10}  {}\n", list(ids, 99));
        }
    }
    match written {
        Ok(DecisionResult { not_applied, backup }) => {
            for (id, why) in not_applied {
                summary += &format!(" unwritten  {id}: {why}\n");
            }
            if let Some(file) = backup {
                summary += &format!("    before  {}\n", file.display());
            }
        }
        Err(error) => summary += &format!("   refused  {error}. {}\n", error.hint),
    }
    summary += &format!("    report  {}\n", result.report.display());
    if written.is_ok() && review.dispositions.len() < review.outcome.findings.len() {
        let command = format!("countersign review {}", shell_quoted(document));
        let accept = if review.open_fixes(FIXABLE).is_empty() { "" } else { "--accept IDS|all, " };
        summary += &format!("      next  {command}, with {accept}--reject IDS or --defer IDS");
    }
    CommandOutput::new(&result, summary)
}

pub(super) fn status(config: &Config, dir: &Path) -> Result<CommandOutput> {
    let (_, ended) = review::validate(&config.session, dir)?;
    let Some(review) = ended else {
        let summary = "UNFINISHED  The review is at work, or was interrupted.";
        return Ok(CommandOutput::new(&UnfinishedReviewResult::new(dir), summary).failed());
    };
    let is_complete = review.outcome.status == ReviewStatus::Complete;
    Ok(show(&review, &review.plan.document, &Ok(DecisionResult::default()))
        .succeeds_if(is_complete))
}

/// The hidden command that a peer's job runs. What to ask comes on stdin.
pub(super) fn ask_peer(global: &GlobalArgs) -> Result<CommandOutput> {
    #[derive(Serialize)]
    struct Done {
        answered: bool,
    }

    let job: PeerJob = serde_json::from_reader(io::stdin().lock())
        .map_err(|error| Error::invalid(error.to_string(), "Use `countersign review`."))?;
    let config = KeylessConfig::load(global)?;
    job.run(&config.environment, &Vendors::with(&config.vendors)?)?;
    Ok(CommandOutput::message(&Done { answered: true }))
}
