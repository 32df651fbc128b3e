//! `review`: a document, read by a lead and a peer.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use countersign_core::text::{list, name};
use countersign_core::{Error, IoContext, Result};
use countersign_models::Vendors;
use countersign_report::terminal;
use countersign_workflows::review::{
    self, Decisions, Fate, PeerJob, Plan, Prepared, Request, Review, Route, Status, Written,
};
use serde_json::{Value, json};

use super::signals::on_signals;
use crate::args::{self, Global};
use crate::config::{Config, Keyless, usable};
use crate::output::{Outcome, confirm, extend, say};

const FIXABLE: [Route; 2] = [Route::Apply, Route::Confirm];

pub(super) fn review(config: &Config, args: &args::Review) -> Result<Outcome> {
    let (session, given) = (&config.session, &args.decisions);
    if [&given.accept, &given.reject, &given.defer].iter().any(|ids| !ids.is_empty()) {
        return decide(config, args);
    }
    let request = Request {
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
        here: usable(&config.here)?,
    };
    let prepared = Prepared::new(session, request)?;
    if args.dry_run {
        return Ok(dry_run(&prepared.plan));
    }
    args.out.iter().try_for_each(|out| ensure_free(out, &prepared.plan.document))?;
    let (environment, id) = (config.keyless()?.environment, prepared.plan.review.clone());
    on_signals(config, move || {
        review::reap_peers(&environment, &id);
        "The document is as it was.".into()
    });
    let mut review = prepared.run()?;
    say(&terminal::render(&review::page(&review.plan, &review.outcome, &review.fates)));
    if let Some(out) = &args.out {
        let written = fs::read(review.report_file()).and_then(|report| fs::write(out, report));
        written.at("write", out).unwrap_or_else(|error| session.environment.warn(error.message));
    }
    let safe = review.outcome.findings.iter().filter(|it| args.fix && it.route == Route::Apply);
    let mut accept: Vec<_> = safe.map(|finding| finding.id.clone()).collect();
    let asked = review.open_fixes(if args.fix { &[Route::Confirm] } else { &FIXABLE });
    let question =
        format!("\nWrite the fixes {} to {}?", list(&asked, 99), args.document.display());
    if !asked.is_empty() && io::stderr().is_terminal() && confirm(&question) == Some(true) {
        accept.extend(asked);
    }
    let written = review.decide(session, &Decisions { accept, ..Decisions::default() });
    let is_complete = review.outcome.status == Status::Complete;
    Ok(outcome(&review, &args.document, written, is_complete))
}

/// Only an earlier report is written over.
fn ensure_free(out: &Path, document: &Path) -> Result<()> {
    match fs::read(out) {
        Ok(found)
            if out.canonicalize().is_ok_and(|out| out == document)
                || !(found.is_empty() || review::is_report(&found)) =>
        {
            let message = format!("{} is there already, and is not a report", out.display());
            Err(Error::invalid(message, "Give --out another name."))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).at("write", out),
        _ => Ok(()),
    }
}

fn decide(config: &Config, args: &args::Review) -> Result<Outcome> {
    let mut review = Review::latest(&config.session, &args.document)?;
    let given = &args.decisions;
    let [mut accept, reject, defer] = [&given.accept, &given.reject, &given.defer].map(Vec::clone);
    if accept.extract_if(.., |id| id == "all").count() > 0 {
        let open = review.open_fixes(&FIXABLE).into_iter();
        accept.extend(open.filter(|id| !reject.contains(id) && !defer.contains(id)));
    }
    let written = match review.decide(&config.session, &Decisions { accept, reject, defer }) {
        Err(error) if error.code != countersign_core::Code::Conflict => return Err(error),
        written => written,
    };
    let is_done = written.as_ref().is_ok_and(|written| written.not_applied.is_empty());
    Ok(outcome(&review, &args.document, written, is_done))
}

fn planned(plan: &Plan) -> Value {
    let mut result = json!({"document": plan.document, "lenses": plan.intake.lenses()});
    extend(&mut result, json!(plan.intake));
    let peer = plan.peer.as_ref().map(|peer| {
        let adapter = &peer.model.adapter;
        json!({
            "id": peer.model.id, "target": peer.target, "route": peer.route,
            "intermediaries": peer.intermediaries, "recipient": peer.recipient,
            "model": adapter.model, "effort": adapter.effort, "model_override": peer.model_override,
        })
    });
    let lead = json!({"id": plan.lead.id, "recipient": plan.lead_recipient, "reads": plan.code});
    extend(&mut result, json!({"lead": lead, "peer": peer}));
    result
}

