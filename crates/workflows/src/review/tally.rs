//! Counts what came back from each reviewer, and says what is known of the model that served it.

use std::path::PathBuf;

use countersign_core::identity::Call;
use countersign_core::registry::Model;
use countersign_core::text::{document, list, name, shorten};
use countersign_core::{Code, Result, RunId};
use countersign_models::{are_independent, attested_family};
use countersign_session::jobs::JobState;
use serde_json::{Value, json};

use super::lens::Lens;
use super::lens_reply::{LensReply, LocatedFinding, Reviewer, Side};
use super::outcome::{
    Coverage, FindingCounts, ReviewFinding, ReviewOutcome, ReviewStatus, ReviewerNote,
};
use super::prepare::PreparedReview;

/// How many risks, and how many questions, are kept of each reviewer.
const MOST_NOTES: usize = 20;

/// How one lens of the lead's, or one job of the peer's, has ended.
pub(super) struct LensResult {
    lens: Lens,
    pub(super) state: JobState,
    last_call: Option<Call>,
    reply: Result<LensReply>,
}

impl LensResult {
    pub(super) fn new(lens: Lens, last_call: Option<Call>, reply: Result<LensReply>) -> Self {
        let state = match &reply {
            Ok(_) => JobState::Done,
            Err(error) if error.code == Code::Timeout => JobState::Timeout,
            Err(_) => JobState::Failed,
        };
        Self { lens, state, last_call, reply }
    }

    /// The models that the last call's receipt names.
    fn served_models(&self) -> &[String] {
        self.last_call.as_ref().map_or(&[], |call| &call.served_models)
    }

    /// `declared` with the model name that was last asked for, which an override may have changed.
    fn requested_model(&self, declared: &Model) -> Model {
        let mut model = declared.clone();
        if let Some(call) = &self.last_call {
            model.adapter.model.clone_from(&call.requested_model);
        }
        model
    }
}

/// A peer's reply, as it is shown in the review's folder.
pub(super) struct ReplyFile {
    pub(super) name: PathBuf,
    pub(super) contents: String,
}

