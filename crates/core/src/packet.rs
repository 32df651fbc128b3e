//! The three questions of a run (plan, work and audit), and the replies that they must get.
//!
//! The fields of each question are sent and stored in the order in which they are declared. Their
//! names are part of the digest that decides whether a finished call is repeated, so keep them.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::acceptance_tests::WrittenFile;
use crate::action::DryRun;
use crate::contract::{Contract, Criterion, Setup};
use crate::correction::Correction;
use crate::flag::Flag;
use crate::gate::{EvidenceRef, GateReport, GateType};
use crate::proof::Proof;
use crate::reply::or_default;
use crate::research::Research;
use crate::team::TeamRole;
use crate::visual::{Image, ImageSpec, Picture};
use crate::{Digest, ModelId, Oid};

/// The gates that a model should know about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub allow: Vec<String>,
    pub protect: Vec<String>,
    pub required_files: Vec<PathBuf>,
    pub markers: Vec<String>,
    pub commands: Vec<String>,
    #[serde(default)]
    pub allow_test_changes: Vec<String>,
    /// Each image that must exist, in words, or `None` if images are not judged.
    pub images: Option<Vec<String>>,
    pub claims_file: Option<PathBuf>,
    #[serde(default)]
    pub sources: Vec<PathBuf>,
    /// The outside action that the work prepares, in words.
    pub action: Option<String>,
}

impl From<&Setup> for Rules {
    fn from(setup: &Setup) -> Self {
        let settings = &setup.task.settings;
        Self {
            images: settings
                .images
                .as_ref()
                .map(|all| all.iter().map(ImageSpec::in_words).collect()),
            claims_file: settings.claims.clone(),
            sources: setup.sources.keys().cloned().collect(),
            action: settings
                .action
                .as_ref()
                .map(|action| format!("{} on {}", action.name, action.account)),
            allow: settings.allow.clone(),
            protect: settings.protect.clone(),
            required_files: settings.required_files.clone(),
            markers: settings.markers.clone(),
            commands: settings.checks().map(ToString::to_string).collect(),
            allow_test_changes: settings.allow_test_changes.clone(),
        }
    }
}

/// The question that asks the supervisor for a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanBody {
    /// The user's own criteria, which stand whatever the reply says.
    pub user_criteria: Vec<String>,
    pub draft_plan: Option<String>,
    /// A worker had a hand in the task's plan, so that plan is withheld.
    pub derive_afresh: bool,
    /// The reply may have `acceptance_tests`.
    #[serde(default)]
    pub may_write_tests: bool,
    #[serde(flatten)]
    pub rules: Rules,
    pub files: Vec<String>,
    pub files_not_listed: usize,
}

/// The question that asks the worker for one attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkBody {
    pub attempt: u32,
    pub plan: String,
    pub criteria: Vec<Criterion>,
    #[serde(flatten)]
    pub rules: Rules,
    /// The tests that fail on the base and must pass afterwards.
    #[serde(default)]
    pub failing_tests: Vec<String>,
    /// The change needs a test that fails on the base and passes with it.
    #[serde(default)]
    pub needs_fixed_test: bool,
    /// The commands that have shown a fault in an earlier attempt, and must exit 0.
    #[serde(default)]
    pub reproductions: Vec<String>,
    pub revision: Option<Revision>,
    pub instructions: String,
}

/// Why an attempt was sent back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub attempt: u32,
    pub source: RevisionSource,
    pub findings: Vec<Correction>,
}

/// Who sent an attempt back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionSource {
    Gates,
    Supervisor,
}