fn dry_run(plan: &Plan) -> Outcome {
    let intake = &plan.intake;
    let standing = if intake.origin_is_validated { "validated" } else { "not validated" };
    let mut summary = format!(
        "{}: {}, with the origin {} ({standing})\n\n",
        plan.document_name(),
        name(&intake.document_type),
        intake.origin
    );
    for one in &intake.activation {
        summary += &format!(
            "  {:<4} {:<15} {}\n",
            if one.active { "on" } else { "off" },
            one.lens,
            one.reason
        );
    }
    summary += &format!("\nThe lead is {}: {}.\n", plan.lead.id, plan.lead_recipient);
    summary.extend(
        plan.code
            .iter()
            .map(|root| format!("Its feasibility lens can read a copy of {}.\n", root.display())),
    );
    let cross_model = match (&plan.peer, &plan.no_peer_reason) {
        (Some(peer), _) => review::disclosure(plan, peer).1,
        (_, why) => format!("cross-model pass: not run ({})", why.as_deref().unwrap_or_default()),
    };
    summary += &format!("{cross_model}\n");
    summary.extend(plan.warnings.iter().map(|warning| format!("{warning}\n")));
    let peer_jobs: Vec<_> = plan.shares.iter().map(|share| share.lens).collect();
    let mut result = json!({
        "status": "DRY_RUN", "peer_jobs": peer_jobs, "findings": [], "coverage": [],
        "cross_model": cross_model, "notes": plan.warnings,
    });
    extend(&mut result, planned(plan));
    Outcome::new(true, &result, summary + "Nothing was sent.")
}

fn outcome(review: &Review, document: &Path, written: Result<Written>, success: bool) -> Outcome {
    let mut result = json!(review.outcome);
    extend(&mut result, planned(&review.plan));
    let (report, mut summary) = (review.report_file(), String::from("\n"));
    extend(
        &mut result,
        json!({"review": review.plan.review, "run_dir": review.dir(), "report": report}),
    );
    for fate in [Fate::Applied, Fate::Rejected, Fate::Deferred] {
        let all = review.outcome.findings.iter().map(|finding| &finding.id);
        let ids: Vec<_> = all.filter(|id| review.fates.get(*id) == Some(&fate)).collect();
        summary.extend(
            (!ids.is_empty()).then(|| format!("{:>10}  {}\n", name(&fate), list(&ids, 99))),
        );
        result[name(&fate)] = json!(ids);
    }
    match &written {
        Ok(Written { not_applied, backup }) => {
            summary
                .extend(not_applied.iter().map(|(id, why)| format!(" unwritten  {id}: {why}\n")));
            summary.extend(backup.iter().map(|file| format!("    before  {}\n", file.display())));
            extend(&mut result, json!({"not_applied": not_applied, "backup": backup}));
        }
        Err(error) => {
            summary += &format!("   refused  {error}. {}\n", error.hint);
            result["refused"] = json!(error);
        }
    }
    summary += &format!("    report  {}\n", report.display());
    if written.is_ok() && review.fates.len() < review.outcome.findings.len() {
        let document = document.to_string_lossy();
        let command =
            format!("countersign review {}", shlex::try_quote(&document).unwrap_or_default());
        let accept = if review.open_fixes(&FIXABLE).is_empty() { "" } else { "--accept IDS|all, " };
        summary += &format!("      next  {command}, with {accept}--reject IDS or --defer IDS");
    }
    Outcome::new(success && written.is_ok(), &result, summary)
}

pub(super) fn status(config: &Config, dir: &Path) -> Result<Outcome> {
    let Some(review) = review::validate(&config.session, dir)?.1 else {
        let summary = "UNFINISHED  The review is at work, or was interrupted.".to_owned();
        return Ok(Outcome::new(false, &json!({"status": "UNFINISHED", "run_dir": dir}), summary));
    };
    let is_complete = review.outcome.status == review::Status::Complete;
    Ok(outcome(&review, &review.plan.document, Ok(Written::default()), is_complete))
}

pub(super) fn validate(config: &Config, dir: &Path) -> Result<Outcome> {
    let (checked, ended) = review::validate(&config.session, dir)?;
    let status = ended.map_or("INTERRUPTED".into(), |review| name(&review.outcome.status));
    let id = dir.file_name().unwrap_or_default().to_string_lossy();
    Ok(super::work::intact(&format!("review {id}"), &status, dir, json!({"review": id}), &checked))
}

/// The errand comes on stdin.
pub(super) fn ask_peer(global: &Global) -> Result<Outcome> {
    let errand: PeerJob = serde_json::from_reader(io::stdin().lock())
        .map_err(|error| Error::invalid(error.to_string(), "Use `countersign review`."))?;
    let config = Keyless::load(global)?;
    errand.run(&config.environment, &Vendors::with(&config.vendors)?)?;
    Ok(Outcome::new(true, &json!({"answered": true}), String::new()))
}