/// What the reviewers have said so far.
pub(super) struct Tally<'a> {
    prepared: &'a PreparedReview<'a>,
    /// The findings that stand, before any are merged.
    pub(super) findings: Vec<LocatedFinding>,
    coverage: Vec<Coverage>,
    risks: Vec<ReviewerNote>,
    questions: Vec<ReviewerNote>,
    /// The served models of each of the lead's lenses that answered.
    lead_receipts: Vec<Vec<String>>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(prepared: &'a PreparedReview) -> Self {
        Self {
            prepared,
            findings: Vec::new(),
            coverage: Vec::new(),
            risks: Vec::new(),
            questions: Vec::new(),
            lead_receipts: Vec::new(),
        }
    }

    pub(super) fn add_lead(&mut self, result: LensResult) {
        if result.reply.is_ok() {
            self.lead_receipts.push(result.served_models().to_vec());
        }
        let reviewer =
            Reviewer { name: result.lens.to_string(), lens: result.lens, side: Side::Lead };
        self.add(reviewer, &self.prepared.plan.lead, None, &result);
    }

    /// Adds one of the peer's jobs, and returns the file for its reply if it gave one. All of the
    /// lead's lenses must have been added, since independence is judged against their receipts.
    pub(super) fn add_peer(&mut self, job: RunId, mut result: LensResult) -> Option<ReplyFile> {
        let peer = self.prepared.plan.peer.as_ref()?;
        let model = result.requested_model(&peer.model);
        let is_independent = result.reply.is_ok() && self.is_independent(&model, &result);
        if let Ok(reply) = &mut result.reply {
            reply.downgrade_safe_fixes();
        }
        let name = format!("{}-{}", result.lens, peer.target);
        let side = Side::Peer { is_independent };
        let reviewer = Reviewer { name: name.clone(), lens: result.lens, side };
        self.add(reviewer, &model, Some(job), &result);

        let Ok(reply) = &result.reply else { return None };
        let served = result.served_models();
        let family = attested_family(&self.prepared.session.models(), &model, served);
        let served = served.join(", ");
        let contents = json!({
            "reviewer": name,
            "findings": reply.findings,
            "residual_risks": reply.residual_risks,
            "deferred_questions": reply.deferred_questions,
            "cross_model_route": peer.route,
            "cross_model_target": peer.target,
            "cross_model_harness": model.adapter.kind,
            "serving_family": family.as_deref().unwrap_or("unknown"),
            "independence_verified": is_independent,
            "model_requested": model.adapter.model.as_deref().unwrap_or("auto"),
            "model_actual": if served.is_empty() { "unverified" } else { &served },
            "effort_requested": model.adapter.effort.as_deref().unwrap_or("unverified"),
        });
        let stem = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        Some(ReplyFile { name: format!("{stem}.json").into(), contents: document(&contents) })
    }

    /// Whether the peer's answer is attested to be of another family than each of the lead's.
    fn is_independent(&self, peer: &Model, result: &LensResult) -> bool {
        let models = self.prepared.session.models();
        let lead = &self.prepared.plan.lead;
        let differs = |served: &Vec<String>| {
            are_independent(&models, (lead, served), (peer, result.served_models()))
        };
        !self.lead_receipts.is_empty() && self.lead_receipts.iter().all(differs)
    }

    fn add(&mut self, reviewer: Reviewer, model: &Model, job: Option<RunId>, result: &LensResult) {
        let mut counts = FindingCounts::default();
        if let Ok(reply) = &result.reply {
            let (kept, reply_counts) = reply.check_findings(&reviewer, &self.prepared.document);
            counts = reply_counts;
            self.findings.extend(kept);
            self.risks.extend(notes(&reviewer, &reply.residual_risks));
            self.questions.extend(notes(&reviewer, &reply.deferred_questions));
        }
        let requested = model.adapter.model.as_deref().unwrap_or("its default model");
        let receipt = match result.served_models() {
            [] => format!("requested {requested}; serving model unverified on this route"),
            served => format!("requested {requested}; served by {}", list(served, 3)),
        };
        self.coverage.push(Coverage {
            lens: result.lens,
            peer: reviewer.side != Side::Lead,
            state: result.state,
            model: model.id.clone(),
            job,
            receipt,
            independence_verified: reviewer.side == Side::Peer { is_independent: true },
            counts,
            error: result.reply.as_ref().err().map(|error| shorten(&error.message, 600)),
            reviewer: reviewer.name,
        });
    }

    /// Puts the merged `findings` together with what was counted.
    pub(super) fn into_outcome(
        self,
        findings: Vec<ReviewFinding>,
        suppressed: Vec<String>,
        fixes_not_landed: Vec<String>,
        notes: Vec<String>,
    ) -> ReviewOutcome {
        let is_complete =
            self.coverage.iter().all(|lens| lens.peer || lens.state == JobState::Done);
        let jobs: Vec<&Coverage> = self.coverage.iter().filter(|lens| lens.peer).collect();
        ReviewOutcome {
            status: if is_complete { ReviewStatus::Complete } else { ReviewStatus::Incomplete },
            findings,
            peer_jobs: jobs.iter().map(|job| job.lens).collect(),
            cross_model: format!("cross-model pass: {}", self.describe_peer_pass(&jobs)),
            coverage: self.coverage,
            residual_risks: self.risks,
            deferred_questions: self.questions,
            suppressed,
            fixes_not_landed,
            notes,
        }
    }

    /// Says in one line how the peer's `jobs` went, and what their agreement is worth.
    fn describe_peer_pass(&self, jobs: &[&Coverage]) -> String {
        let plan = &self.prepared.plan;
        let peer = match &plan.peer {
            Some(peer) if !jobs.is_empty() => peer,
            _ => {
                let reason = plan.no_peer_reason.as_deref().unwrap_or("no job started");
                return format!("not run ({reason})");
            }
        };
        let (done, lost): (Vec<&Coverage>, Vec<&Coverage>) =
            jobs.iter().partition(|job| job.state == JobState::Done);
        let verified = done.iter().filter(|job| job.independence_verified).count();
        let mut text = format!("{} answered {} of {} jobs", peer.target, done.len(), jobs.len());
        if !done.is_empty() {
            text += if verified == 0 {
                "; its family is not attested to differ from the lead's, so its agreement promotes nothing"
            } else if verified == done.len() {
                "; independent, as both families are attested"
            } else {
                "; only some of its answers are attested to be of another family"
            };
        }
        for job in lost {
            text += &format!("; {}: {}", job.lens, name(&job.state));
        }
        text
    }
}

/// The first few of a reviewer's risks or questions. Items that are not text are passed over.
fn notes(reviewer: &Reviewer, items: &[Value]) -> impl Iterator<Item = ReviewerNote> {
    let texts = items.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty());
    texts
        .take(MOST_NOTES)
        .map(|text| ReviewerNote { reviewer: reviewer.name.clone(), text: shorten(text, 1000) })
}