/// The question that asks the supervisor for a verdict. Nothing that the worker said is in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditBody {
    #[serde(default)]
    pub proof: Option<Proof>,
    /// The same proof, as sentences.
    #[serde(default)]
    pub proof_in_words: Vec<String>,
    pub attempt: u32,
    pub tree: Oid,
    pub contract: Contract,
    pub criteria: Vec<Criterion>,
    pub files: Vec<String>,
    pub diff: String,
    /// Which part of the diff this is, counted from 1.
    pub part: usize,
    pub parts: usize,
    pub flags: Vec<Flag>,
    /// What the gates noticed that needs no answer, and the checks that they could not run.
    #[serde(default)]
    pub notes: Vec<String>,
    pub evidence: Vec<EvidenceRef>,
    pub evidence_details: Vec<EvidenceDetail>,
    /// Every image of the change.
    #[serde(default)]
    pub images: Vec<Image>,
    /// What comes with this part, in the order in which it is attached.
    #[serde(default)]
    pub pictures: Vec<Picture>,
    /// This part's share of the claims and figures.
    #[serde(flatten)]
    pub research: Research,
    pub dry_run: Option<DryRun>,
    /// The supervisor's own files of acceptance tests, if one of their tests fails.
    #[serde(default)]
    pub acceptance_tests: Vec<WrittenFile>,
    /// The reproductions of its last reply that showed no fault, when it is asked again.
    #[serde(default)]
    pub unconfirmed_reproductions: Vec<String>,
    /// A PASS may come with a `warning`.
    #[serde(default)]
    pub may_warn: bool,
    /// What the recipient is in its team.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "duty")]
    pub role: Option<TeamRole>,
}

impl AuditBody {
    /// The question about a whole change in one part, with no pictures, claims or team.
    pub fn new(contract: &Contract, report: &GateReport, diff: String) -> Self {
        let mut details = Vec::new();
        for gate in &report.gates {
            for (reference, observation) in gate.evidence.iter().zip(&gate.details) {
                details.push(EvidenceDetail {
                    reference: reference.clone(),
                    gate: gate.kind,
                    artifact: observation.artifact.clone(),
                    text: observation.text.clone(),
                });
            }
        }
        let proof = report.integrity.proof.clone();
        Self {
            proof_in_words: proof.iter().flat_map(Proof::in_words).collect(),
            proof,
            attempt: report.subject.attempt,
            tree: report.subject.tree.clone(),
            contract: contract.clone(),
            criteria: contract.criteria.clone(),
            files: report.change.files.clone(),
            diff,
            part: 1,
            parts: 1,
            flags: report.flags.clone(),
            notes: report.integrity.notes().collect(),
            evidence: details.iter().map(|detail| detail.reference.clone()).collect(),
            evidence_details: details,
            images: report.images.clone(),
            pictures: Vec::new(),
            research: Research::default(),
            dry_run: report.dry_run.clone(),
            acceptance_tests: Vec::new(),
            unconfirmed_reproductions: Vec::new(),
            may_warn: false,
            role: None,
        }
    }
}

/// One observation of the gates, with the reference by which an audit cites it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EvidenceDetail {
    #[serde(rename = "ref")]
    pub reference: EvidenceRef,
    pub gate: GateType,
    pub artifact: String,
    pub text: String,
}

/// The `most` files nearest to the top, for a planner, and how many more there are.
pub fn shallowest<'a>(files: impl Iterator<Item = &'a Path>, most: usize) -> (Vec<String>, usize) {
    let mut files: Vec<_> = files.collect();
    files.sort_by_cached_key(|file| file.components().count());
    let listed = files.iter().take(most).map(|file| file.display().to_string());
    (listed.collect(), files.len().saturating_sub(most))
}

/// The worker's reply to a [`WorkBody`]. Its summary is no evidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkReply {
    pub status: WorkStatus,
    #[serde(default, deserialize_with = "or_default")]
    pub summary: String,
}

/// How the worker says that its attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkStatus {
    Done,
    Blocked,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    Pass,
    Revise,
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    pub verdict: Decision,
    #[serde(default, deserialize_with = "or_default")]
    pub criteria: Vec<CriterionAnswer>,
    #[serde(default, deserialize_with = "or_default")]
    pub flags: Vec<FlagAnswer>,
    #[serde(default, deserialize_with = "or_default")]
    pub evidence_refs: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub findings: Vec<Correction>,
    pub blocker: Option<String>,
    /// With PASS: why a person should look before it is merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// An audit, with whatever its author says it is about. Each of those must match.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct AuditReply {
    #[serde(flatten)]
    pub audit: Audit,
    pub run: Option<String>,
    pub attempt: Option<u32>,
    pub tree: Option<String>,
    pub supervisor: Option<ModelId>,
    /// The images that a person attests to having looked at. A model's word counts for nothing.
    #[serde(default, deserialize_with = "or_default")]
    pub viewed: Vec<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionAnswer {
    pub id: String,
    pub met: bool,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagAnswer {
    pub id: String,
    pub justified: bool,
    pub why: String,
}
