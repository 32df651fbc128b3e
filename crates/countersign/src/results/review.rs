//! The results of `review`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::{Error, ModelId, Result, RunId};
use countersign_workflows::review::Lens;
use countersign_workflows::review::{
    self, DecisionResult, Disposition, Intake, Peer, Review, ReviewPlan,
};
use schemars::JsonSchema;
use serde::Serialize;

/// A review that has ended, with the user's decisions so far.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ReviewResult<'a> {
    #[serde(flatten)]
    outcome: &'a review::ReviewOutcome,
    #[serde(flatten)]
    plan: ReviewPlanView<'a>,
    review: &'a RunId,
    run_dir: &'a Path,
    pub(crate) report: PathBuf,
    pub(crate) applied: Vec<&'a str>,
    pub(crate) rejected: Vec<&'a str>,
    pub(crate) deferred: Vec<&'a str>,
    #[serde(flatten)]
    edit: DocumentEdit<'a>,
}

/// What this command did to the document.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum DocumentEdit<'a> {
    Done { not_applied: &'a BTreeMap<String, &'static str>, backup: Option<&'a Path> },
    Refused { refused: &'a Error },
}

/// What a review would send, and to whom. It has a review's lists, which are empty.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ReviewDryRunResult<'a> {
    #[schemars(extend("const" = "DRY_RUN"))]
    status: &'static str,
    peer_jobs: Vec<Lens>,
    findings: [(); 0],
    coverage: [(); 0],
    cross_model: &'a str,
    notes: &'a [String],
    #[serde(flatten)]
    plan: ReviewPlanView<'a>,
}

/// A review that is at work, or was interrupted.
#[derive(Serialize, JsonSchema)]
pub(crate) struct UnfinishedReviewResult<'a> {
    #[schemars(extend("const" = "UNFINISHED"))]
    status: &'static str,
    run_dir: &'a Path,
}

/// The document, its lenses and its readers.
#[derive(Serialize, JsonSchema)]
struct ReviewPlanView<'a> {
    document: &'a Path,
    lenses: Vec<Lens>,
    #[serde(flatten)]
    intake: &'a Intake,
    lead: LeadView<'a>,
    peer: Option<PeerView<'a>>,
}

/// The model that reads through every lens.
#[derive(Serialize, JsonSchema)]
struct LeadView<'a> {
    id: &'a ModelId,
    recipient: &'a str,
    /// The project that its feasibility lens can read.
    reads: Option<&'a Path>,
}

/// The model of another family, and the way to it.
#[derive(Serialize, JsonSchema)]
struct PeerView<'a> {
    id: &'a ModelId,
    target: &'a str,
    route: &'a str,
    intermediaries: &'a [String],
    recipient: &'a str,
    model: Option<&'a str>,
    effort: Option<&'a str>,
    model_override: Option<&'a str>,
}

impl<'a> ReviewResult<'a> {
    pub(crate) fn new(review: &'a Review, written: &'a Result<DecisionResult>) -> Self {
        let findings_with = |disposition: Disposition| {
            let ids = review.outcome.findings.iter().map(|finding| finding.id.as_str());
            ids.filter(|id| review.dispositions.get(*id) == Some(&disposition)).collect()
        };
        let edit = match written {
            Ok(DecisionResult { not_applied, backup }) => {
                DocumentEdit::Done { not_applied, backup: backup.as_deref() }
            }
            Err(refused) => DocumentEdit::Refused { refused },
        };
        Self {
            outcome: &review.outcome,
            plan: ReviewPlanView::new(&review.plan),
            review: &review.plan.review,
            run_dir: review.dir(),
            report: review.report_file(),
            applied: findings_with(Disposition::Applied),
            rejected: findings_with(Disposition::Rejected),
            deferred: findings_with(Disposition::Deferred),
            edit,
        }
    }
}

impl<'a> ReviewDryRunResult<'a> {
    pub(crate) fn new(plan: &'a ReviewPlan, cross_model: &'a str) -> Self {
        Self {
            status: "DRY_RUN",
            peer_jobs: plan.shares.iter().map(|share| share.lens).collect(),
            findings: [],
            coverage: [],
            cross_model,
            notes: &plan.warnings,
            plan: ReviewPlanView::new(plan),
        }
    }
}

impl<'a> UnfinishedReviewResult<'a> {
    pub(crate) fn new(run_dir: &'a Path) -> Self {
        Self { status: "UNFINISHED", run_dir }
    }
}

impl<'a> ReviewPlanView<'a> {
    fn new(plan: &'a ReviewPlan) -> Self {
        Self {
            document: &plan.document,
            lenses: plan.intake.lenses(),
            intake: &plan.intake,
            lead: LeadView {
                id: &plan.lead.id,
                recipient: &plan.lead_recipient,
                reads: plan.code.as_deref(),
            },
            peer: plan.peer.as_ref().map(PeerView::new),
        }
    }
}

impl<'a> PeerView<'a> {
    fn new(peer: &'a Peer) -> Self {
        Self {
            id: &peer.model.id,
            target: &peer.target,
            route: &peer.route,
            intermediaries: &peer.intermediaries,
            recipient: &peer.recipient,
            model: peer.model.adapter.model.as_deref(),
            effort: peer.model.adapter.effort.as_deref(),
            model_override: peer.model_override.as_deref(),
        }
    }
}
