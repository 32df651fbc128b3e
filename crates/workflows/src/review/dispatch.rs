//! Runs a prepared review, from its first call to its signed outcome.
//!
//! The peer's jobs start first and are collected last, so that they and all of the lead's lenses
//! run at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use countersign_core::{BlobStore, Code, Error, Result};
use countersign_ledger::RecordKind;
use countersign_report::markdown::{self, Layout};
use countersign_session::calls::{ModelSandbox, RetryPolicy};
use countersign_session::records::create_record;

use super::history::EarlierReviews;
use super::prepare::PreparedReview;
use super::record::{Review, ReviewEvent};
use super::report::page;
use super::running::RunningReview;
use super::synthesis::synthesise;
use super::tally::Tally;
use super::{lead_pass, peer_pass};

impl PreparedReview<'_> {
    /// Sends the document to its reviewers, and records what they find.
    pub fn run(self) -> Result<Review> {
        let Self { session, plan, .. } = &self;
        let environment = &session.environment;
        if let Some(why) = session.models().obstacle(&plan.lead) {
            let message = format!("the lead, `{}`, cannot be reached: {why}", plan.lead.id);
            let hint = "Nothing was sent. Fix that, or name another with --lead.";
            return Err(Error::new(Code::ModelUnavailable, message, hint));
        }
        let users_files = self.project.as_ref().map_or(&plan.document, |project| &project.root);
        let hidden = vec![users_files.clone(), session.runs_dir.clone()];
        let model_sandbox = ModelSandbox::new(environment, &hidden, plan.no_sandbox)?;
        let mut earlier = EarlierReviews::load(session, &plan.document);
        if self.afresh {
            earlier.forget_declined();
        }
        let started = ReviewEvent::ReviewStarted(Box::new(plan.clone()));
        let record = create_record(session, RecordKind::Review, &plan.review, &started)?;
        // Someone is waiting for this, so no quota is waited out for hours.
        let max_secs = session.retry_policy.max_secs.min(plan.hard_secs / 4);
        let retry_policy = RetryPolicy { max_secs, ..session.retry_policy.clone() };
        let notes = [&plan.warnings[..], &earlier.notes].concat();
        for warning in &plan.warnings {
            environment.warn(warning.clone());
        }

        let running =
            RunningReview { prepared: &self, record, model_sandbox, hidden, retry_policy, notes };
        let result = ask_and_conclude(running, &earlier);
        if result.is_err() {
            peer_pass::reap_peers(environment, &plan.review);
        }
        result
    }
}

fn ask_and_conclude(mut running: RunningReview, earlier: &EarlierReviews) -> Result<Review> {
    let PreparedReview { plan, document, .. } = running.prepared;
    let code = lead_pass::copy_code(&mut running)?;
    let jobs = peer_pass::start_jobs(&mut running)?;
    let deadline = Instant::now() + Duration::from_secs(plan.hard_secs);

    let mut tally = Tally::new(running.prepared);
    for result in lead_pass::ask_lenses(&mut running, code)? {
        tally.add_lead(result);
    }
    for (job, result) in peer_pass::collect_jobs(&mut running, &jobs, deadline)? {
        if let Some(reply) = tally.add_peer(job, result) {
            let sha256 = running.record.put("a peer's reply", reply.contents.as_bytes())?;
            running.record.add(ReviewEvent::PeerReplied { file: reply.name, sha256 })?;
        }
    }

    let suppressed = earlier.suppress_declined(&mut tally.findings, document);
    let reconciled = lead_pass::reconcile(&mut running, &tally.findings)?;
    let findings = synthesise(&tally.findings, &reconciled, document);
    let not_landed = earlier.fixes_not_landed(&findings, document);
    let outcome = Box::new(tally.into_outcome(findings, suppressed, not_landed, running.notes));
    let report = markdown::render(&page(plan, &outcome, &BTreeMap::new()), Layout::Document);
    let report = running.record.put("the report", report.as_bytes())?;
    running.record.add(ReviewEvent::Concluded { outcome, report })?;
    Ok(Review::of(running.record).expect("it has just been concluded"))
}
